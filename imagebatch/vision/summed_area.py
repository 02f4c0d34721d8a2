"""Summed-area tables: the sum over any box from four look-ups."""

import numpy as np

from imagebatch.vision.compiled import compiled


@compiled
def summed_area(cells: np.ndarray) -> np.ndarray:
    """The (h + 1, w + 1, channels) float64 table of (h, w, channels) cells."""
    height, width, channels = cells.shape
    table = np.zeros((height + 1, width + 1, channels))
    for y in range(height):
        for x in range(width):
            for c in range(channels):
                table[y + 1, x + 1, c] = cells[y, x, c] + table[y, x + 1, c] + table[y + 1, x, c] - table[y, x, c]
    return table


@compiled
def box_sums(table: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(n, channels) sums over (n, 4) boxes in fractions of the frame. A cell that a box cuts counts in part."""
    height, width, channels = table.shape[0] - 1, table.shape[1] - 1, table.shape[2]
    sums = np.zeros((len(boxes), channels))
    for index in range(len(boxes)):
        for down in range(2):
            for across in range(2):
                x = (boxes[index, 0] + across * boxes[index, 2]) * width
                y = (boxes[index, 1] + down * boxes[index, 3]) * height
                column, row = min(int(x), width - 1), min(int(y), height - 1)
                u, v, sign = x - column, y - row, 1 if across == down else -1
                for c in range(channels):
                    upper = (1 - u) * table[row, column, c] + u * table[row, column + 1, c]
                    lower = (1 - u) * table[row + 1, column, c] + u * table[row + 1, column + 1, c]
                    sums[index, c] += sign * ((1 - v) * upper + v * lower)
    return sums
