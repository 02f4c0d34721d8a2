"""From one tag's shortlist to its clusters and picks.

A medoid is the photo that best stands for a cluster. The medoids become the picks.
"""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iconic.meaning.inquiry import Inquiry, Oracle
from iconic.picking import junk, senses
from iconic.picking.appearance import Appearances
from iconic.picking.bank import Bank
from iconic.picking.originals import originals
from iconic.picking.shortlist import Shortlist
from iconic.picking.vote import vote
from iconic.ranking.flaws import FLAWED

NO_CLUSTER = -1
# What counts against a photo as a pick, in units of the mean distance between the tag's photos.
POOR_FRAMING_COST = 0.25  # with no clear subject
WEAK_SUPPORT_COST = 0.3  # with no support in the junk vote
FLAW_COST = 0.5  # with a ruinous flaw
LEAST_BOOST_COST = 0.08  # with the tag's lowest boost: enough for close calls alone
MOST_PASSES = 16  # of the image-text model, for a tag; a gallery gets one more for each pick
# The search for medoids holds every pair of its photos, so a larger tag is searched by a sample. The smallest
# cluster that may have a pick still has 80 photos in it.
SAMPLE = 2000
SAMPLED_CANDIDATES = 500  # on top, for a tag in which few photos may be picks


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
    """How many picks a tag may have."""

    most: int
    fills: bool  # whether a tag gets that many even where fewer would show all that it has
    per_owner: int  # 0 is no limit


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
    """Count copies once, vote out the junk, check the meaning, and cluster the rest around its picks.

    A tag gets a pick for each sense, up to `max_picks`, unless `picks` asks for a gallery of that many.
    Without an `oracle`, the meaning is not checked.
    """
    original = originals(photos)
    distinct, place_of_original = np.unique(original, return_inverse=True)
    quota = _Quota(most=picks or max_picks, fills=bool(picks), per_owner=picks_per_owner)
    found = _cluster_distinct(photos.take(distinct), bank, quota, neighbours, oracle.of(distinct) if oracle else None)
    # Each copy shares the verdict of its original.
    return Clusters(
        picks=distinct[found.picks].tolist(),
        cluster=found.cluster[place_of_original],
        original=original,
        support=found.support[place_of_original],
        similarity=found.similarity[place_of_original],
        relevance=None if found.relevance is None else found.relevance[place_of_original],
    )


def _cluster_distinct(photos: Shortlist, bank: Bank, quota: _Quota, neighbours: int, oracle: Oracle | None) -> Clusters:
    """As `choose_picks`, for photos of which none is a copy."""
    looks = Appearances.of(photos.descriptors, bank.cues)
    support = vote(looks, bank, neighbours, photos.owner)
    choice = _Choice(photos, looks, support, quota)
    inquiry = Inquiry(looks, support, oracle) if oracle and len(photos) > 1 else None
    if inquiry and inquiry.survey():
        kept, medoids = choice.checked_by(inquiry)
        relevance = inquiry.relevance()
        is_main_sense = np.array([inquiry.is_main_sense(pick) for pick in medoids])
    else:
        kept = choice.kept(support >= junk.MAJORITY)
        medoids = choice.medoids(kept, preferred=np.ones(len(photos), bool))
        relevance = None
        is_main_sense = np.ones(len(medoids), bool)

    # Each kept photo joins its nearest medoid, and the clusters are numbered with the cover's first.
    to_medoids = looks[medoids].mutual_similarity(looks[kept])  # (medoids, kept)
    nearest = senses.nearest_pick(to_medoids, np.searchsorted(kept, medoids))
    cluster_sizes = np.bincount(nearest)
    cover_first = _best_first(is_main_sense, cluster_sizes)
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
        """The photos to cluster: those accepted, and the pins."""
        photos = self.photos
        if len(kept := np.flatnonzero(is_accepted | photos.pinned)):
            return kept
        # A tag with nothing in common still has a best photo.
        return _best_first(photos.eligible, photos.flaw_or_zero < FLAWED, self.support, photos.probability)[:1]

    def checked_by(self, inquiry: Inquiry) -> tuple[np.ndarray, np.ndarray]:
        """The photos kept and their medoids, once the image-text model has seen those medoids.

        Its answers may reject a medoid, or change which photos are kept, so the choice is made again after each round.
        """
        budget = MOST_PASSES + (self.quota.most if self.quota.fills else 0)
        preferred = np.ones(len(self.photos), bool)
        while True:
            kept = self.kept(inquiry.accepted())
            medoids = self.medoids(kept, preferred)
            unasked = medoids[~inquiry.is_asked[medoids]]
            is_last_round = not preferred.all()
            if not len(unasked) or is_last_round:
                return kept, medoids
            inquiry.ask(unasked[: budget - inquiry.passes])
            if inquiry.passes >= budget:  # one last round, among the photos that the model has seen
                preferred = inquiry.is_asked

    def medoids(self, kept: np.ndarray, preferred: np.ndarray) -> np.ndarray:
        """The medoids of the `kept` photos, taken from those marked in (photos,) `preferred` if any will do."""
        kept_photos = self.photos.take(kept)
        may_be_pick = _may_be_pick(kept_photos, preferred[kept])
        handicap = _handicaps(kept_photos, self.support[kept])

        sample = _sample(kept_photos, may_be_pick)
        looks = self.looks[kept[sample]]
        similarity = looks.similarity(looks)
        similarity = (similarity + similarity.T) / 2
        chosen = _medoids_within(
            self.quota, kept_photos.take(sample), similarity, handicap[sample], may_be_pick[sample]
        )
        return kept[sample[chosen]]


def _medoids_within(
    quota: _Quota, photos: Shortlist, similarity: np.ndarray, handicap: np.ndarray, may_be_pick: np.ndarray
) -> np.ndarray:
    """Places in `photos`. Where an owner has too many, the rest of theirs are barred and the search is made again."""
    while True:
        chosen = senses.choose_medoids(
            similarity,
            handicap,
            may_be_pick=may_be_pick,
            pinned=photos.pinned,
            was_pick=photos.was_pick,
            most=quota.most,
            fills=quota.fills,
        )
        barred = _past_owners_cap(photos, chosen, quota.per_owner)
        if not barred[chosen].any():
            return chosen
        may_be_pick = may_be_pick & ~barred


def _may_be_pick(photos: Shortlist, preferred: np.ndarray) -> np.ndarray:
    """(photos,): those that are eligible, unflawed and preferred. A wish that would leave none is dropped."""
    allowed = _preferring(np.ones(len(photos), bool), photos.eligible)  # with none, there are still clusters
    for wish in (photos.flaw_or_zero < FLAWED, preferred):
        allowed = _preferring(allowed, wish) | (allowed & photos.pinned)
    return allowed


def _handicaps(photos: Shortlist, support: np.ndarray) -> np.ndarray:
    """(photos,): what counts against each as a pick."""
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
    """(photos,): whether each is barred.

    An owner with more than `cap` of the `chosen` keeps the first `cap` of them, and any pins. Their others are barred.
    """
    barred = np.zeros(len(photos), bool)
    if photos.owner is not None and cap:
        for owner in np.flatnonzero(np.bincount(photos.owner[chosen]) > cap):
            is_theirs = photos.owner == owner
            barred |= is_theirs & ~photos.pinned
            their_chosen = chosen[is_theirs[chosen]]
            barred[their_chosen[:cap]] = False
    return barred


def _preferring(allowed: np.ndarray, preferred: np.ndarray) -> np.ndarray:
    """`allowed`, narrowed to the `preferred` unless that would leave none."""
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
