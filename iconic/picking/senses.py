"""How many picks a tag gets, and which: one for each sense or look that enough of its photos share.

A sense is one of the things that a tag shows, such as the animal or the car for "jaguar". Each photo costs its
distance from the nearest pick, and each pick has a price, so picks are added only while they pay for themselves.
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
CLOSEST_IN_A_GALLERY = 0.3  # which may show one thing twice, but not in two frames of one burst
WORTH_A_CHANGE = 0.02  # last run's picks stay unless new ones are better by this much


def choose_medoids(
    similarity: np.ndarray,
    handicap: np.ndarray,
    *,
    may_be_pick: np.ndarray,
    pinned: np.ndarray,
    was_pick: np.ndarray,
    most: int,
    fills: bool = False,
) -> np.ndarray:
    """Every pin, then the photos that best stand for the rest: as many as pay for themselves, up to `most` in all.

    With `fills`, further distinct photos make up the number. The search takes no notice of pins, so a pin displaces
    another pick only where `most` leaves no room.

    `similarity` is (photos, photos) and symmetric. The other arrays are (photos,). A photo's `handicap` is added
    to the cost of every photo that it stands for. At least one photo must be marked in `may_be_pick`.
    """
    candidates = np.flatnonzero(may_be_pick)
    search = _Search(_distances(similarity), handicap, candidates, min(most, len(candidates)), fills)
    pins = np.flatnonzero(pinned[candidates]).tolist()  # places in `candidates`, as are the lists below
    last_picks = np.flatnonzero(was_pick[candidates]).tolist()
    # A pinned pick may have been chosen on its merits, or only for its pin, so both readings are tried.
    last_unpinned = [pick for pick in last_picks if pick not in pins]
    on_merit = search.steadily_best([last_picks, last_unpinned])
    unpinned = [pick for pick in on_merit if pick not in pins]
    return candidates[pins + unpinned[: max(most - len(pins), 0)]]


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
    """Tries ever more medoids. A choice is a list of places in `candidates`."""

    def __init__(
        self, distances: np.ndarray, handicap: np.ndarray, candidates: np.ndarray, most: int, fills: bool
    ) -> None:
        self.distances = distances
        self.candidates = candidates
        self.handicap = handicap[candidates]
        self.costs = _costs(distances, handicap, candidates)
        self.photo_count = len(distances)
        self.most = most
        self.fills = fills

    def steadily_best(self, earlier_choices: Sequence[list[int]]) -> list[int]:
        """An earlier choice, as it is or added to, unless a fresh one is clearly better."""
        fresh = self._completed(self._best_that_keeps([]))
        good_enough = self.price(fresh) + WORTH_A_CHANGE
        distinct_choices = dict.fromkeys(tuple(choice[: self.most]) for choice in earlier_choices if choice)
        for earlier in map(list, distinct_choices):
            added_to = self._best_that_keeps(earlier)
            for steady in map(self._completed, (earlier, added_to)):
                if self.price(steady) <= good_enough:
                    return steady
        return fresh

    def _best_that_keeps(self, kept: list[int]) -> list[int]:
        """The cheapest sound choice that starts with `kept`."""
        best = choice = kept or medoids.add_medoid(self.costs, [])
        largest_sound_choice = min(self.most, self.photo_count // SMALLEST_CLUSTER)
        while len(choice) < largest_sound_choice:
            choice = medoids.improve(self.costs, medoids.add_medoid(self.costs, choice), fixed=len(kept))
            if self._is_sound(choice) and self.price(choice) < self.price(best):
                best = choice
        return best

    def _completed(self, choice: list[int]) -> list[int]:
        """`choice` and, for a gallery, the candidates that add most to it, until it is full or none is distinct."""
        while self.fills and len(choice) < self.most:
            to_nearest_pick = self.distances[np.ix_(self.candidates, self.candidates[choice])].min(1)
            distinct = np.setdiff1d(np.flatnonzero(to_nearest_pick >= CLOSEST_IN_A_GALLERY), choice)
            if not len(distinct):
                break
            total_with_each = np.minimum(self.costs[distinct], self.costs[choice].min(0)).sum(1)
            # Once every look has a pick, the totals are equal and the handicap decides.
            choice = [*choice, int(distinct[(total_with_each + self.handicap[distinct]).argmin()])]
        return choice

    def price(self, choice: Sequence[int]) -> float:
        """The mean cost of a photo, and a charge for each pick."""
        total = medoids.total_cost(self.costs, choice) + LUCK * len(choice)
        return total / self.photo_count + WORTH_A_PICK * len(choice)

    def _is_sound(self, choice: list[int]) -> bool:
        """Whether each pick stands for enough photos, and differs from every other pick."""
        picks = self.candidates[choice]
        cluster_sizes = np.bincount(nearest_pick(-self.distances[picks], picks))
        if cluster_sizes.min() < max(SMALLEST_CLUSTER, SMALLEST_SHARE * self.photo_count):
            return False
        between_picks = self.distances[np.ix_(picks, picks)]
        np.fill_diagonal(between_picks, np.inf)
        return between_picks.min() >= CLOSEST_PICKS
