"""Resampling of a region of a picture, with sub-pixel edges.

It matches Pillow's `resize(box=...)` to rounding. Both passes run down columns, where the compiler can
use vector instructions, which makes it several times faster.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from imagebatch.vision.compiled import compiled

STEPS = 1024  # a filter is a table of its right half, with this many entries a unit
_distance = np.arange(3 * STEPS + 1) / STEPS
LANCZOS = (np.sinc(_distance) * np.sinc(_distance / 3)).astype(np.float32)
TRIANGLE = (1 - _distance[: STEPS + 1]).astype(np.float32)


def resample(
    pixels: np.ndarray, region: Sequence[float], size: tuple[int, int], kernel: np.ndarray = LANCZOS
) -> np.ndarray:
    """The `region` (x, y, w, h) of (height, width, 3 or 4) uint8 pixels, at `size` (width, height)."""
    x, y, w, h = map(float, region)
    height, width, channels = pixels.shape
    reach = len(kernel) / STEPS * max(w / size[0], 1) + 1
    left, right = max(int(x - reach), 0), min(int(x + w + reach) + 1, width)
    rows = _resample_rows(pixels.reshape(height, -1), left * channels, right * channels, y, h, size[1], kernel)
    # Transposing bytes is faster than transposing pixels. A row then holds one column's channels, one after another.
    turned = cv2.transpose(rows).reshape(right - left, -1)
    columns = _resample_rows(turned, 0, turned.shape[1], x - left, w, size[0], kernel)
    return cv2.transpose(columns.reshape(-1, size[1])).reshape(size[1], size[0], channels)


@compiled
def _resample_rows(
    rows: np.ndarray, left: int, right: int, top: float, height: float, count: int, kernel: np.ndarray
) -> np.ndarray:
    step = height / count
    stretch = max(step, 1.0)
    reach = (len(kernel) - 1) / STEPS * stretch
    result = np.empty((count, right - left), np.uint8)
    total = np.empty(right - left, np.float32)
    weights = np.empty(int(2 * reach) + 6, np.float32)
    for index in range(count):
        centre = top + (index + 0.5) * step
        first = min(max(int(centre - reach + 0.5), 0), len(rows) - 1)
        last = max(min(int(centre + reach + 0.5), len(rows)) - 1, first)
        weights[:] = 0
        for row in range(first, last + 1):
            weights[row - first] = kernel[min(int(abs(row + 0.5 - centre) / stretch * STEPS + 0.5), len(kernel) - 1)]
        scale = np.float32(1) / weights.sum()
        total[:] = 0
        for row in range(first, last + 1, 3):  # three rows at a time saves loads and stores of the total
            a, b, c = rows[row, left:right], rows[min(row + 1, last), left:right], rows[min(row + 2, last), left:right]
            p, q, r = weights[row - first], weights[row - first + 1], weights[row - first + 2]
            for i in range(len(total)):
                total[i] += p * np.float32(a[i]) + q * np.float32(b[i]) + r * np.float32(c[i])
        out = result[index]
        for i in range(len(total)):
            out[i] = min(max(np.int32(total[i] * scale + np.float32(0.5)), np.int32(0)), np.int32(255))
    return result
