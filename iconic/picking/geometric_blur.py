"""Geometric blur (Berg and Malik 2001), and the poster's similarity between two photos.

Each descriptor samples four oriented edge channels on rings around a point, blurred more the further out
they lie. Points sit on a fixed grid, which turns "the best match nearby" into matrix products.
"""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

SIDE = 96
GRID = 8
ORIENTATIONS = 4
# Berg's rings of radius and samples, for a picture of about 200 pixels.
RINGS = ((0, 1), (4, 8), (8, 8), (16, 10), (32, 12), (50, 12))
SCALE = SIDE / 200
COMPONENTS = 24
BASIS_PATH = Path(__file__).parents[1] / "models" / "geometric-blur-basis.npy"
_TILE = 96, 256  # photos a side, so that one product stays in the processor's cache
_NEARBY = [
    [y * GRID + x for y, x in np.ndindex(GRID, GRID) if abs(y - row) <= 1 and abs(x - column) <= 1]
    for row, column in np.ndindex(GRID, GRID)
]


def descriptors(grey: np.ndarray) -> np.ndarray:
    """(64, 204) unit descriptors of a (96, 96) grey picture."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.8)
    across, down = cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)
    angles = np.arange(ORIENTATIONS, dtype=np.float32) * np.pi / ORIENTATIONS
    edges = np.abs(across[..., None] * np.cos(angles) + down[..., None] * np.sin(angles))
    # Keep what stands out from the other orientations, and damp strong edges, to get sparse channels.
    channels = np.sqrt(np.maximum(edges - edges.mean(2, keepdims=True), 0))
    centres = (np.indices((GRID, GRID), np.float32).reshape(2, -1, 1) + 0.5) * SIDE / GRID - 0.5
    samples, blur = [], 0.0
    for radius, count in RINGS:
        wanted = (0.5 * radius + 1) * SCALE
        channels = cv2.GaussianBlur(channels, (0, 0), np.sqrt(wanted**2 - blur**2), borderType=cv2.BORDER_CONSTANT)
        turn, blur = np.arange(count, dtype=np.float32) * 2 * np.pi / count, wanted
        x, y = centres[1] + radius * SCALE * np.cos(turn), centres[0] + radius * SCALE * np.sin(turn)
        samples.append(cv2.remap(channels, x, y, cv2.INTER_LINEAR).reshape(GRID * GRID, -1))
    return unit(np.concatenate(samples, axis=1))


def fit_basis(examples: np.ndarray) -> np.ndarray:
    """From (photos, 64, 204) descriptors: each grid point's mean, then the principal components, as rows."""
    means = examples.mean(0)
    flat = (examples - means).reshape(-1, examples.shape[2])
    return np.concatenate([means, np.linalg.eigh(flat.T @ flat)[1].T[::-1][:COMPONENTS]]).astype(np.float32)


def compress(full: np.ndarray) -> np.ndarray:
    """(64, 24) unit descriptors. Blur leaves little else, and matching costs an eighth."""
    return unit((full - _basis()[: GRID * GRID]) @ _basis()[GRID * GRID :].T)


@cache
def _basis() -> np.ndarray:
    return np.load(BASIS_PATH)


def similarity(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(n, m): the mean, over a first photo's points, of the best match within one cell in a second photo.

    Both are (photos, 64, length) float32.
    """
    result = np.zeros((len(first), len(second)), np.float32)
    points = np.ascontiguousarray(first.transpose(1, 2, 0))
    for start in range(0, len(second), _TILE[0]):
        others = second[start : start + _TILE[0]].transpose(1, 0, 2)
        total = np.zeros((others.shape[1], len(first)), np.float32)
        for point, nearby in enumerate(_NEARBY):
            candidates = others[nearby].reshape(-1, others.shape[2])
            for row in range(0, len(first), _TILE[1]):
                matches = candidates @ points[point, :, row : row + _TILE[1]]
                total[:, row : row + _TILE[1]] += matches.reshape(len(nearby), len(total), -1).max(0)
        result[:, start : start + _TILE[0]] = total.T / GRID**2
    return result


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-6))
