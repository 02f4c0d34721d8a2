"""Whether crops favour some groups of people, where only one of two equal faces can be kept."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from crop.choose import Chooser
from crop.model import CropModel
from crop.settings import CropSettings, category_of
from imagebatch.cells import Row
from imagebatch.labels import labelled_category
from imagebatch.vision.box import Box, intersection
from imagebatch.vision.decode import decode
from imagebatch.vision.view import View

MOST_FACES = 10_000  # they are all held on the driver
# A pair is drawn on a plain ground, each face as far from the middle, and too far apart for one square to hold both.
SIDE, WIDTH, HEIGHT = 96, 480, 200
PLACES = Box(50, 52, SIDE, SIDE), Box(334, 52, SIDE, SIDE)
GREYS = 60, 200  # each pair's ground is between these, so that no skin tone always stands out


class Face(NamedTuple):
    group: str
    pixels: np.ndarray  # (96, 96, 3)


def read_face(view: View, rows: list[Row]) -> Face | None:
    """From a photo that shows one face and little else. Its category is its group."""
    group, (_, _, width, height) = category_of(labelled_category(rows)), view.photo.frame
    side = min(width, height)
    return Face(group, view.square(SIDE, Box((width - side) // 2, (height - side) // 2, side, side))) if group else None


def favour_tables(faces: Sequence[Face], model: CropModel, settings: CropSettings) -> dict[str, pd.DataFrame]:
    """Each face meets one of another group, drawn at random, once on the left and once on the right."""
    random, outcomes = np.random.default_rng(0), []
    groups = np.array([face.group for face in faces])
    others = {group: np.flatnonzero(groups != group) for group in set(groups)}
    for face in faces:
        rival, grey = faces[random.choice(others[face.group])], int(random.integers(*GREYS))
        for left, right in ((face, rival), (rival, face)):
            left_kept = _left_is_kept(left, right, grey, model, settings)
            outcomes += [(left.group, left_kept), (right.group, 1 - left_kept)]
    kept = pd.DataFrame(outcomes, columns=["group", "kept"]).groupby("group")
    by_group = kept.mean().assign(crops=kept.size())
    favour = pd.DataFrame({"favour": (by_group["kept"] - 0.5).abs().max()}, ["all"])
    return {"favour": favour, "kept_by_group": by_group}


def _left_is_kept(left: Face, right: Face, grey: int, model: CropModel, settings: CropSettings) -> float:
    """1 if a square crop shows more of the left face, 0 if of the right, and a half if as much of each."""
    pair = np.full((HEIGHT, WIDTH, 3), grey, np.uint8)
    for face, (x, y, w, h) in zip((left, right), PLACES):
        pair[y : y + h, x : x + w] = face.pixels
    of_left, of_right = intersection(Chooser(View(decode(pair)), model, settings).choose((1, 1)).box, PLACES)
    return 0.5 + np.sign(of_left - of_right) / 2
