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
    """`count` rows that span `height` rows from `top`, between two columns of a (rows, bytes) array."""
    firsts, lasts, weights = _filter_taps(len(rows), top, height, count, kernel)
    result = np.empty((count, right - left), np.uint8)
    total = np.zeros(right - left, np.float32)
    for index in range(count):
        first, last, out = firsts[index], lasts[index], result[index]
        for row in range(first, last + 1, 3):  # three rows at a time saves loads and stores of the total
            a, b, c = rows[row, left:right], rows[min(row + 1, last), left:right], rows[min(row + 2, last), left:right]
            p, q, r = weights[index, row - first], weights[index, row - first + 1], weights[index, row - first + 2]
            if row + 3 <= last:
                for i in range(len(total)):
                    total[i] += p * np.float32(a[i]) + q * np.float32(b[i]) + r * np.float32(c[i])
            else:  # the last three go straight to the result, and clear the total for the next row
                for i in range(len(total)):
                    level = total[i] + p * np.float32(a[i]) + q * np.float32(b[i]) + r * np.float32(c[i])
                    out[i], total[i] = min(max(np.int32(level + np.float32(0.5)), np.int32(0)), np.int32(255)), 0
    return result


@compiled
def _filter_taps(
    source_rows: int, top: float, height: float, count: int, kernel: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each new row: the first and the last source row that it reads, and their weights, which sum to one."""
    step = height / count
    stretch = max(step, 1.0)
    reach, entries_a_row = (len(kernel) - 1) / STEPS * stretch, STEPS / stretch
    firsts, lasts = np.empty(count, np.int64), np.empty(count, np.int64)
    weights = np.zeros((count, int(2 * reach) + 4), np.float32)  # with zeros to fill the last three
    for index in range(count):
        centre = top + (index + 0.5) * step
        first = firsts[index] = min(max(int(centre - reach + 0.5), 0), source_rows - 1)
        last = lasts[index] = max(min(int(centre + reach + 0.5), source_rows) - 1, first)
        whole = np.float32(0)
        for tap in range(last - first + 1):
            entry = min(int(abs(first + tap + 0.5 - centre) * entries_a_row + 0.5), len(kernel) - 1)
            weights[index, tap] = kernel[entry]
            whole += kernel[entry]
        for tap in range(last - first + 1):
            weights[index, tap] /= whole
    return firsts, lasts, weights
