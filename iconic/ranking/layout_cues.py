"""The cues of the ranking. To add one, add it to `CUES`; a model names those that it reads."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from iconic.ranking import layouts
from iconic.ranking.layouts import GRID
from imagebatch.vision.view import View, pool

BINS = 11
ORIENTATIONS = 5
SIDE = 128
BORDER_MATCHES = 6
_CELL_OF_PIXEL = np.add.outer(np.arange(SIDE) * GRID // SIDE * GRID, np.arange(SIDE) * GRID // SIDE)


class Cue(NamedTuple):
    cells: Callable[[View], np.ndarray]
    measure: Callable[[np.ndarray], np.ndarray]


def _colour(channel: int) -> Cue:
    def histograms(view: View) -> np.ndarray:
        levels = cv2.cvtColor(view.square(SIDE), cv2.COLOR_RGB2HSV_FULL)[..., channel].astype(np.int64)
        counts = np.bincount((_CELL_OF_PIXEL * BINS + levels * BINS // 256).ravel(), minlength=GRID * GRID * BINS)
        return counts.reshape(GRID, GRID, BINS).astype(np.float32)

    return Cue(histograms, layouts.contrast)


def _grey(view: View) -> np.ndarray:
    return cv2.cvtColor(view.square(SIDE), cv2.COLOR_RGB2GRAY).astype(np.float32) / 255


def _texture(view: View) -> np.ndarray:
    """Total response to five oriented filters and a centre-surround filter."""
    grey = _grey(view)
    centre = cv2.GaussianBlur(grey, (0, 0), 0.7)
    across, down = (cv2.Sobel(centre, -1, dx, 1 - dx, scale=1 / 4) for dx in (1, 0))
    angles = np.arange(ORIENTATIONS, dtype=np.float32) * np.pi / ORIENTATIONS
    responses = [np.cos(angle) * across + np.sin(angle) * down for angle in angles]
    responses.append(2 * (centre - cv2.GaussianBlur(grey, (0, 0), 2)))
    return np.dstack([pool(np.abs(response), GRID) for response in responses]) + np.float32(1e-3)


def _focus(view: View) -> np.ndarray:
    """High-pass and low-pass energy. The low pass leaves out the mean, which is brightness and not blur."""
    grey = _grey(view)
    smooth = cv2.GaussianBlur(grey, (0, 0), 1)
    bands = grey - smooth, smooth - cv2.GaussianBlur(grey, (0, 0), 4)
    return np.dstack([pool(np.abs(band), GRID) for band in bands]) + np.array([1e-4, 2e-3], np.float32)


def _border(view: View) -> np.ndarray:
    """How far each colour is from those along the frame's sides, but for the closest, which the subject may touch."""
    colours = cv2.cvtColor(view.square(2 * GRID), cv2.COLOR_RGB2YCrCb).astype(np.float32) * np.array(
        [1, 2.5, 2.5], "f4"
    )
    sides = colours[:2], colours[-2:], colours[:, :2], colours[:, -2:]
    distances = np.sqrt(
        [sum(np.subtract.outer(colours[..., c].ravel(), side[..., c].ravel()) ** 2 for c in range(3)) for side in sides]
    )
    nearest = np.partition(distances, BORDER_MATCHES, axis=2)[..., :BORDER_MATCHES].mean(2)
    unlike = pool(np.sort(nearest, 0)[1:].sum(0).reshape(2 * GRID, -1), GRID)
    return (unlike / (unlike.max() + 10)) ** 2


CUES = {
    "hue": _colour(0),
    "saturation": _colour(1),
    "value": _colour(2),
    "texture": Cue(_texture, layouts.contrast),
    "focus": Cue(_focus, layouts.ratio),
    "border": Cue(_border, layouts.coverage),
    "subject": Cue(lambda view: pool(view.seen.subject, GRID), layouts.coverage),
    "extent": Cue(lambda view: pool(view.seen.extent, GRID), layouts.coverage),
    "presence": Cue(lambda view: np.clip(0.5 + view.seen.presence / 16, 0, 1), layouts.constant),
}
CUE_SETS = {
    "paper": ("hue", "saturation", "value", "texture", "focus", "border"),
    "learned": ("subject", "extent", "presence"),
}


def layout_features(view: View, cues: Sequence[str]) -> np.ndarray:
    """(features, layouts) values from 0 to 1."""
    return np.concatenate([CUES[name].measure(CUES[name].cells(view)) for name in cues])
