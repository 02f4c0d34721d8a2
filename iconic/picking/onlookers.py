"""Verdicts for the photos past a tag's shortlist, each from its likeness to the shortlist and the bank alone."""

from typing import NamedTuple

import numpy as np

from iconic.meaning.inquiry import RELEVANT
from iconic.picking import junk
from iconic.picking.appearance import Appearances
from iconic.picking.bank import Bank
from iconic.picking.picks import NO_CLUSTER
from iconic.picking.vectors import blocks, largest
from iconic.picking.vote import vote

RELEVANCE_NEIGHBOURS = 3  # so that one stray among them is outweighed


class Standing(NamedTuple):
    """One entry a photo."""

    cluster: np.ndarray  # NO_CLUSTER for junk
    support: np.ndarray
    relevance: np.ndarray  # NaN where the meaning was not checked


def judge_onlookers(
    descriptors: np.ndarray, owner: np.ndarray | None, panel: Standing, bank: Bank, neighbours: int
) -> Standing:
    """`descriptors` and `owner` have the shortlist's distinct photos first, which are the `panel`, then the rest."""
    looks, count = Appearances.of(descriptors, bank.cues), len(panel.cluster)
    shortlisted, onlookers = looks[:count], looks[count:]
    support = vote(looks, bank, neighbours, owner, len(onlookers))[count:]
    is_kept = panel.cluster != NO_CLUSTER
    was_taken_back = is_kept & (panel.support < junk.MAJORITY) & (panel.relevance >= RELEVANT)

    cluster, relevance = np.empty(len(onlookers), int), np.empty(len(onlookers))
    for rows in blocks(len(onlookers)):
        similarity = onlookers[rows].similarity(shortlisted)
        nearest, _ = largest(similarity, min(RELEVANCE_NEIGHBOURS, count))
        relevance[rows] = panel.relevance[nearest].mean(1)
        is_trusted = (support[rows] >= junk.MAJORITY) | was_taken_back[nearest[:, 0]]
        nearest_kept = np.where(is_kept, similarity, -np.inf).argmax(1)
        cluster[rows] = np.where(is_trusted & ~(relevance[rows] < RELEVANT), panel.cluster[nearest_kept], NO_CLUSTER)
    return Standing(cluster, support, relevance)
