"""Layouts, which divide a photo into a subject box and a background, and measures of all of them at once.

Each measure takes (16, 16, channels) cells and gives (features, layouts) float32 values from 0 to 1.
"""

import numpy as np

from imagebatch.vision.compiled import compiled
from imagebatch.vision.summed_area import summed_area

GRID = 16  # cells a side
SMALLEST = 2  # cells a side of a subject box
STRIP = 3  # cells beside a box that count as its surroundings
TINY = 1e-6
NO_STRIP = 2.0  # more than any chi-squared distance


def _all_edges() -> np.ndarray:
    """Every span across with every span down, but for the whole frame, which has no background."""
    spans = np.array([(start, end) for start in range(GRID) for end in range(start + SMALLEST, GRID + 1)], np.uint8)
    left, right = np.tile(spans, (len(spans), 1)).T
    top, bottom = np.repeat(spans, len(spans), axis=0).T
    edges = np.stack([left, top, right, bottom], axis=1)
    return edges[(edges != (0, 0, GRID, GRID)).any(1)]


EDGES = _all_edges()  # (layouts, 4): left, top, right, bottom, in cells
LAYOUTS = np.c_[EDGES[:, :2], EDGES[:, 2:] - EDGES[:, :2]] / GRID  # x, y, w, h, in fractions


def contrast(histograms: np.ndarray) -> np.ndarray:
    """Root chi-squared distance of the box from the background, from the strips beside it, and above and below it.

    Of two opposite strips the more similar one counts, so that sky, which ends on one side only, scores low.
    """
    return _contrast(summed_area(histograms).astype(np.float32), EDGES)


def ratio(energies: np.ndarray) -> np.ndarray:
    """The first of two channels as a share of both: inside, outside, and inside against outside."""
    inside = _inside(summed_area(energies), EDGES)
    outside = np.maximum(energies.sum((0, 1))[:, None] - inside, 0)
    share_inside = inside[0] / (inside.sum(0) + TINY)
    share_outside = outside[0] / (outside.sum(0) + TINY)
    return np.stack([share_inside, share_outside, share_inside / (share_inside + share_outside + TINY)])


def coverage(probabilities: np.ndarray) -> np.ndarray:
    """Of a one-channel map: the mean inside, the share captured, and the overlap with the box."""
    table = summed_area(probabilities.reshape(GRID, GRID, 1))
    inside, total = _inside(table, EDGES)[0], table[-1, -1, 0]
    return _coverage(inside, total, float(probabilities.max()), EDGES)


def constant(value: np.ndarray) -> np.ndarray:
    """A cue of the whole photo, which bears on whether it has a subject but not on where."""
    return np.full((1, len(EDGES)), value, np.float32)


@compiled
def _inside(table: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(channels, layouts) sums over each box, from a summed-area table."""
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
        union = area * peak + total - inside[index]  # the box counts as filled to the map's peak
        features[2, index] = inside[index] / (union + TINY)
    return features


@compiled
def _contrast(table: np.ndarray, edges: np.ndarray) -> np.ndarray:
    bins = table.shape[2]
    features = np.zeros((3, len(edges)), np.float32)
    box, other = np.empty(bins, np.float32), np.empty(bins, np.float32)
    for index in range(len(edges)):
        # Signed, so that a strip may start before the frame does.
        left, top = int(np.int64(edges[index, 0])), int(np.int64(edges[index, 1]))
        right, bottom = int(np.int64(edges[index, 2])), int(np.int64(edges[index, 3]))
        _histogram(table, left, top, right, bottom, box)
        for c in range(bins):
            other[c] = max(table[GRID, GRID, c] - box[c], 0)
        features[0, index] = _chi_squared(box, other)
        beside = (max(left - STRIP, 0), top, left, bottom), (right, top, min(right + STRIP, GRID), bottom)
        beyond = (left, max(top - STRIP, 0), right, top), (left, bottom, right, min(bottom + STRIP, GRID))
        for feature, opposite_strips in ((1, beside), (2, beyond)):
            weakest = NO_STRIP
            for strip_left, strip_top, strip_right, strip_bottom in opposite_strips:
                if strip_right > strip_left and strip_bottom > strip_top:  # a box at the frame's edge has none there
                    _histogram(table, strip_left, strip_top, strip_right, strip_bottom, other)
                    weakest = min(weakest, _chi_squared(box, other))
            features[feature, index] = weakest if weakest < NO_STRIP else 0
    return np.sqrt(features)


@compiled
def _histogram(table: np.ndarray, left: int, top: int, right: int, bottom: int, out: np.ndarray) -> None:
    for c in range(len(out)):
        out[c] = max(table[bottom, right, c] - table[top, right, c] - table[bottom, left, c] + table[top, left, c], 0)


@compiled
def _chi_squared(a: np.ndarray, b: np.ndarray) -> float:
    """Between two histograms, each scaled to sum to one: from 0 to 1. In float32, which vectorises twice as wide."""
    tiny = np.float32(TINY)
    total_a, total_b, distance = tiny, tiny, np.float32(0)
    for c in range(len(a)):
        total_a += a[c]
        total_b += b[c]
    for c in range(len(a)):
        p, q = a[c] / total_a, b[c] / total_b
        distance += (p - q) * (p - q) / (p + q + tiny)
    return float(distance) / 2
