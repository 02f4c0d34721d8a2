"""Operations on stacks of vectors that several steps of picking share."""

from collections.abc import Iterator

import numpy as np

TINY = np.float32(1e-6)  # keeps a vector of zeros at zero
BLOCK_ROWS = 256  # against 15,000 photos, a block of similarities takes 15 MB


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale to length one along the last axis."""
    lengths = np.sqrt(np.square(vectors).sum(-1, keepdims=True))
    return vectors / (lengths + TINY)


def blocks(count: int, size: int = BLOCK_ROWS) -> Iterator[slice]:
    """Slices that cover `count` rows, so that no step holds a value for every pair of a large tag's photos."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def largest(values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and the values of each row's `count` largest entries, largest first. Both are (rows, count)."""
    rows = np.arange(len(values))[:, None]
    unordered = np.argpartition(-values, count - 1, axis=1)[:, :count]
    columns = unordered[rows, np.argsort(-values[rows, unordered], axis=1)]
    return columns, values[rows, columns]
