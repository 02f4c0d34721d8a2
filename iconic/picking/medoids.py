"""k-medoids by eager swaps: FasterPAM (Schubert and Rousseeuw 2021).

`costs[m, i]` is what it costs for candidate `m` to stand for photo `i`. It need not be symmetric.
"""

from collections.abc import Sequence

import numpy as np

from imagebatch.vision.compiled import compiled

NO_SECOND = 1e3  # stands in for the second nearest medoid while there is only one


def total_cost(costs: np.ndarray, medoids: Sequence[int]) -> float:
    return float(costs[list(medoids)].min(0).sum())


def add_medoid(costs: np.ndarray, medoids: Sequence[int]) -> list[int]:
    """`medoids` and the candidate that lowers the cost most: one step of PAM's BUILD."""
    totals = (np.minimum(costs, costs[list(medoids)].min(0)) if medoids else costs).sum(1)
    totals[list(medoids)] = np.inf
    return [*medoids, int(totals.argmin())]


def improve(costs: np.ndarray, medoids: Sequence[int], fixed: int = 0) -> list[int]:
    """Swap until no single swap helps. The first `fixed` medoids stay."""
    return _swap(np.ascontiguousarray(costs, np.float32), np.array(medoids), fixed).tolist()


@compiled
def _swap(costs: np.ndarray, medoids: np.ndarray, fixed: int) -> np.ndarray:
    candidates, photos = costs.shape
    nearest, first, second = np.zeros(photos, np.int64), np.zeros(photos), np.zeros(photos)
    change, removal = np.zeros(len(medoids)), np.zeros(len(medoids))
    candidate, since_swap = 0, 0
    while since_swap < candidates:
        if since_swap == 0:
            first[:], second[:], removal[:] = NO_SECOND, NO_SECOND, 0
            for slot in range(len(medoids)):
                for photo in range(photos):
                    cost = costs[medoids[slot], photo]
                    second[photo] = min(second[photo], max(cost, first[photo]))
                    if cost < first[photo]:
                        nearest[photo], first[photo] = slot, cost
            for photo in range(photos):
                removal[nearest[photo]] += second[photo] - first[photo]
        shared = 0.0
        for slot in range(len(medoids)):
            change[slot] = removal[slot]
        for photo in range(photos):
            cost = costs[candidate, photo]
            shared += min(cost - first[photo], 0.0)
            change[nearest[photo]] += min(max(cost, first[photo]) - second[photo], 0.0)
        best, since_swap = -1e-5, since_swap + 1
        chosen = -1
        for slot in range(fixed, len(medoids)):
            if change[slot] + shared < best:
                best, chosen = change[slot] + shared, slot
        if chosen >= 0:
            medoids[chosen], since_swap = candidate, 0
        candidate = (candidate + 1) % candidates
    return medoids
