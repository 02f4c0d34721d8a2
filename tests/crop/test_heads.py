"""Heads of people and animals: finding them, and keeping them."""

import numpy as np
import pytest
from skimage import data

import crop
from crop.heads import find_heads
from imagebatch.vision import network
from imagebatch.vision.box import intersection, overlap
from imagebatch.vision.decode import decode
from imagebatch.vision.view import View
from imagebatch.vision.votes import boxes_by_vote
from tests.support.pictures import lawn
from training.targets import EDGES, HEAD, head_maps

FACE = np.array([178, 66, 92, 112])  # the astronaut's, from hairline to chin
CAT_EYES = 122  # from the top


def main_heads(pixels):
    height, width = pixels.shape[:2]
    heads = find_heads(View(decode(np.ascontiguousarray(pixels))).seen, height / min(width, height))
    return heads.boxes[heads.is_main] * (width, height, width, height), heads.is_human[heads.is_main]


def test_the_cells_votes_give_back_the_boxes_that_drew_them():
    boxes = np.array([(6, 6, 12, 18), (18, 9, 6, 6), (30, 24, 15, 21)]) / network.MAP_SIDE  # the first two touch
    maps = head_maps(np.c_[boxes, np.ones((3, 2))])
    found, sureness = boxes_by_vote(maps[HEAD], maps[EDGES])
    assert found[found[:, 0].argsort()] == pytest.approx(boxes)
    assert sureness == pytest.approx(1)


@pytest.mark.parametrize("brightness", [1, 0.6, 0.35])
def test_a_face_is_found_however_dark(brightness):
    photo = data.astronaut()
    photo[40:200, 160:290] = photo[40:200, 160:290] * brightness
    boxes, is_human = main_heads(photo)
    assert overlap(boxes, FACE).max() > 0.6 and is_human[overlap(boxes, FACE).argmax()]


def test_a_cats_head_is_found_and_is_no_persons():
    boxes, is_human = main_heads(data.chelsea())
    assert len(boxes) == 1 and not is_human[0]


@pytest.mark.parametrize("photo", [data.coffee, data.brick, data.rocket])
def test_things_have_no_heads(photo):
    assert not len(main_heads(np.broadcast_to(np.atleast_3d(photo()), (*photo().shape[:2], 3)))[0])


@pytest.mark.parametrize("aspect", [(3, 1), (4, 1)])
def test_an_animals_head_that_cannot_fit_keeps_its_eyes(aspect):
    box = crop.suggest(data.chelsea(), aspect).box
    assert box.y < CAT_EYES < box.y + box.h


def test_an_animals_head_is_kept_at_the_foot_of_a_photo():
    photo = lawn(451, 900)
    photo[600:] = data.chelsea()
    box = crop.suggest(photo, (4, 3)).box
    assert box.y < 600 + CAT_EYES and box.y + box.h > 860


def test_a_person_upside_down_keeps_their_face():
    box = crop.suggest(data.astronaut()[::-1, ::-1].copy(), (2, 1)).box
    turned = np.r_[512 - FACE[:2] - FACE[2:], FACE[2:]]
    assert intersection(box, turned) > 0.85 * FACE[2:].prod()  # the room for hair is sought above, so some may go
