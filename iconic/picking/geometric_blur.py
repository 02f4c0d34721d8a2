"""Geometric blur (Berg and Malik 2001), and Berg and Berg's similarity between two photos.

Each descriptor samples four oriented edge channels on rings around a point, blurred more the further out
they lie. Points sit on a fixed grid, which turns "the best match nearby" into matrix products.
"""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from iconic.picking.vectors import blocks, unit

SIDE = 96  # pixels
GRID = 8  # points a side
POINTS = GRID * GRID
ORIENTATIONS = 4
# Berg's rings of radius and samples, and the blur at each radius, for a picture of about 200 pixels.
RINGS = ((0, 1), (4, 8), (8, 8), (16, 10), (32, 12), (50, 12))
BLUR_AT_CENTRE, BLUR_BY_RADIUS = 1, 0.5
SCALE = SIDE / 200
NOISE_BLUR = 0.8  # in pixels, before edges are taken
COMPONENTS = 24  # the principal components that are kept of a point's 204 values
BASIS_PATH = Path(__file__).parents[1] / "models" / "geometric-blur-basis.npy"
# Photos of each side in one product, so that it stays in the processor's cache.
FIRST_BLOCK, SECOND_BLOCK = 256, 96
# For each point, itself and the points around it.
_NEARBY = [
    [y * GRID + x for y, x in np.ndindex(GRID, GRID) if abs(y - row) <= 1 and abs(x - column) <= 1]
    for row, column in np.ndindex(GRID, GRID)
]


def descriptors(grey: np.ndarray) -> np.ndarray:
    """(64, 204) unit descriptors of a (96, 96) grey picture: for each point, 51 samples of 4 channels."""
    channels = _edge_channels(grey)
    point_y, point_x = (np.indices((GRID, GRID), np.float32).reshape(2, POINTS, 1) + 0.5) * SIDE / GRID - 0.5
    rings, blur_so_far = [], 0.0
    for radius, samples in RINGS:
        blur = (BLUR_BY_RADIUS * radius + BLUR_AT_CENTRE) * SCALE
        further_blur = np.sqrt(blur**2 - blur_so_far**2)  # Gaussian blurs add as their squares
        channels = cv2.GaussianBlur(channels, (0, 0), further_blur, borderType=cv2.BORDER_CONSTANT)
        blur_so_far = blur
        angles = np.arange(samples, dtype=np.float32) * 2 * np.pi / samples
        x, y = point_x + radius * SCALE * np.cos(angles), point_y + radius * SCALE * np.sin(angles)
        rings.append(cv2.remap(channels, x, y, cv2.INTER_LINEAR).reshape(POINTS, -1))
    return unit(np.concatenate(rings, axis=1))


def _edge_channels(grey: np.ndarray) -> np.ndarray:
    """(96, 96, 4) sparse edge strengths, one channel for each orientation."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), NOISE_BLUR)
    across, down = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    angles = np.arange(ORIENTATIONS, dtype=np.float32) * np.pi / ORIENTATIONS
    edges = np.abs(across[..., None] * np.cos(angles) + down[..., None] * np.sin(angles))
    above_other_orientations = np.maximum(edges - edges.mean(2, keepdims=True), 0)
    return np.sqrt(above_other_orientations)  # so that a few strong edges do not drown the rest


def fit_basis(examples: np.ndarray) -> np.ndarray:
    """From (photos, 64, 204) descriptors, (64 + 24, 204) rows: each point's mean, then the principal components."""
    means = examples.mean(0)
    centred = (examples - means).reshape(-1, examples.shape[2])
    _, weakest_first = np.linalg.eigh(centred.T @ centred)
    return np.concatenate([means, weakest_first.T[::-1][:COMPONENTS]]).astype(np.float32)


def compress(full: np.ndarray) -> np.ndarray:
    """(64, 24) unit descriptors. Blur leaves little else, and matching costs an eighth."""
    means, components = _basis()[:POINTS], _basis()[POINTS:]
    return unit((full - means) @ components.T)


@cache
def _basis() -> np.ndarray:
    return np.load(BASIS_PATH)


def similarity(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n, m): the mean, over a first photo's points, of the best match within one cell in a second photo.

    `first` is (n, 64, length) and `second` (m, 64, length), both float32.
    """
    result = np.empty((len(first), len(second)), np.float32)
    for rows in blocks(len(first), FIRST_BLOCK):
        by_point = np.ascontiguousarray(first[rows].transpose(1, 2, 0))
        for columns in blocks(len(second), SECOND_BLOCK):
            result[rows, columns] = _mean_best_match(by_point, second[columns].transpose(1, 0, 2)).T
    return result


def _mean_best_match(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(m, n), from (64, length, n) and (64, m, length) descriptors."""
    _, length, first_count = first.shape
    total = np.zeros((second.shape[1], first_count), np.float32)
    for point, nearby in enumerate(_NEARBY):
        matches = second[nearby].reshape(-1, length) @ first[point]
        total += matches.reshape(len(nearby), -1, first_count).max(0)
    return total / POINTS
