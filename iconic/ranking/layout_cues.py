"""The cues of the ranking: the evidence that a layout's box holds the subject.

A cue gives each cell of a grid some values, and names the measure that compares a box's cells with the others.
To add one, add it to `CUES`; a model names those that it reads.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from iconic.ranking import layouts
from iconic.ranking.layouts import GRID
from imagebatch.vision.view import View, pool

BINS = 11  # of a colour histogram, as in the poster
ORIENTATIONS = 5  # of the texture filters, likewise
SIDE = 128  # pixels, which makes a cell eight a side
# Gaussian blurs, in pixels.
TEXTURE_CENTRE, TEXTURE_SURROUND = 0.7, 2
FOCUS_FINE, FOCUS_COARSE = 1, 4
# Energies added to every cell, so that a flat one reads as plain and as blurred rather than as noise.
TEXTURE_FLOOR = np.float32(1e-3)
FOCUS_FLOOR = np.array([1e-4, 2e-3], np.float32)
BORDER_SIDE, BORDER_DEPTH = 2 * GRID, 2  # pixels
BORDER_MATCHES = 6  # a colour must be found this often along a side, so that a stray pixel does not count
BORDER_WEIGHTS = np.array([1, 2.5, 2.5], np.float32)  # of Y, Cr and Cb: shadows change brightness but not colour
BORDER_FLOOR = 10  # in levels, so that a plain photo's faint differences are not scaled up to a subject
PRESENCE_RANGE = 16  # the span of log odds that is mapped onto 0 to 1
_CELL_ALONG_A_SIDE = np.arange(SIDE) * GRID // SIDE
_CELL_OF_PIXEL = np.add.outer(_CELL_ALONG_A_SIDE * GRID, _CELL_ALONG_A_SIDE)  # (128, 128), numbered row by row


class Cue(NamedTuple):
    cells: Callable[[View], np.ndarray]  # (16, 16, channels)
    measure: Callable[[np.ndarray], np.ndarray]  # one of those in `layouts`


def _colour(channel: int) -> Cue:
    """The cue for one channel of HSV, of which each cell has a histogram."""

    def histograms(view: View) -> np.ndarray:
        levels = cv2.cvtColor(view.square(SIDE), cv2.COLOR_RGB2HSV_FULL)[..., channel].astype(np.int64)
        bins = levels * BINS // 256
        counts = np.bincount((_CELL_OF_PIXEL * BINS + bins).ravel(), minlength=GRID * GRID * BINS)
        return counts.reshape(GRID, GRID, BINS).astype(np.float32)

    return Cue(histograms, layouts.contrast)


def _grey(view: View) -> np.ndarray:
    return cv2.cvtColor(view.square(SIDE), cv2.COLOR_RGB2GRAY).astype(np.float32) / 255


def _texture(view: View) -> np.ndarray:
    """Total response to five oriented filters and a centre-surround filter."""
    grey = _grey(view)
    centre = cv2.GaussianBlur(grey, (0, 0), TEXTURE_CENTRE)
    across, down = (cv2.Sobel(centre, -1, dx, 1 - dx, scale=1 / 4) for dx in (1, 0))
    angles = np.arange(ORIENTATIONS, dtype=np.float32) * np.pi / ORIENTATIONS
    responses = [np.cos(angle) * across + np.sin(angle) * down for angle in angles]
    responses.append(2 * (centre - cv2.GaussianBlur(grey, (0, 0), TEXTURE_SURROUND)))
    return np.dstack([pool(np.abs(response), GRID) for response in responses]) + TEXTURE_FLOOR


def _focus(view: View) -> np.ndarray:
    """High-pass and low-pass energy. The low pass leaves out the mean, which is brightness and not blur."""
    grey = _grey(view)
    smooth = cv2.GaussianBlur(grey, (0, 0), FOCUS_FINE)
    bands = grey - smooth, smooth - cv2.GaussianBlur(grey, (0, 0), FOCUS_COARSE)
    return np.dstack([pool(np.abs(band), GRID) for band in bands]) + FOCUS_FLOOR


def _border(view: View) -> np.ndarray:
    """How unlike each cell's colours are to those along the frame's sides, which are mostly background.

    The most similar side is left out, since the subject may touch one.
    """
    colours = cv2.cvtColor(view.square(BORDER_SIDE), cv2.COLOR_RGB2YCrCb) * BORDER_WEIGHTS
    sides = colours[:BORDER_DEPTH], colours[-BORDER_DEPTH:], colours[:, :BORDER_DEPTH], colours[:, -BORDER_DEPTH:]
    closest_side_first = np.sort([_distance_from_side(colours, side) for side in sides], axis=0)  # (4, 32, 32)
    unlike = pool(closest_side_first[1:].sum(0), GRID)
    return (unlike / (unlike.max() + BORDER_FLOOR)) ** 2


def _distance_from_side(colours: np.ndarray, side: np.ndarray) -> np.ndarray:
    """(32, 32): each pixel's mean distance from the most similar colours of one side."""
    squares = sum(np.subtract.outer(colours[..., channel], side[..., channel].ravel()) ** 2 for channel in range(3))
    return np.partition(np.sqrt(squares), BORDER_MATCHES, axis=2)[..., :BORDER_MATCHES].mean(2)


CUES = {
    "hue": _colour(0),
    "saturation": _colour(1),
    "value": _colour(2),
    "texture": Cue(_texture, layouts.contrast),
    "focus": Cue(_focus, layouts.ratio),
    "border": Cue(_border, layouts.coverage),
    "subject": Cue(lambda view: pool(view.seen.subject, GRID), layouts.coverage),
    "extent": Cue(lambda view: pool(view.seen.extent, GRID), layouts.coverage),
    "presence": Cue(lambda view: np.clip(0.5 + view.seen.presence / PRESENCE_RANGE, 0, 1), layouts.constant),
}
CUE_SETS = {
    "paper": ("hue", "saturation", "value", "texture", "focus", "border"),
    "learned": ("subject", "extent", "presence"),
}


def layout_features(view: View, cues: Sequence[str]) -> np.ndarray:
    """(features, layouts) values from 0 to 1."""
    return np.concatenate([CUES[name].measure(CUES[name].cells(view)) for name in cues])
