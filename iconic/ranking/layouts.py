"""Layouts, which divide a photo into a subject box and a background, and measures of all of them at once.

Each measure takes (16, 16, channels) cells and gives (features, layouts) float32 values from 0 to 1.
"""

import numpy as np

from imagebatch.vision.compiled import compiled
from imagebatch.vision.summed_area import summed_area

GRID = 16
SMALLEST = 2
STRIP = 3  # cells beside a box that count as its surroundings
TINY = 1e-6


def _edges() -> np.ndarray:
    spans = np.array([(start, end) for start in range(GRID) for end in range(start + SMALLEST, GRID + 1)], np.uint8)
    across, down = np.tile(spans, (len(spans), 1)), np.repeat(spans, len(spans), 0)
    edges = np.stack([across[:, 0], down[:, 0], across[:, 1], down[:, 1]], 1)
    return edges[(edges != (0, 0, GRID, GRID)).any(1)]  # the whole frame has no background


EDGES = _edges()  # left, top, right, bottom, in cells
LAYOUTS = np.c_[EDGES[:, :2], EDGES[:, 2:] - EDGES[:, :2]] / GRID  # x, y, w, h, in fractions


def contrast(histograms: np.ndarray) -> np.ndarray:
    """Root chi-squared distance of the box from the background, from the strips beside it, and above and below it.

    Of two opposite strips the more similar one counts, so that sky, which ends on one side only, scores low.
    """
    return _contrast(summed_area(histograms).astype(np.float32), EDGES)


def ratio(energies: np.ndarray) -> np.ndarray:
    """The first of two channels as a share of both: inside, outside, and inside against outside."""
    inside, total = _inside(summed_area(energies), EDGES), energies.sum((0, 1))[:, None]
    within, without = (part[0] / (part.sum(0) + TINY) for part in (inside, np.maximum(total - inside, 0)))
    return np.stack([within, without, within / (within + without + TINY)])


def coverage(probabilities: np.ndarray) -> np.ndarray:
    """Of a one-channel map: the mean inside, the share captured, and the overlap with the box."""
    table = summed_area(probabilities.reshape(GRID, GRID, 1))
    return _coverage(_inside(table, EDGES)[0], table[-1, -1, 0], float(probabilities.max()), EDGES)


def constant(value: np.ndarray) -> np.ndarray:
    """A cue of the whole photo, which bears on whether it has a subject but not on where."""
    return np.full((1, len(EDGES)), value, np.float32)


@compiled
def _inside(table: np.ndarray, edges: np.ndarray) -> np.ndarray:
    sums = np.empty((table.shape[2], len(edges)), np.float32)
    for c in range(table.shape[2]):
        for index in range(len(edges)):
            left, top, right, bottom = edges[index, 0], edges[index, 1], edges[index, 2], edges[index, 3]
            sums[c, index] = (
                table[bottom, right, c] - table[top, right, c] - table[bottom, left, c] + table[top, left, c]
            )
    return sums


@compiled
def _coverage(inside: np.ndarray, total: float, peak: float, edges: np.ndarray) -> np.ndarray:
    features = np.empty((3, len(edges)), np.float32)
    for index in range(len(edges)):
        area = (edges[index, 2] - edges[index, 0]) * (edges[index, 3] - edges[index, 1])
        features[0, index] = inside[index] / area
        features[1, index] = inside[index] / (total + TINY)
        features[2, index] = inside[index] / (area * peak + total - inside[index] + TINY)
    return features


@compiled
def _contrast(table: np.ndarray, edges: np.ndarray) -> np.ndarray:
    bins = table.shape[2]
    features = np.zeros((3, len(edges)), np.float32)
    box, other = np.empty(bins, np.float32), np.empty(bins, np.float32)
    for index in range(len(edges)):
        left, top = int(np.int64(edges[index, 0])), int(np.int64(edges[index, 1]))
        right, bottom = int(np.int64(edges[index, 2])), int(np.int64(edges[index, 3]))
        _histogram(table, left, top, right, bottom, box)
        for c in range(bins):
            other[c] = max(table[GRID, GRID, c] - box[c], 0)
        features[0, index] = _chi_squared(box, other)
        strips = (
            (max(left - STRIP, 0), top, left, bottom),
            (right, top, min(right + STRIP, GRID), bottom),
            (left, max(top - STRIP, 0), right, top),
            (left, bottom, right, min(bottom + STRIP, GRID)),
        )
        for axis in range(2):
            weakest = 2.0
            for side in range(2):
                x0, y0, x1, y1 = strips[2 * axis + side]
                if x1 > x0 and y1 > y0:
                    _histogram(table, x0, y0, x1, y1, other)
                    weakest = min(weakest, _chi_squared(box, other))
            features[1 + axis, index] = weakest if weakest < 2 else 0
    return np.sqrt(features)


@compiled
def _histogram(table: np.ndarray, left: int, top: int, right: int, bottom: int, out: np.ndarray) -> None:
    for c in range(len(out)):
        out[c] = max(table[bottom, right, c] - table[top, right, c] - table[bottom, left, c] + table[top, left, c], 0)


@compiled
def _chi_squared(a: np.ndarray, b: np.ndarray) -> float:
    tiny, total_a, total_b, distance = np.float32(TINY), np.float32(TINY), np.float32(TINY), np.float32(0)
    for c in range(len(a)):
        total_a += a[c]
        total_b += b[c]
    for c in range(len(a)):
        p, q = a[c] / total_a, b[c] / total_b
        distance += (p - q) * (p - q) / (p + q + tiny)
    return float(distance) / 2
