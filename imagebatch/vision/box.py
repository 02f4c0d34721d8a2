"""Rectangles, alone and in (n, 4) arrays of x, y, w, h."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Box(NamedTuple):
    """A rectangle in upright, full-size pixels."""

    x: int
    y: int
    w: int
    h: int

    @classmethod
    def from_fractions(cls, fractions: ArrayLike, width: int, height: int) -> "Box":
        x, y, w, h = np.asarray(fractions).tolist()
        left, top = min(max(round(x * width), 0), width - 1), min(max(round(y * height), 0), height - 1)
        return cls(left, top, min(max(round(w * width), 1), width - left), min(max(round(h * height), 1), height - top))

    def moved(self, across: int, down: int) -> "Box":
        return Box(self.x + across, self.y + down, self.w, self.h)

    def fractions(self, width: int, height: int) -> np.ndarray:
        return np.array(self) / (width, height, width, height)


def intersection(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """The areas that boxes share. Leading axes broadcast."""
    a, b = np.asarray(a, float), np.asarray(b, float)
    sides = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    sides = np.maximum(sides, 0)
    return sides[..., 0] * sides[..., 1]


def overlap(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    """Intersection over union: the crop paper's equation 1."""
    a, b, both = np.asarray(a, float), np.asarray(b, float), intersection(a, b)
    return both / (a[..., 2] * a[..., 3] + b[..., 2] * b[..., 3] - both)


def enclosing(boxes: np.ndarray) -> np.ndarray:
    start = boxes[:, :2].min(0)
    return np.r_[start, (boxes[:, :2] + boxes[:, 2:]).max(0) - start]


def inside_frame(boxes: np.ndarray) -> np.ndarray:
    """The part of each box, in fractions, that lies in the frame."""
    starts = np.maximum(boxes[:, :2], 0)
    return np.concatenate([starts, np.minimum(boxes[:, :2] + boxes[:, 2:], 1) - starts], 1)
