"""k-medoids by eager swaps: FasterPAM (Schubert and Rousseeuw 2021).

`costs` is (candidates, photos): what it costs for each candidate to stand for each photo. It need not be symmetric.
Medoids are numbers of candidates, and a slot is a place in the list of medoids.
"""

from collections.abc import Sequence

import numpy as np

from imagebatch.vision.compiled import compiled

NO_MEDOID = 1e3  # the cost of a second nearest medoid while there is only one: far above any real cost
SMALLEST_GAIN = 1e-5  # rounding could otherwise swap two equal candidates for ever


def total_cost(costs: np.ndarray, medoids: Sequence[int]) -> float:
    """The sum of what each photo costs with its nearest medoid."""
    return float(costs[list(medoids)].min(0).sum())


def add_medoid(costs: np.ndarray, medoids: Sequence[int]) -> list[int]:
    """`medoids` and the candidate that lowers the cost most: one step of PAM's BUILD."""
    if not medoids:
        return [int(costs.sum(1).argmin())]
    costs_now = costs[list(medoids)].min(0)
    total_with_each = np.minimum(costs, costs_now).sum(1)
    total_with_each[list(medoids)] = np.inf
    return [*medoids, int(total_with_each.argmin())]


def improve(costs: np.ndarray, medoids: Sequence[int], fixed: int = 0) -> list[int]:
    """Swap until no single swap helps. The first `fixed` medoids stay."""
    return _swap(np.ascontiguousarray(costs, np.float32), np.array(medoids), fixed).tolist()


@compiled
def _swap(costs: np.ndarray, medoids: np.ndarray, fixed: int) -> np.ndarray:
    """Go round the candidates, making each swap that helps at once, until a whole round makes none."""
    nearest_slot, nearest_cost, second_cost = _two_nearest(costs, medoids)
    candidate, tried_since_swap = 0, 0
    while tried_since_swap < len(costs):
        changes = _changes_by_slot(costs[candidate], len(medoids), nearest_slot, nearest_cost, second_cost)
        best_slot, best_change = -1, -SMALLEST_GAIN
        for slot in range(fixed, len(medoids)):
            if changes[slot] < best_change:
                best_slot, best_change = slot, changes[slot]
        tried_since_swap += 1
        if best_slot >= 0:
            medoids[best_slot], tried_since_swap = candidate, 0
            nearest_slot, nearest_cost, second_cost = _two_nearest(costs, medoids)
        candidate = (candidate + 1) % len(costs)
    return medoids


@compiled
def _two_nearest(costs: np.ndarray, medoids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each photo: the slot of its nearest medoid, its cost with that one, and its cost with the next."""
    photos = costs.shape[1]
    nearest_slot = np.zeros(photos, np.int64)
    nearest_cost, second_cost = np.full(photos, NO_MEDOID), np.full(photos, NO_MEDOID)
    for slot in range(len(medoids)):
        for photo in range(photos):
            cost = costs[medoids[slot], photo]
            second_cost[photo] = min(second_cost[photo], max(cost, nearest_cost[photo]))
            if cost < nearest_cost[photo]:
                nearest_slot[photo], nearest_cost[photo] = slot, cost
    return nearest_slot, nearest_cost, second_cost


@compiled
def _changes_by_slot(
    offered: np.ndarray, slots: int, nearest_slot: np.ndarray, nearest_cost: np.ndarray, second_cost: np.ndarray
) -> np.ndarray:
    """(slots,): how the total cost changes if a candidate, with the (photos,) costs `offered`, takes each slot."""
    changes = np.zeros(slots)
    whichever_leaves = 0.0
    for photo in range(len(offered)):
        if offered[photo] < nearest_cost[photo]:
            whichever_leaves += offered[photo] - nearest_cost[photo]
        else:  # the photo moves only if its own medoid leaves
            changes[nearest_slot[photo]] += min(offered[photo], second_cost[photo]) - nearest_cost[photo]
    for slot in range(slots):
        changes[slot] += whichever_leaves
    return changes
