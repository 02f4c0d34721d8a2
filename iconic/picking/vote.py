"""The junk vote on a tag's descriptors, for its shortlist and for the photos past it."""

import numpy as np

from iconic.picking import junk
from iconic.picking.appearance import Appearances
from iconic.picking.bank import Bank

UNLIKE = -1.0  # the lowest similarity that there is


def vote(
    looks: Appearances, bank: Bank, neighbours: int, owner: np.ndarray | None = None, onlookers: int = 0
) -> np.ndarray:
    """Each photo's support. The last `onlookers` have no vote, and a photo has none on others of its `owner`."""
    count = len(looks) - onlookers
    voters = looks[:count]
    if owner is not None and len(np.unique(owner[:count])) < junk.FEWEST_VOTERS:
        owner = None  # as in a seller's own listing, which would otherwise be all junk

    def similarities(rows: slice) -> np.ndarray:
        to_voters = looks[rows].similarity(voters)
        if owner is not None:
            to_voters[owner[rows, None] == owner[:count]] = UNLIKE
        return np.hstack([to_voters, looks[rows].similarity(bank.appearances)])

    return junk.support(similarities, count, len(bank.descriptors), neighbours, junk.RULES[bank.cue_set], onlookers)
