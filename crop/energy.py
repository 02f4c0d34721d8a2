"""Energy maps, by cue group. To add a cue, add it to `CUES`; a model names those that it reads.

Every map is a 24 by 24 grid over the photo. Distances are measured in the photo's own proportions.
"""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from crop import itti_koch
from imagebatch.vision.photo import flatten
from imagebatch.vision.view import View, pool

GRID = 24
FACE_REACH = 3  # face widths at which the distance maps reach zero
POINT_CONTRAST = 3.0  # grey levels
_CENTRES = (np.arange(GRID, dtype=np.float32) + 0.5) / GRID
_TO_XYZ = np.array([[0.434, 0.213, 0.018], [0.376, 0.715, 0.109], [0.19, 0.072, 0.873]], np.float32)
_TO_LAB = np.array([[0, 500, 0], [116, -500, 200], [0, 0, -200]], np.float32)
_this_thread = threading.local()


class Cue(NamedTuple):
    names: tuple[str, ...]
    maps: Callable[[View], Sequence[np.ndarray]]


def _cell_centres(width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    return _CENTRES[None] * width, _CENTRES[:, None] * height


@lru_cache(maxsize=64)
def _spatial(width: int, height: int) -> list[np.ndarray]:
    x, y = _cell_centres(width, height)
    across, down = np.abs(2 * x - width), np.abs(2 * y - height)
    return [1 - np.hypot(across, down) / np.hypot(width, height), 1 - across / width, 1 - down / height]


def _cascade() -> Any:
    """One for each thread, because a cascade keeps the picture that it is working on."""
    if not hasattr(_this_thread, "cascade"):
        _this_thread.cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml")  # type: ignore[attr-defined]
    return _this_thread.cascade


def _haar_faces(view: View) -> list[np.ndarray]:
    x, y = _cell_centres(*view.grey.shape[::-1])
    maps = np.zeros((6, GRID, GRID), np.float32)
    for left, top, side, _ in _cascade().detectMultiScale(view.grey, scaleFactor=1.25, minNeighbors=2):
        across, down = (x - left) / side - 0.5, (y - top) / side - 0.5
        beside, beyond = np.maximum(np.abs(across) - 0.5, 0), np.maximum(np.abs(down) - 0.5, 0)
        distances = [np.hypot(across, down)]
        distances += [np.hypot(across + edge, beyond) for edge in (0.5, -0.5)]
        distances += [np.hypot(beside, down + edge) for edge in (0.5, -0.5)]
        maps = np.maximum(maps, [beside + beyond == 0, *(1 - distance / FACE_REACH for distance in distances)])
    return list(maps)


def _interest_points(view: View) -> list[np.ndarray]:
    """Extrema of the difference of Gaussians, over position and scale."""
    grey = view.grey.astype(np.float32)
    layers = np.diff([cv2.GaussianBlur(grey, (0, 0), 1.6**level) for level in range(5)], axis=0)
    extreme = np.zeros(grey.shape, bool)
    for signed in (layers, -layers):
        widest = np.array([cv2.dilate(layer, np.ones((3, 3))) for layer in signed])
        around = np.maximum(np.maximum(widest[:-2], widest[2:]), np.maximum(widest[1:-1], POINT_CONTRAST))
        extreme |= (signed[1:-1] >= around).any(0)
    rows, columns = np.array(np.nonzero(extreme), np.float32) + 0.5
    if not len(rows):
        return [np.zeros((GRID, GRID))] * 2
    x, y = _cell_centres(*grey.shape[::-1])
    squares = ((x[..., None] - columns) ** 2 + (y[..., None] - rows) ** 2) / np.float32(np.hypot(*grey.shape) ** 2)
    return [1 - np.sqrt(squares.min(2)), (squares < 0.1**2).sum(2)]


def _contrast(view: View) -> list[np.ndarray]:
    """Centre-surround contrast at one scale. It serves crops better than Itti-Koch, in far less time."""
    cells = cv2.resize(flatten(view.squeezed, view.backdrop), (GRID, GRID), interpolation=cv2.INTER_AREA)
    lab = np.cbrt((cells.astype(np.float32) / 255) ** 2.2 @ _TO_XYZ + 0.008) @ _TO_LAB  # OpenCV's takes 0.1 s to start
    squares = (lab - cv2.GaussianBlur(lab, (0, 0), 3)) ** 2 + 0.1  # the floor drowns noise
    return [squares[..., 0], squares[..., 1] + squares[..., 2]]


CUES = {
    "spatial": Cue(("centre", "vertical midline", "horizontal midline"), lambda view: _spatial(*view.photo.frame[2:])),
    "haar_faces": Cue(("in face", "face centre", "face left", "face right", "face top", "face bottom"), _haar_faces),
    "interest_points": Cue(("nearest point", "point density"), _interest_points),
    "itti_koch": Cue(("saliency",), lambda view: [pool(itti_koch.saliency(view.square(itti_koch.SIDE)), GRID)]),
    "any_contrast": Cue(("contrast",), lambda view: [np.add(*_contrast(view))]),  # the paper's thirteenth map
    "height": Cue(("height",), lambda view: [_CENTRES[:, None]]),  # the paper's maps cannot tell up from down
    "contrast": Cue(("light contrast", "colour contrast"), _contrast),  # in no set, but stored models name it
    "subject": Cue(("subject", "extent"), lambda view: [pool(view.seen.subject, GRID), pool(view.seen.extent, GRID)]),
    "face": Cue(("face",), lambda view: [pool(view.seen.face, GRID) + 0.002]),  # the floor drowns noise
    "interest": Cue(("interest",), lambda view: [cv2.resize(view.seen.interest, (GRID, GRID))]),
}
CUE_SETS = {
    "paper": ("spatial", "haar_faces", "interest_points", "itti_koch", "any_contrast"),
    "learned": ("spatial", "height", "subject", "face", "interest"),
}


def energy_maps(view: View, cues: Sequence[str]) -> np.ndarray:
    """(maps, 24, 24) float32. Each sums to one, or is all zero."""
    made = [energy for name in cues for energy in CUES[name].maps(view)]
    maps = np.empty((len(made), GRID, GRID), np.float32)
    for index, energy in enumerate(made):
        maps[index] = energy
    return maps / np.maximum(maps.sum((1, 2), keepdims=True), np.float32(1e-12))
