"""Closer framings, what a photo holds, and a house style."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from skimage import data

import crop
from crop.stages.train import train_crop
from imagebatch.vision import network
from imagebatch.vision.box import Box, intersection, overlap
from tests.support.pictures import ball_on_lawn, encoded, lawn, opened
from tests.support.runs import manifest

FACE = Box(175, 65, 100, 115)  # the astronaut's


def product(box, ground="white", size=(600, 400)):
    image = Image.new("RGB", size, ground)
    ImageDraw.Draw(image).ellipse(box, "firebrick")
    return image


def margins(made):
    """Left, top, right and bottom, as shares of the thumbnail."""
    rows, columns = np.nonzero(np.asarray(opened(made.data))[..., 1] < 100)
    height, width = made.height, made.width
    return columns.min() / width, rows.min() / height, 1 - (columns.max() + 1) / width, 1 - (rows.max() + 1) / height


def test_an_avatar_is_a_head_and_shoulders_at_every_density():
    small, large = crop.thumbnails(data.astronaut(), [(64, 64), (300, 300)], zoom="head")
    assert (small.method, small.box) == ("head", large.box)
    assert intersection(small.box, FACE) == FACE.w * FACE.h
    assert 0.35 < FACE.h / small.box.h < 0.6
    assert abs(small.box.x + small.box.w / 2 - (FACE.x + FACE.w / 2)) < 12


@pytest.mark.parametrize("zoom", ["head", "subject"])
def test_with_nothing_to_frame_the_crop_is_the_usual_one(zoom):
    assert crop.suggest(lawn(400, 300), zoom=zoom) == crop.suggest(lawn(400, 300))


@pytest.mark.parametrize(
    ("presence", "cells", "method"), [(3, 0.95, "subject"), (3, 0.6, "model"), (0.5, 0.95, "model")]
)
def test_a_doubtful_patch_is_not_zoomed_to(monkeypatch, presence, cells, method):
    seen, patch = network.look(lawn(192, 192)), np.zeros((48, 48), np.float32)
    patch[20:24, 20:24] = cells
    monkeypatch.setattr(network, "look", lambda pixels: seen._replace(subject=patch, presence=presence))
    assert crop.suggest(lawn(400, 300), zoom="subject").method == method


@pytest.mark.parametrize(
    ("box", "method"),
    [((250, 150, 350, 210), "subject"), ((15, 20, 215, 120), "subject_padded"), ((20, 90, 580, 310), "subject_padded")],
)
@pytest.mark.parametrize("ground", ["white", (228, 230, 233)])
def test_a_product_gets_even_margins_on_its_own_ground(box, method, ground):
    (made,) = crop.thumbnails(product(box, ground), [(200, 200)], zoom="subject", format="png")
    left, top, right, bottom = margins(made)
    assert made.method == method
    assert (left, right) == pytest.approx((0.075, 0.075), abs=0.03) and top == pytest.approx(bottom, abs=0.03)
    assert {opened(made.data).getpixel((100, y)) for y in (0, 30, 199)} == {product(box, ground).getpixel((0, 0))}


def test_a_side_that_cuts_the_subject_is_not_padded():
    (made,) = crop.thumbnails(product((60, 40, 240, 520), size=(300, 400)), [(200, 200)], zoom="subject", format="png")
    left, top, right, bottom = margins(made)
    assert (made.method, bottom) == ("subject_padded", 0)
    assert top > 0.04 and left == pytest.approx(right, abs=0.03)


def test_heads_and_the_subject_are_in_the_api_and_the_manifest(job, tmp_path):
    (head,), subject = crop.find_contents(data.astronaut())
    assert head.kind == "person" and overlap(head.box, FACE) > 0.6
    assert intersection(subject, FACE) == FACE.w * FACE.h
    assert crop.find_contents(lawn(400, 300)) == ((), None)

    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.png").write_bytes(encoded(data.astronaut(), "PNG"))
    (tmp_path / "in" / "b.png").write_bytes(encoded(lawn(400, 300), "PNG"))
    run = crop.run_thumbnails(job(tmp_path / "in"), crop.ThumbnailSettings(zoom="head"))
    rows = manifest(tmp_path / "out").set_index("image_id")
    assert list(rows.loc["a.png", "head_boxes"]) == [head.box._asdict() | {"kind": "person"}]
    assert rows.loc["a.png", "subject_box"] == subject._asdict()
    assert (rows.loc["b.png", "method"], run.record["counts"]["zoomed"]) == ("model", 1)


def test_a_house_style_is_learnt_with_its_closeness(job, tmp_path):
    random, lines, wanted = np.random.default_rng(0), ["image,x,y,w,h"], {}
    for number in range(50):
        side = int(random.integers(50, 80))
        x, y = random.integers((20, 20), (320 - 2.5 * side, 240 - 1.3 * side)).tolist()
        (tmp_path / f"{number}.jpg").write_bytes(encoded(ball_on_lawn(320, 240, (x, y, side, side))))
        wanted[number] = x - side // 6, y - side // 4, 2 * side, 3 * side // 2  # 4:3, with the ball on the left third
        lines += [f"{number}.jpg," + ",".join(map(str, wanted[number]))] * (number < 40)
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    (tmp_path / "style.npz").write_bytes(train_crop(job(tmp_path / "labels.csv")).to_bytes())

    def mean_overlap(**options):
        boxes = {number: crop.suggest(tmp_path / f"{number}.jpg", (4, 3), **options).box for number in range(40, 50)}
        return np.mean([overlap(box, wanted[number]) for number, box in boxes.items()])

    assert mean_overlap(crop_model=tmp_path / "style.npz") > 0.75 > 0.4 > mean_overlap()
