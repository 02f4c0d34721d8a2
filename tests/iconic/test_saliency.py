import numpy as np
import pytest

import iconic
from iconic.ranking import layouts, saliency_fit
from iconic.ranking.outline import outline
from iconic.ranking.saliency import load_model, log_odds
from imagebatch.vision.box import overlap
from imagebatch.vision.decode import decode
from imagebatch.vision.view import View
from tests.support.pictures import ball_on_lawn, encoded, lawn


def chi(a, b):
    a, b = a / a.sum(), b / b.sum()
    return np.sqrt(((a - b) ** 2 / (a + b)).sum() / 2)


def test_every_layout_but_the_whole_frame_is_there():
    assert len({tuple(edges) for edges in layouts.EDGES}) == 120 * 120 - 1


def test_measures_match_brute_force_on_every_layout():
    cells = np.random.default_rng(0).random((16, 16, 11)).astype(np.float32) ** 3
    expected = []
    for left, top, right, bottom in layouts.EDGES.tolist():
        box, total = cells[top:bottom, left:right].sum((0, 1), float), cells.sum((0, 1), float)
        beside = cells[top:bottom, max(left - 3, 0) : left], cells[top:bottom, right : right + 3]
        beyond = cells[max(top - 3, 0) : top, left:right], cells[bottom : bottom + 3, left:right]
        strips = [min((chi(box, s.sum((0, 1))) for s in pair if s.size), default=0) for pair in (beside, beyond)]
        within, without = (part[0] / part[:2].sum() for part in (box, total - box))
        area = (right - left) * (bottom - top)
        covered = box[0] / area, box[0] / total[0], box[0] / (area * cells[..., 0].max() + total[0] - box[0])
        expected.append([chi(box, total - box), *strips, within, without, within / (within + without), *covered])
    found = layouts.contrast(cells), layouts.ratio(cells[..., :2].copy()), layouts.coverage(cells[..., 0].copy())
    assert np.abs(np.concatenate(found).T - expected).max() < 1e-3


def test_tables_are_read_by_linear_interpolation():
    random = np.random.default_rng(0)
    features, tables = random.uniform(-0.1, 1.1, (4, 50)).astype(np.float32), random.random((4, 12), np.float32)
    expected = sum(np.interp(values, np.linspace(0, 1, 12), table) for values, table in zip(features, tables))
    assert log_odds(features, tables) == pytest.approx(expected, abs=1e-5)


def test_the_fitted_probability_is_calibrated():
    random = np.random.default_rng(0)
    features = random.random((20_000, 2)).astype(np.float32)
    truth = 1 / (1 + np.exp(-6 * (features[:, 0] - 0.5)))
    tables = saliency_fit.fit_subject_tables(features, random.random(len(truth)) < truth)
    assert np.abs(1 / (1 + np.exp(-log_odds(features.T.copy(), tables))) - truth).mean() < 0.02


@pytest.mark.parametrize("cues", ["learned", "paper"])
@pytest.mark.parametrize("box", [(40, 60, 150, 150), (220, 100, 140, 170)])
def test_a_planted_subject_is_found_and_outranks_an_empty_scene(cues, box):
    found = iconic.find_subject(ball_on_lawn(400, 300, box), cues=cues)
    assert overlap(found.box, box) > (0.8 if cues == "learned" else 0.5)
    assert found.probability > 0.5 > iconic.find_subject(lawn(400, 300), cues=cues).probability


def test_a_closer_look_outlines_small_subjects_better():
    def overlaps(box):
        view = View(decode(ball_on_lawn(640, 480, box)))
        layout, _ = load_model("learned").likely_layout(view)
        return [overlap(outline(view, layout, closer) * (640, 480, 640, 480), box) for closer in (False, True)]

    first, closer = np.mean([overlaps((x, y, 90, 70)) for x in (30, 205, 510) for y in (45, 350)], 0)
    assert closer > max(first, 0.85)


def test_a_path_bytes_and_an_array_agree(tmp_path):
    pixels = ball_on_lawn(300, 200, (30, 30, 90, 90))
    (tmp_path / "a.png").write_bytes(content := encoded(pixels, "PNG"))
    assert iconic.find_subject(pixels) == iconic.find_subject(content) == iconic.find_subject(tmp_path / "a.png")


@pytest.mark.parametrize("cues", ["learned", "paper"])
@pytest.mark.parametrize("shape", [(1, 1), (200, 20_000), (300, 2), (50, 50)])
def test_flat_and_odd_photos_give_a_valid_answer(cues, shape):
    (x, y, w, h), probability = iconic.find_subject(np.zeros((*shape, 3), np.uint8), cues=cues)
    assert 0 <= x < x + w <= shape[1] and 0 <= y < y + h <= shape[0]
    assert 0 <= probability < 0.5
