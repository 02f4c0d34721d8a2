"""How many picks a tag gets, and which: one for each sense or look that enough of its photos share.

Distances and costs are in units of the mean distance between the tag's photos.
"""

from collections.abc import Sequence

import numpy as np

from iconic.picking import medoids

# Tuned on tags mixed from training photos: `make bench-picks`.
WORTH_A_PICK = 0.012  # the fall in mean cost that one more pick must bring
LUCK = 0.5  # and in total cost, on top: in a small tag, any split gains this much by chance
SMALLEST_CLUSTER = 3  # two photos may look alike by chance
SMALLEST_SHARE = 0.04  # of the tag: a smaller cluster is more often junk than a sense
CLOSEST_PICKS = 0.55  # nearer picks show the same thing twice
WORTH_A_CHANGE = 0.02  # last run's picks stay unless new ones are better by this much


def choose_medoids(
    similarity: np.ndarray,
    handicap: np.ndarray,
    *,
    may_be_pick: np.ndarray,
    pinned: np.ndarray,
    was_pick: np.ndarray,
    most: int,
) -> np.ndarray:
    """The photos that best stand for the rest: as many as pay for themselves, up to `most`, and every pin.

    `similarity` is (photos, photos) and symmetric. The other arrays are (photos,). A photo's `handicap` is added
    to the cost of every photo that it stands for. At least one photo must be marked in `may_be_pick`.
    """
    candidates = np.flatnonzero(may_be_pick)
    pins = np.flatnonzero(pinned[candidates]).tolist()
    most = max(min(most, len(candidates)), len(pins))
    search = _Search(_distances(similarity), handicap, candidates, len(pins), most)
    fresh = search.best_that_keeps(pins)

    unpinned_picks = np.flatnonzero((was_pick & ~pinned)[candidates]).tolist()
    last_run = (pins + unpinned_picks)[:most]
    if len(last_run) > len(pins):
        good_enough = search.price(fresh) + WORTH_A_CHANGE
        for steady in (last_run, search.best_that_keeps(last_run)):
            if search.price(steady) <= good_enough:
                return candidates[steady]
    return candidates[fresh]


def nearest_pick(similarity: np.ndarray, picks: np.ndarray) -> np.ndarray:
    """(photos,) places in `picks`, from (picks, photos) similarities. A pick always stands for itself."""
    nearest = similarity.argmax(0)
    nearest[picks] = np.arange(len(picks))
    return nearest


def _distances(similarity: np.ndarray) -> np.ndarray:
    """(photos, photos), scaled so that the mean between different photos is one."""
    distances = similarity.diagonal().mean() - similarity
    pairs = max(len(distances) * (len(distances) - 1), 1)
    distances /= distances.sum() / pairs + 1e-9
    return distances


def _costs(distances: np.ndarray, handicap: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """(candidates, photos), as `medoids` reads them."""
    costs = distances[candidates]
    if len(distances) > 1:
        # Left at zero, a photo's distance to itself would make every photo of a small tag worth a pick.
        to_nearest_other = np.partition(costs, 1, axis=1)[:, 1]
        costs[np.arange(len(candidates)), candidates] += to_nearest_other
    costs += handicap[candidates, None]
    return costs


class _Search:
    """Tries ever more medoids. A choice is a list of places in `candidates`, with the pins first."""

    def __init__(
        self, distances: np.ndarray, handicap: np.ndarray, candidates: np.ndarray, pin_count: int, most: int
    ) -> None:
        self.distances = distances
        self.candidates = candidates
        self.pin_count = pin_count
        self.costs = _costs(distances, handicap, candidates)
        self.photo_count = len(distances)
        self.most = min(most, pin_count + self.photo_count // SMALLEST_CLUSTER)  # no larger choice is sound

    def best_that_keeps(self, kept: list[int]) -> list[int]:
        """The cheapest sound choice that starts with `kept`."""
        best = choice = kept or medoids.add_medoid(self.costs, [])
        while len(choice) < self.most:
            choice = medoids.improve(self.costs, medoids.add_medoid(self.costs, choice), fixed=len(kept))
            if self._is_sound(choice) and self.price(choice) < self.price(best):
                best = choice
        return best

    def price(self, choice: Sequence[int]) -> float:
        """The mean cost of a photo, and a charge for each pick."""
        total = medoids.total_cost(self.costs, choice) + LUCK * len(choice)
        return total / self.photo_count + WORTH_A_PICK * len(choice)

    def _is_sound(self, choice: list[int]) -> bool:
        """Whether each pick but the pins stands for enough photos, and differs from every other pick."""
        picks = self.candidates[choice]
        cluster_sizes = np.bincount(nearest_pick(-self.distances[picks], picks))
        if cluster_sizes[self.pin_count :].min() < max(SMALLEST_CLUSTER, SMALLEST_SHARE * self.photo_count):
            return False
        between_picks = self.distances[np.ix_(picks, picks)]
        np.fill_diagonal(between_picks, np.inf)
        return between_picks[self.pin_count :].min() >= CLOSEST_PICKS
