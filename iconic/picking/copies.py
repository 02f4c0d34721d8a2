"""Copies of one photo: resized, recompressed, mirrored or slightly cropped.

A coarse look proposes a few pairs for each photo. A pair holds if the fine detail in the middle of one lines up
with some window of the other, which photos that merely look alike do not manage.
"""

from functools import cache

import cv2
import numpy as np
from scipy.sparse import coo_array, csgraph

from iconic.picking.vectors import unit
from imagebatch.vision.view import View, pool

SIDE, COLOUR_SIDE, PATCH = 40, 4, 16
SIGNATURE_LENGTH = SIDE * SIDE + COLOUR_SIDE * COLOUR_SIDE * 3
PROPOSALS = 6
MIDDLE = 0.72  # of each side
COARSE_MATCH, DETAIL_MATCH = 0.6, 0.9
COLOUR_DIFFERENCE = 7  # grey levels, in the mean colour less the mean brightness


def signature(view: View) -> np.ndarray:
    """A tiny grey copy and a tinier colour one, as one uint8 vector."""
    tiny = view.square(SIDE)
    return np.r_[cv2.cvtColor(tiny, cv2.COLOR_RGB2GRAY).ravel(), pool(tiny, COLOUR_SIDE).ravel()].astype(np.uint8)


def copy_groups(signatures: np.ndarray) -> np.ndarray:
    """A label for each photo, the same for copies."""
    count = len(signatures)
    grey = signatures[:, : SIDE * SIDE].reshape(-1, SIDE, SIDE).astype(np.float32)
    tint = signatures[:, SIDE * SIDE :].reshape(count, -1, 3).mean(1)
    tint -= tint.mean(1, keepdims=True)
    coarse = grey.reshape(count, 5, SIDE // 5, 5, SIDE // 5).mean((2, 4))
    coarse -= coarse.mean((1, 2), keepdims=True)
    upright, mirrored = (unit(side.reshape(count, -1)) for side in (coarse, coarse[..., ::-1]))
    likeness = np.maximum(upright @ upright.T, upright @ mirrored.T)
    for channel in tint.T:
        likeness[np.abs(channel[:, None] - channel) > COLOUR_DIFFERENCE] = -1
    np.fill_diagonal(likeness, -1)

    windows = _windows()
    middles = windows[0] @ grey @ windows[0].T
    middles = unit(np.stack([middles, middles[..., ::-1]], 1).reshape(count, 2, -1))
    _, first_seen, same = np.unique(signatures, axis=0, return_index=True, return_inverse=True)
    pairs = list(enumerate(first_seen[same.ravel()]))
    likeness[:, np.setdiff1d(np.arange(count), first_seen)] = -1  # exact copies would crowd out the others
    for photo in first_seen:
        proposed = np.argpartition(-likeness[photo], min(PROPOSALS, count - 1))[:PROPOSALS]
        proposed = proposed[likeness[photo, proposed] > COARSE_MATCH]
        if len(proposed):
            matches = _patches(grey[photo]) @ middles[proposed].reshape(-1, PATCH * PATCH).T
            pairs += [(photo, other) for other in proposed[matches.max(0).reshape(-1, 2).max(1) > DETAIL_MATCH]]
    links = coo_array((np.ones(len(pairs)), tuple(np.array(pairs, np.int32).T)), (count, count))
    return csgraph.connected_components(links, directed=False)[1]


def _patches(grey: np.ndarray) -> np.ndarray:
    """The unit detail of every window across with every window down."""
    windows = _windows().reshape(-1, SIDE)
    count = len(windows) // PATCH
    patches = (windows @ grey @ windows.T).reshape(count, PATCH, count, PATCH).transpose(0, 2, 1, 3)
    return unit(patches.reshape(count * count, -1))


@cache
def _windows() -> np.ndarray:
    """(windows, 16, 40) matrices that sample a span of one axis and keep its detail. The first takes the middle."""
    spans = [(0.5, MIDDLE)] + [
        (0.5 + shift * 0.025, MIDDLE * zoom)
        for zoom, shifts in ((1.08, 1), (1, 1), (0.95, 2), (0.89, 2), (0.82, 3))
        for shift in range(-shifts, shifts + 1)
    ]
    steps = np.arange(PATCH)
    blur = np.exp(-(np.subtract.outer(steps, steps) ** 2) / 18)
    sharpen = np.eye(PATCH) - blur / blur.sum(1, keepdims=True)
    matrices = []
    for centre, length in spans:
        places = (centre + ((steps + 0.5) / PATCH - 0.5) * length) * SIDE - 0.5
        weights = np.exp(-((np.subtract.outer(places, np.arange(SIDE)) * PATCH / (length * SIDE)) ** 2) / 0.6)
        matrices.append(sharpen @ (weights / weights.sum(1, keepdims=True)))
    return np.array(matrices, np.float32)
