"""Junk removal: a vote of each photo's nearest neighbours, in the tag and out of it."""

from typing import NamedTuple

import numpy as np

FEWEST_VOTERS = 5  # a smaller tag has no majority to differ from
NEIGHBOUR_SHARE = 0.08  # of the tag, so that a minor sense of a small tag can still fill a neighbourhood
FULL_VOICE = 0.6  # a photo with this much support vouches for others at full weight


class Rules(NamedTuple):
    background_weight: float  # the background counts as this many times the tag, whatever its real size
    rounds: int  # after the first, photos with little support no longer vouch for others
    closeness: float  # a neighbour vouches if at least this similar, as a share of how similar its own neighbours are


RULES = {"paper": Rules(1.5, 1, 0.0), "learned": Rules(3.0, 3, 0.33)}


def in_tag_share(within: np.ndarray, background: np.ndarray, neighbours: int, rules: Rules) -> np.ndarray:
    """Each photo's share of the vote, from its (n, n) and (n, m) similarities. Under a half is junk."""
    count, outside = background.shape
    if count < FEWEST_VOTERS:
        return np.ones(count)
    votes = min(neighbours, max(2, NEIGHBOUR_SHARE * count))
    outside_weight = rules.background_weight * count / outside
    similarities = np.concatenate([within, background], axis=1)
    np.fill_diagonal(similarities, -np.inf)
    reach = min(int(votes / min(outside_weight, 1)) + 1, count + outside - 1)
    nearest = np.argpartition(-similarities, reach - 1, axis=1)[:, :reach]
    nearest = np.take_along_axis(nearest, np.argsort(-np.take_along_axis(similarities, nearest, 1), axis=1), 1)
    near = np.take_along_axis(similarities, nearest, 1)
    weights = np.where(nearest < count, 1, outside_weight)
    weights = np.clip(votes - (weights.cumsum(1) - weights), 0, weights) / votes
    voters = np.minimum(nearest, count - 1)
    weights_in_tag = weights * (nearest < count) * (near >= rules.closeness * (weights * near).sum(1)[voters])
    shares = np.ones(count)
    for _ in range(rules.rounds):
        shares = (weights_in_tag * np.minimum(shares / FULL_VOICE, 1)[voters]).sum(1)
    return shares
