"""The candidates for a crop: windows of the wanted shape, swept over position and size."""

import math
from functools import lru_cache
from itertools import product

import numpy as np

from imagebatch.vision.box import Box

FINE = 4  # the largest windows slide along one axis only, so they can afford this many more places
MOST_PLACES = 120  # along one axis; it bounds the work on a panorama
SAME_SHAPE = 1.02  # aspect ratios within this factor look the same
COARSE = 0.2  # the step of a deep sweep, as a share of each window
NUDGES = np.linspace(-0.6, 0.6, 7) * COARSE  # which fill the gaps that it leaves


def largest_window(width: int, height: int, aspect: tuple[float, float]) -> tuple[int, int]:
    scale = min(width / aspect[0], height / aspect[1])
    return max(round(aspect[0] * scale), 1), max(round(aspect[1] * scale), 1)


def window_around(width: int, height: int, size: tuple[int, int], x: float = 0.5, y: float = 0.5) -> Box:
    """A window inside the photo, as near as can be to centred on a point given in fractions."""
    w, h = size
    return Box(
        min(max(round(x * width - w / 2), 0), width - w), min(max(round(y * height - h / 2), 0), height - h), w, h
    )


def is_in_shape(width: int, height: int, aspect: tuple[float, float], within: float = SAME_SHAPE) -> bool:
    return 1 / within <= width * aspect[1] / (height * aspect[0]) <= within


@lru_cache(maxsize=256)
def sweep(width: int, height: int, aspect: tuple[float, float], step: float, smallest: float) -> np.ndarray:
    """(n, 4) whole-pixel boxes, largest first, down to `smallest` of the largest. Each size reaches every edge."""
    full_width, full_height = largest_window(width, height, aspect)
    stride, boxes = step * min(width, height), []
    for level in range(int((1 - smallest) / step + 1e-6) + 1):
        w, h = (max(round(side * (1 - level * step)), 1) for side in (full_width, full_height))
        if level and not is_in_shape(w, h, aspect):  # too few pixels to keep the shape
            continue
        across, down = (_places(room, stride if level else stride / FINE) for room in (width - w, height - h))
        level_boxes = np.empty((len(down), len(across), 4))
        level_boxes[..., 0], level_boxes[..., 1], level_boxes[..., 2:] = across, down[:, None], (w, h)
        boxes.append(level_boxes.reshape(-1, 4))
    result = np.concatenate(boxes)
    result.flags.writeable = False
    return result


def deep_sweep(width: int, height: int, aspect: tuple[float, float], smallest: float) -> np.ndarray:
    """As `sweep`, for windows of very different sizes: each moves, and shrinks, by a share of itself."""
    largest, boxes = np.array(largest_window(width, height, aspect)), []
    for level in range(math.ceil(math.log(smallest, 1 - COARSE)) + 1):
        w, h = np.maximum(np.rint(largest * max((1 - COARSE) ** level, smallest)), 1).astype(int).tolist()
        across, down = np.meshgrid(_places(width - w, COARSE * w), _places(height - h, COARSE * h))
        boxes.append(np.column_stack([across.ravel(), down.ravel(), np.tile((w, h), (across.size, 1))]))
    return np.concatenate(boxes)


def near(box: np.ndarray, width: int, height: int, aspect: tuple[float, float]) -> np.ndarray:
    """The windows between one of a deep sweep and its neighbours."""
    return nudged(box, np.array(list(product(NUDGES, repeat=3))), width, height, aspect)


def nudged(box: np.ndarray, nudges: np.ndarray, width: int, height: int, aspect: tuple[float, float]) -> np.ndarray:
    """Windows in the photo, from (n, 3) moves across and down, as shares of `box`, and logarithms of its growth."""
    largest = np.array(largest_window(width, height, aspect))
    shares = np.minimum(box[2] / largest[0] * np.exp(nudges[:, 2:]), 1)
    sides = np.maximum(np.rint(shares * largest), 1)
    middles = box[:2] + box[2:] * (0.5 + nudges[:, :2])
    return np.hstack([np.clip(np.rint(middles - sides / 2), 0, (width, height) - sides), sides])


def _places(room: int, stride: float) -> np.ndarray:
    """Where a window may start along one axis: evenly from 0 to `room`, about a `stride` apart."""
    gaps = min(math.ceil(room / stride - 0.05), MOST_PLACES)
    gaps = min(max(gaps + gaps % 2, 2), room)  # an even number, so that one place is the centre
    return np.rint(np.arange(gaps + 1) * (room / max(gaps, 1)))
