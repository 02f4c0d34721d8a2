"""From one tag's shortlist to its clusters and picks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from iconic.picking import appearance, junk, medoids
from iconic.picking.bank import Bank
from iconic.picking.copies import copy_groups

NO_CLUSTER = -1
# Costs are in units of the mean distance between the tag's photos.
POOR_FRAMING_COST = 0.25
WEAK_SUPPORT_COST = 0.3
WORTH_A_PICK = 0.012  # the fall in mean cost that one more pick must bring
LUCK = 0.5  # and in total cost, on top: in a small tag, any split gains this much by chance
SMALLEST_CLUSTER, SMALLEST_SHARE = 3, 0.04
CLOSEST_PICKS = 0.55
WORTH_A_CHANGE = 0.02  # last run's picks stay unless new ones are better by this much


@dataclass(frozen=True)
class Shortlist:
    """One entry a photo, in an order that does not depend on the listing."""

    descriptors: np.ndarray  # from `appearance.describe`
    signatures: np.ndarray  # from `copies.signature`
    probability: np.ndarray
    pixels: np.ndarray
    eligible: np.ndarray
    pinned: np.ndarray
    was_pick: np.ndarray


@dataclass(frozen=True)
class Clusters:
    picks: list[int]  # by falling cluster size; pick n stands for cluster n
    cluster: np.ndarray  # NO_CLUSTER for junk
    original: np.ndarray  # the photo that each is a copy of, or itself
    support: np.ndarray  # share of the junk vote
    similarity: np.ndarray  # to the cluster's pick


def choose_picks(photos: Shortlist, bank: Bank, max_picks: int = 10, neighbours: int = 20) -> Clusters:
    original = _originals(photos)
    distinct, place = np.unique(original, return_inverse=True)
    descriptors = photos.descriptors[distinct]
    within = appearance.similarity(descriptors, descriptors, bank.cues)
    outside = appearance.similarity(descriptors, bank.descriptors, bank.cues)
    support = junk.in_tag_share(within, outside, neighbours, junk.RULES[bank.cue_set])
    pinned, probability = photos.pinned[distinct], photos.probability[distinct]
    eligible = photos.eligible[distinct]
    keep = (support >= 0.5) | pinned
    if not keep.any():  # a tag with nothing in common still has a best photo
        keep[np.lexsort((probability, support, eligible))[-1]] = True

    kept = np.flatnonzero(keep)
    likeness = (within + within.T)[np.ix_(kept, kept)] / 2
    distances = likeness.diagonal().mean() - likeness
    distances /= distances.sum() / max(len(kept) * (len(kept) - 1), 1) + 1e-9
    handicap = POOR_FRAMING_COST * (1 - probability[kept]) + WEAK_SUPPORT_COST * (1 - support[kept])
    chosen = _medoids(distances, handicap, eligible[kept], pinned[kept], photos.was_pick[distinct][kept], max_picks)

    cluster, similarity = np.full(len(distinct), NO_CLUSTER), np.full(len(distinct), np.nan)
    members = _assign(distances, chosen)
    order = np.argsort(-np.bincount(members), kind="stable")
    cluster[kept], similarity[kept] = np.argsort(order)[members], likeness[np.array(chosen)[members], range(len(kept))]
    picks = distinct[kept[chosen]][order].tolist() if eligible[kept].any() else []
    return Clusters(picks, cluster[place], original, support[place], similarity[place])


def _originals(photos: Shortlist) -> np.ndarray:
    """Of each set of copies, the one to show: pinned, else eligible, else last run's pick, else the largest."""
    groups = copy_groups(photos.signatures)
    best_first = np.lexsort((-photos.probability, -photos.pixels, ~photos.was_pick, ~photos.eligible, ~photos.pinned))
    original = best_first[np.unique(groups[best_first], return_index=True)[1]][groups]
    return np.where(photos.pinned, np.arange(len(groups)), original)


def _medoids(
    distances: np.ndarray,
    handicap: np.ndarray,
    eligible: np.ndarray,
    pinned: np.ndarray,
    was_pick: np.ndarray,
    most: int,
) -> list[int]:
    """As many medoids as pay for themselves, differ from each other and stand for enough photos."""
    candidates = np.flatnonzero(eligible if eligible.any() else ~eligible)
    # Left at zero, a photo's distance to itself would make every photo of a small tag worth a pick.
    spread = distances + np.diag(np.partition(distances, min(1, len(distances) - 1), axis=1)[:, :2].max(1))
    costs = (spread + handicap[:, None])[candidates].astype(np.float32)
    pins = np.flatnonzero(pinned[candidates]).tolist()
    most = max(min(most, len(candidates)), len(pins))

    def price(chosen: Sequence[int]) -> float:
        return (medoids.total_cost(costs, chosen) + LUCK * len(chosen)) / len(distances) + WORTH_A_PICK * len(chosen)

    def is_sound(chosen: Sequence[int]) -> bool:
        photos = candidates[list(chosen)]
        sizes = np.bincount(_assign(distances, photos.tolist()))[len(pins) :]
        apart = (distances[np.ix_(photos, photos)] + np.eye(len(photos)))[len(pins) :]
        return sizes.min() >= max(SMALLEST_CLUSTER, SMALLEST_SHARE * len(distances)) and apart.min() >= CLOSEST_PICKS

    def best_from(start: list[int], fixed: int) -> list[int]:
        tried = [start or medoids.add_medoid(costs, [])]
        while len(tried[-1]) < most:
            tried.append(medoids.improve(costs, medoids.add_medoid(costs, tried[-1]), fixed))
        return min([tried[0], *filter(is_sound, tried[1:])], key=price)

    fresh = best_from(pins, len(pins))
    old = (pins + np.flatnonzero((was_pick & ~pinned)[candidates]).tolist())[:most]
    if len(old) > len(pins):
        grown = best_from(old, len(old))
        fresh = next((kept for kept in (old, grown) if price(kept) <= price(fresh) + WORTH_A_CHANGE), fresh)
    return candidates[fresh].tolist()


def _assign(distances: np.ndarray, chosen: list[int]) -> np.ndarray:
    members = distances[chosen].argmin(0)
    members[chosen] = range(len(chosen))
    return members
