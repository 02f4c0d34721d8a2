"""From boxes to the maps that networks learn. Boxes are x, y, w, h, in fractions of the side."""

import numpy as np

from imagebatch.vision.network import MAP_SIDE

# A head is a row of six: its box, the chance that it is a head, and the chance that it shows a human face.
IS_HEAD, IS_FACE = 4, 5
NO_HEADS = np.zeros((0, 6))
HEAD, FACE, EDGES, SHARE = 0, 1, slice(2, 6), 6  # the layers of `head_maps`
SMALLEST_HEAD = 0.03  # under a cell and a half, a head has no edges to learn
MOST_HEADS = 30  # bounds the work on a crowd


def cover(boxes: np.ndarray, side: int = MAP_SIDE, weights: np.ndarray | float = 1.0) -> np.ndarray:
    """(side, side): how much of each map cell the (n, 4) boxes cover, each at its weight, up to 1."""
    cells = np.arange(side)
    start, end = boxes[:, :2, None] * side, (boxes[:, :2] + boxes[:, 2:])[..., None] * side
    covered = np.clip(np.minimum(end, cells + 1) - np.maximum(start, cells), 0, 1)  # (n, 2, side): across, down
    return np.minimum(covered[:, 1].T * weights @ covered[:, 0], 1)


def head_maps(heads: np.ndarray) -> np.ndarray:
    """(7, 48, 48): heads, faces, the cells from each cell to its head's four edges, and its share of that head."""
    maps = np.zeros((7, MAP_SIDE, MAP_SIDE), np.float32)
    maps[HEAD], maps[FACE] = (cover(heads[:, :4], weights=heads[:, chance]) for chance in (IS_HEAD, IS_FACE))
    y, x = np.indices(maps.shape[1:]) + 0.5
    drawn = heads[(heads[:, 2:4].max(1) > SMALLEST_HEAD) & (heads[:, IS_HEAD] > 0.5), :4] * MAP_SIDE
    # The largest first, so that a small head in front of it keeps its own cells.
    for left, top, w, h in drawn[np.argsort(-drawn[:, 3])[:MOST_HEADS]]:
        edges = np.array([x - left, y - top, left + w - x, top + h - y])
        inside = (edges > 0).all(0)
        maps[EDGES, inside], maps[SHARE, inside] = edges[:, inside], 1 / max(inside.sum(), 1)
    return maps


def seen_through(heads: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Heads in fractions of a window, which is itself a box in fractions."""
    return np.c_[(heads[:, :2] - window[:2]) / window[2:], heads[:, 2:4] / window[2:], heads[:, 4:]]


def placed_in(heads: np.ndarray, place: np.ndarray) -> np.ndarray:
    """The reverse: where heads lie once their picture fills a place in another."""
    return np.c_[heads[:, :2] * place[2:] + place[:2], heads[:, 2:4] * place[2:], heads[:, 4:]]


def centres(heads: np.ndarray) -> np.ndarray:
    return heads[:, :2] + heads[:, 2:4] / 2
