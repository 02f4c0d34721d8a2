"""Statistics of each energy map inside each box."""

import numpy as np

from imagebatch.vision.compiled import compiled
from imagebatch.vision.summed_area import box_sums, summed_area

STATISTICS = ("sum", "mean", "variance", "median", "minimum", "maximum")
MOMENTS = 3  # these first statistics need no sorting
BUCKETS = 32


class BoxFeatures:
    """Gives any box's features, from one photo's (maps, side, side) energies: the first 3 or all 6 `STATISTICS`."""

    def __init__(self, maps: np.ndarray, statistics: int = len(STATISTICS)) -> None:
        self.maps, self.statistics = maps, statistics
        self.table = summed_area(np.concatenate([maps, maps * maps]).transpose(1, 2, 0).copy())

    def __call__(self, boxes: np.ndarray) -> np.ndarray:
        """(boxes, maps * statistics) float32, from (boxes, 4) fractions.

        The moments count a cut cell in part; the others take the cells nearest the box.
        """
        maps = self.maps
        features = np.empty((len(boxes), len(maps), self.statistics), np.float32)
        _fill_moments(features, box_sums(self.table, boxes), boxes, maps[0].size)
        if self.statistics > MOMENTS:
            features[..., MOMENTS:] = _order_statistics(maps, maps.reshape(len(maps), -1).argsort(1), boxes)
        return features.reshape(len(boxes), -1)


@compiled
def _fill_moments(features: np.ndarray, sums: np.ndarray, boxes: np.ndarray, cells: int) -> None:
    layers = features.shape[1]
    for index in range(len(boxes)):
        each = 1 / (boxes[index, 2] * boxes[index, 3] * cells)
        for layer in range(layers):
            mean = sums[index, layer] * each
            features[index, layer, 0], features[index, layer, 1] = sums[index, layer], mean
            features[index, layer, 2] = max(sums[index, layers + layer] * each - mean * mean, 0)


@compiled
def _order_statistics(maps: np.ndarray, orders: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Exact lower median, minimum and maximum, without visiting a box's cells.

    The sorted cells are dealt into buckets. Summed-area counts give the bucket that holds a box's nth value,
    and a short walk through that bucket gives the value.
    """
    side = maps.shape[1]
    width = -(-side * side // BUCKETS)
    result = np.empty((len(boxes), len(maps), 3), np.float32)
    counts = np.zeros((side + 1, side + 1, BUCKETS), np.int16)  # of cells in this bucket or a lower one
    bucket_of = np.empty((side, side), np.int16)
    for layer in range(len(maps)):
        rows, columns = orders[layer] // side, orders[layer] % side
        for rank in range(side * side):
            bucket_of[rows[rank], columns[rank]] = rank // width
        for y in range(side):
            for x in range(side):
                for b in range(BUCKETS):
                    counts[y + 1, x + 1, b] = (
                        (bucket_of[y, x] <= b) + counts[y, x + 1, b] + counts[y + 1, x, b] - counts[y, x, b]
                    )
        for index in range(len(boxes)):
            x, y, w, h = boxes[index, 0], boxes[index, 1], boxes[index, 2], boxes[index, 3]
            left, top = min(int(x * side + 0.5), side - 1), min(int(y * side + 0.5), side - 1)
            right, bottom = max(int((x + w) * side + 0.5), left + 1), max(int((y + h) * side + 0.5), top + 1)
            area = (right - left) * (bottom - top)
            for slot, wanted in enumerate(((area + 1) // 2, 1, area)):
                low, high, seen = 0, BUCKETS - 1, 0
                while low < high:
                    b = (low + high) // 2
                    upto = (
                        counts[bottom, right, b]
                        - counts[top, right, b]
                        - counts[bottom, left, b]
                        + counts[top, left, b]
                    )
                    if upto < wanted:
                        low, seen = b + 1, upto
                    else:
                        high = b
                rank = low * width - 1
                while seen < wanted:
                    rank += 1
                    seen += (left <= columns[rank] < right) & (top <= rows[rank] < bottom)
                result[index, layer, slot] = maps[layer, rows[rank], columns[rank]]
    return result
