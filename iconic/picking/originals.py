"""Which of several copies of one picture is shown. That one is called the original, and the others are its copies."""

from typing import NamedTuple

import numpy as np

from iconic.picking import signatures
from iconic.picking.copies import copy_groups
from iconic.picking.shortlist import Shortlist

# By how much two copies may differ and be as good as each other.
SAME_AREA = 0.1  # in log area: margins are measured to a pixel or two in 192
SAME_BLOCKINESS, SAME_FLAW = 0.05, 0.3  # within what a resize or a crop does to each


class _Merit(NamedTuple):
    values: np.ndarray  # one a copy; higher is better
    slack: float = 0  # a copy this near to the best is as good


def originals(photos: Shortlist) -> np.ndarray:
    """(photos,): for each, the place of its original, which may be itself."""
    group = copy_groups(photos.signatures)
    original = np.arange(len(photos))
    for label in np.flatnonzero(np.bincount(group) > 1):
        members = np.flatnonzero(group == label)
        original[members] = members[_cleanest(photos.take(members))]
    return np.where(photos.pinned, np.arange(len(photos)), original)  # two pinned copies are both shown


def _cleanest(copies: Shortlist) -> int:
    """The place of the best copy. Each merit in turn, the weightiest first, drops those that fall short of the best."""
    records = signatures.unpack(copies.signatures)
    content_share = records["content_share"].clip(1) / signatures.THOUSAND
    blockiness = records["blockiness"] / signatures.THOUSAND
    merits = (
        _Merit(copies.pinned),
        _Merit(copies.eligible),
        _Merit(~signatures.is_greyscale(records["colour"])),
        _Merit(-copies.flaw_or_zero, SAME_FLAW),
        _Merit(copies.was_pick),
        _Merit(np.log(copies.pixels * content_share), SAME_AREA),  # neither shrunk nor cropped; a border adds nothing
        _Merit(np.log(content_share), SAME_AREA),  # no border
        _Merit(-blockiness, SAME_BLOCKINESS),
        _Merit(copies.pixels),
        _Merit(copies.probability),
    )
    remaining = np.arange(len(copies))
    for merit in merits:
        values = merit.values[remaining].astype(float)
        remaining = remaining[values >= values.max() - merit.slack]
    return int(remaining[0])
