"""From one tag's shortlist to its clusters and picks."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iconic.meaning.inquiry import Inquiry, Oracle
from iconic.picking import junk, senses, signatures
from iconic.picking.appearance import Appearances
from iconic.picking.bank import Bank
from iconic.picking.copies import copy_groups
from iconic.picking.vote import vote
from iconic.ranking.flaws import FLAWED

NO_CLUSTER = -1
# What counts against a photo as a pick, in units of the mean distance between the tag's photos.
POOR_FRAMING_COST = 0.25  # with no clear subject
WEAK_SUPPORT_COST = 0.3  # with no support in the junk vote
FLAW_COST = 0.5  # with a ruinous flaw
LEAST_BOOST_COST = 0.08  # with the tag's lowest boost: enough for close calls alone
MOST_PASSES = 16  # of the image-text model, for a tag; a gallery gets one more for each pick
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
    owner: np.ndarray | None = None  # a number for each owner
    boost: np.ndarray | None = None  # higher is better, on any scale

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

    picks: list[int]  # by falling cluster size, the word's main sense first; pick n stands for cluster n
    cluster: np.ndarray  # NO_CLUSTER for junk
    original: np.ndarray  # the photo that each is a copy of, or itself
    support: np.ndarray  # share of the junk vote
    similarity: np.ndarray  # to the cluster's pick
    relevance: np.ndarray | None = None  # to the tag's meaning, where that was checked


class _Quota(NamedTuple):
    most: int
    fills: bool  # whether a tag gets that many even where fewer would show all that it has
    per_owner: int


def choose_picks(
    photos: Shortlist,
    bank: Bank,
    max_picks: int = 10,
    neighbours: int = 20,
    *,
    picks: int = 0,
    picks_per_owner: int = 0,
    oracle: Oracle | None = None,
) -> Clusters:
    """Count copies once, vote out the junk, check the meaning, and cluster the rest around its picks."""
    original = _originals(photos)
    distinct, place_of_original = np.unique(original, return_inverse=True)
    quota = _Quota(picks or max_picks, bool(picks), picks_per_owner)
    found = _cluster_distinct(photos.take(distinct), bank, quota, neighbours, oracle.of(distinct) if oracle else None)
    return Clusters(
        picks=distinct[found.picks].tolist(),
        cluster=found.cluster[place_of_original],
        original=original,
        support=found.support[place_of_original],
        similarity=found.similarity[place_of_original],
        relevance=None if found.relevance is None else found.relevance[place_of_original],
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


def _cluster_distinct(photos: Shortlist, bank: Bank, quota: _Quota, neighbours: int, oracle: Oracle | None) -> Clusters:
    """As `choose_picks`, for photos of which none is a copy."""
    looks = Appearances.of(photos.descriptors, bank.cues)
    support = vote(looks, bank, neighbours, photos.owner)
    choice = _Choice(photos, looks, support, quota)
    inquiry = Inquiry(looks, support, oracle) if oracle and len(photos) > 1 else None
    if inquiry and inquiry.survey():
        kept, medoids = choice.checked_by(inquiry)
        relevance, is_main_sense = inquiry.relevance(), np.array([inquiry.is_main_sense(pick) for pick in medoids])
    else:
        kept = choice.kept(support >= junk.MAJORITY)
        medoids, relevance = choice.medoids(kept, np.ones(len(photos), bool)), None
        is_main_sense = np.ones(len(medoids), bool)

    to_medoids = looks[medoids].mutual_similarity(looks[kept])
    nearest = senses.nearest_pick(to_medoids, np.searchsorted(kept, medoids))
    cover_first = _best_first(is_main_sense, np.bincount(nearest))
    cluster_of_medoid = np.argsort(cover_first)

    cluster, similarity = np.full(len(photos), NO_CLUSTER), np.full(len(photos), np.nan)
    cluster[kept] = cluster_of_medoid[nearest]
    similarity[kept] = to_medoids[nearest, np.arange(len(kept))]
    picks = medoids[cover_first].tolist() if photos.eligible[kept].any() else []
    return Clusters(picks, cluster, np.arange(len(photos)), support, similarity, relevance)


@dataclass(frozen=True)
class _Choice:
    """The steps from distinct photos to medoids. Both `kept` and the medoids are places among all the photos."""

    photos: Shortlist
    looks: Appearances
    support: np.ndarray
    quota: _Quota

    def kept(self, is_accepted: np.ndarray) -> np.ndarray:
        photos = self.photos
        if len(kept := np.flatnonzero(is_accepted | photos.pinned)):
            return kept
        # A tag with nothing in common still has a best photo.
        return _best_first(photos.eligible, photos.flaw_or_zero < FLAWED, self.support, photos.probability)[:1]

    def checked_by(self, inquiry: Inquiry) -> tuple[np.ndarray, np.ndarray]:
        """The photos kept and their medoids, each of which the model has seen. One that fails it is replaced."""
        budget = MOST_PASSES + self.quota.fills * self.quota.most
        preferred = np.ones(len(self.photos), bool)
        while True:
            kept = self.kept(inquiry.accepted())
            medoids = self.medoids(kept, preferred)
            unasked = medoids[~inquiry.is_asked[medoids]]
            if not len(unasked) or not preferred.all():
                return kept, medoids
            inquiry.ask(unasked[: budget - inquiry.passes])
            if inquiry.passes >= budget:
                preferred = inquiry.is_asked

    def medoids(self, kept: np.ndarray, preferred: np.ndarray) -> np.ndarray:
        """Where an owner has too many, the rest of their photos are barred and the search is made again."""
        photos = self.photos.take(kept)
        may_be_pick = _preferring(np.ones(len(photos), bool), photos.eligible)  # with none, there are still clusters
        for wish in (photos.flaw_or_zero < FLAWED, preferred[kept]):
            may_be_pick = _preferring(may_be_pick, wish) | (may_be_pick & photos.pinned)
        sample = _sample(photos, may_be_pick)
        handicap = _handicaps(photos, self.support[kept])[sample]
        photos, may_be_pick, looks = photos.take(sample), may_be_pick[sample], self.looks[kept[sample]]
        similarity = looks.similarity(looks)
        similarity = (similarity + similarity.T) / 2
        while True:
            chosen = senses.choose_medoids(
                similarity,
                handicap,
                may_be_pick=may_be_pick,
                pinned=photos.pinned,
                was_pick=photos.was_pick,
                most=self.quota.most,
                fills=self.quota.fills,
            )
            barred = _past_owners_cap(photos, chosen, self.quota.per_owner)
            if not barred[chosen].any():
                return kept[sample[chosen]]
            may_be_pick = may_be_pick & ~barred


def _handicaps(photos: Shortlist, support: np.ndarray) -> np.ndarray:
    handicap = (
        POOR_FRAMING_COST * (1 - photos.probability)
        + WEAK_SUPPORT_COST * (1 - support)
        + FLAW_COST * photos.flaw_or_zero
    )
    if photos.boost is None:
        return handicap
    # By its place in the tag, so that neither the scale nor one viral photo matters.
    share_boosted_less = np.searchsorted(np.sort(photos.boost), photos.boost) / len(photos)
    return handicap + LEAST_BOOST_COST * (1 - share_boosted_less)


def _past_owners_cap(photos: Shortlist, chosen: np.ndarray, cap: int) -> np.ndarray:
    """(photos,): of each owner with more than `cap` of `chosen`, all but the first of those and the pins."""
    barred = np.zeros(len(photos), bool)
    if photos.owner is not None and cap:
        for owner in np.flatnonzero(np.bincount(photos.owner[chosen]) > cap):
            is_theirs = photos.owner == owner
            barred |= is_theirs & ~photos.pinned
            barred[chosen[is_theirs[chosen]][:cap]] = False
    return barred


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
