"""From one tag's shortlist to its clusters and picks."""

import zlib
from dataclasses import dataclass

import numpy as np

from iconic.picking import junk, senses, signatures
from iconic.picking.appearance import Appearances
from iconic.picking.bank import Bank
from iconic.picking.copies import copy_groups
from iconic.ranking.flaws import FLAWED

NO_CLUSTER = -1
# What counts against a photo as a pick, in units of the mean distance between the tag's photos.
POOR_FRAMING_COST = 0.25  # with no clear subject
WEAK_SUPPORT_COST = 0.3  # with no support in the junk vote
FLAW_COST = 0.5  # with a ruinous flaw
# By how much two copies may differ and be as good as each other.
SAME_AREA = 0.1  # in log area: margins are measured to a pixel or two in 192
SAME_BLOCKINESS, SAME_FLAW = 0.05, 0.3  # within what a resize or a crop does to each
# The search for medoids holds every pair of its photos, so a larger tag is searched by a sample. The smallest
# cluster that may have a pick still has 80 photos in it.
SAMPLE = 2000
SAMPLED_CANDIDATES = 500  # on top, for a tag in which few photos may be picks


@dataclass(frozen=True)
class Shortlist:
    """One entry a photo, in an order that does not depend on the listing."""

    descriptors: np.ndarray  # (photos, length) int8, from `appearance.describe`
    signatures: np.ndarray  # (photos, length) uint8, from `copies.signature`
    probability: np.ndarray  # that the photo has a clear subject
    pixels: np.ndarray  # its width times its height
    eligible: np.ndarray  # whether it may be a pick
    pinned: np.ndarray  # whether it must be one
    was_pick: np.ndarray  # in the last run
    flaw: np.ndarray | None = None  # `Flaws.score`, where it is known

    def __len__(self) -> int:
        return len(self.descriptors)

    @property
    def flaw_or_zero(self) -> np.ndarray:
        return np.zeros(len(self)) if self.flaw is None else self.flaw

    def take(self, photos: np.ndarray) -> "Shortlist":
        return Shortlist(**{name: values[photos] for name, values in vars(self).items() if values is not None})


@dataclass(frozen=True)
class Clusters:
    """Photos are places in the shortlist, and each array has one entry a photo."""

    picks: list[int]  # by falling cluster size; pick n stands for cluster n
    cluster: np.ndarray  # NO_CLUSTER for junk
    original: np.ndarray  # the photo that each is a copy of, or itself
    support: np.ndarray  # share of the junk vote
    similarity: np.ndarray  # to the cluster's pick


def choose_picks(photos: Shortlist, bank: Bank, max_picks: int = 10, neighbours: int = 20) -> Clusters:
    """Count copies once, vote out the junk, and cluster the rest around its picks."""
    original = _originals(photos)
    distinct, place_of_original = np.unique(original, return_inverse=True)
    found = _cluster_distinct(photos.take(distinct), bank, max_picks, neighbours)
    return Clusters(
        picks=distinct[found.picks].tolist(),
        cluster=found.cluster[place_of_original],
        original=original,
        support=found.support[place_of_original],
        similarity=found.similarity[place_of_original],
    )


def _originals(photos: Shortlist) -> np.ndarray:
    """For each photo, the one of its copies to show."""
    group = copy_groups(photos.signatures)
    original = np.arange(len(photos))
    for label in np.flatnonzero(np.bincount(group) > 1):
        members = np.flatnonzero(group == label)
        original[members] = members[_cleanest(photos.take(members))]
    return np.where(photos.pinned, np.arange(len(photos)), original)  # two pinned copies are both shown


def _cleanest(copies: Shortlist) -> int:
    """Each merit in turn leaves those that are as good as the best, or nearly so where it is a measurement."""
    seen = signatures.unpack(copies.signatures)
    content_share = seen["content_share"].clip(1) / signatures.THOUSAND
    merits_and_slacks = (
        (copies.pinned, 0),
        (copies.eligible, 0),
        (~signatures.is_greyscale(seen["colour"]), 0),
        (-copies.flaw_or_zero, SAME_FLAW),
        (copies.was_pick, 0),
        (np.log(copies.pixels * content_share), SAME_AREA),  # neither shrunk nor cropped; a border adds nothing
        (np.log(content_share), SAME_AREA),  # no border
        (seen["blockiness"] / -signatures.THOUSAND, SAME_BLOCKINESS),
        (copies.pixels, 0),
        (copies.probability, 0),
    )
    left = np.arange(len(copies))
    for merit, slack in merits_and_slacks:
        values = merit[left].astype(float)
        left = left[values >= values.max() - slack]
    return int(left[0])


def _cluster_distinct(photos: Shortlist, bank: Bank, max_picks: int, neighbours: int) -> Clusters:
    """As `choose_picks`, for photos of which none is a copy."""
    looks = Appearances.of(photos.descriptors, bank.cues)
    support = _vote(looks, bank, neighbours)
    kept = _not_junk(photos, support)
    looks = looks[kept]
    medoids = _medoids(photos.take(kept), looks, support[kept], max_picks)

    to_medoids = looks[medoids].mutual_similarity(looks)
    nearest = senses.nearest_pick(to_medoids, medoids)
    largest_first = _best_first(np.bincount(nearest))
    cluster_of_medoid = np.argsort(largest_first)

    cluster, similarity = np.full(len(photos), NO_CLUSTER), np.full(len(photos), np.nan)
    cluster[kept] = cluster_of_medoid[nearest]
    similarity[kept] = to_medoids[nearest, np.arange(len(kept))]
    picks = kept[medoids[largest_first]].tolist() if photos.eligible[kept].any() else []
    return Clusters(picks, cluster, np.arange(len(photos)), support, similarity)


def _vote(looks: Appearances, bank: Bank, neighbours: int) -> np.ndarray:
    def similarities(rows: slice) -> np.ndarray:
        return np.hstack([looks[rows].similarity(looks), looks[rows].similarity(bank.appearances)])

    return junk.support(similarities, len(looks), len(bank.descriptors), neighbours, junk.RULES[bank.cue_set])


def _not_junk(photos: Shortlist, support: np.ndarray) -> np.ndarray:
    kept = np.flatnonzero((support >= junk.MAJORITY) | photos.pinned)
    if len(kept):
        return kept
    # A tag with nothing in common still has a best photo.
    return _best_first(photos.eligible, photos.flaw_or_zero < FLAWED, support, photos.probability)[:1]


def _medoids(photos: Shortlist, looks: Appearances, support: np.ndarray, most: int) -> np.ndarray:
    may_be_pick = _preferring(np.ones(len(photos), bool), photos.eligible)  # with none, there are still clusters
    may_be_pick = _preferring(may_be_pick, photos.flaw_or_zero < FLAWED) | (may_be_pick & photos.pinned)
    handicap = (
        POOR_FRAMING_COST * (1 - photos.probability)
        + WEAK_SUPPORT_COST * (1 - support)
        + FLAW_COST * photos.flaw_or_zero
    )
    sample = _sample(photos, may_be_pick)
    similarity = looks[sample].similarity(looks[sample])
    chosen = senses.choose_medoids(
        (similarity + similarity.T) / 2,
        handicap[sample],
        may_be_pick=may_be_pick[sample],
        pinned=photos.pinned[sample],
        was_pick=photos.was_pick[sample],
        most=most,
    )
    return sample[chosen]


def _preferring(allowed: np.ndarray, preferred: np.ndarray) -> np.ndarray:
    both = allowed & preferred
    return both if both.any() else allowed


def _sample(photos: Shortlist, may_be_pick: np.ndarray) -> np.ndarray:
    """The photos among which to search for medoids: all of them, unless the tag is large."""
    if len(photos) <= SAMPLE:
        return np.arange(len(photos))
    # Shuffled by content, so that the sample barely changes when a few photos come or go.
    shuffled = np.argsort([zlib.crc32(descriptor.tobytes()) for descriptor in photos.descriptors], kind="stable")
    candidates = shuffled[may_be_pick[shuffled]]
    needed = np.flatnonzero(photos.pinned | photos.was_pick)
    return np.unique(np.concatenate([shuffled[:SAMPLE], candidates[:SAMPLED_CANDIDATES], needed]))


def _best_first(*merits: np.ndarray) -> np.ndarray:
    """The order by falling merit. A later merit only breaks ties, and what is still tied keeps its order."""
    return np.lexsort([-merit.astype(float) for merit in reversed(merits)])
