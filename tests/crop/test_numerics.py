import numpy as np
import pytest
from skimage import data
from sklearn.svm import SVR

from crop import fit
from crop.candidates import largest_window, sweep
from crop.energy import CUE_SETS, CUES, energy_maps
from crop.features import BoxFeatures
from imagebatch.vision.decode import decode
from imagebatch.vision.view import View
from tests.support.pictures import ball_on_lawn


def test_statistics_match_brute_force():
    random = np.random.default_rng(0)
    maps = random.random((3, 24, 24), np.float32)
    maps[1], maps[2] = maps[1] > 0.7, 0  # ties, and an empty map
    for _ in range(200):
        (left, right), (top, bottom) = (np.sort(random.choice(25, 2, replace=False)) for _ in range(2))
        found = BoxFeatures(maps)(np.array([[left, top, right - left, bottom - top]]) / 24).reshape(3, 6)
        for values, row in zip(maps[:, top:bottom, left:right], found):
            median = np.quantile(values, 0.5, method="lower")
            expected = values.sum(), values.mean(), values.var(), median, values.min(), values.max()
            assert row == pytest.approx(expected, rel=1e-4, abs=1e-5)


def test_the_papers_maps_give_78_features_and_sum_to_one_or_zero():
    portrait, blank = (
        energy_maps(View(decode(p)), CUE_SETS["paper"]) for p in (data.astronaut(), np.zeros((9, 9, 3), "u1"))
    )
    assert BoxFeatures(portrait)(np.array([[0.0, 0, 1, 1]])).shape == (1, 78)
    assert portrait.sum((1, 2)) == pytest.approx(np.ones(13), abs=1e-4)
    assert blank.sum((1, 2)) == pytest.approx([1] * 3 + [0] * 9 + [1], abs=1e-4)  # the last has a floor
    assert portrait[3, 5, 10] > 0 == portrait[3, 20, 10]  # in the face, and not


@pytest.mark.parametrize("cue", CUES)
def test_a_cue_names_each_of_its_maps(cue):
    assert len(energy_maps(View(decode(data.coffee())), [cue])) == len(CUES[cue].names)


def test_itti_koch_saliency_peaks_on_the_odd_one_out():
    (saliency,) = energy_maps(View(decode(ball_on_lawn(240, 240, (160, 40, 40, 40)))), ["itti_koch"])
    assert np.unravel_index(saliency.argmax(), saliency.shape) == pytest.approx((6, 18), abs=2)


@pytest.mark.parametrize("seed", range(30))
def test_the_sweep_stays_inside_and_reaches_every_edge(seed):
    width, height, *aspect = np.exp(np.random.default_rng(seed).uniform(0, 9, 4)).astype(int).tolist()
    boxes = sweep(width, height, tuple(aspect), 0.1, 0.5)
    assert (boxes[:, :2] >= 0).all() and (boxes[:, :2] + boxes[:, 2:] <= (width, height)).all()
    largest = boxes[(boxes[:, 2:] == largest_window(width, height, aspect)).all(1)]
    assert largest[:, :2].min(0).tolist() == [0, 0]
    assert (largest[:, :2] + largest[:, 2:]).max(0).tolist() == [width, height]


def test_the_low_rank_svr_follows_the_exact_one():
    random = np.random.default_rng(0)
    features = random.normal(size=(90, 30, 6)) * [1, 10, 0.01, 1, 1, 1]
    overlaps = 0.6 + 0.15 * np.sin(features[..., 0]) - 0.0005 * features[..., 1] ** 2 + random.normal(0, 0.02, (90, 30))
    low_rank = fit.fit(list(map(fit.Samples, features[:70], overlaps[:70])), "paper", fit.Choice(0.45, 3, 256))
    learn, check = np.concatenate(features[:70]), np.concatenate(features[70:])
    exact = SVR(gamma=0.45 / 6, C=3, epsilon=fit.EPSILON).fit(
        (learn - learn.mean(0)) / learn.std(0), overlaps[:70].ravel()
    )
    error = low_rank.predict(check) - exact.predict((check - learn.mean(0)) / learn.std(0))
    assert np.abs(error).mean() < 0.01 < 0.1 < overlaps.std()
