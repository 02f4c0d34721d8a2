"""Boxes from a map of heads: each cell draws its head's box, and the cells that agree make one."""

import numpy as np

from imagebatch.vision.compiled import compiled

VOTING_PROBABILITY = 0.3  # a cell that is less likely to be in a head draws no usable box
SAME_HEAD = 0.4  # two boxes that each hold about this share of the other are votes for one head
NESTED = 0.8  # and so is a box that has this share inside the other
MOST_HEADS = 64  # bounds the work on a crowd


def boxes_by_vote(head: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(n, 4) boxes in fractions, which may cross the frame, and the (n,) mean probability over each."""
    boxes, sureness = _count_votes(*_cast_votes(head, reach))
    return boxes / len(head), sureness


@compiled
def _cast_votes(head: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each cell that may be in a head: its centre and the box that it draws, in cells, and its probability."""
    rows, columns = np.nonzero(head > VOTING_PROBABILITY)
    centres, drawn, probabilities = np.empty((len(rows), 2)), np.empty((len(rows), 4)), np.empty(len(rows))
    for cell in range(len(rows)):
        row, column = rows[cell], columns[cell]
        x, y = column + 0.5, row + 0.5
        left, top = reach[0, row, column], reach[1, row, column]  # one by one, since slices are slow here
        centres[cell, 0], centres[cell, 1] = x, y
        drawn[cell, 0], drawn[cell, 2] = x - left, left + reach[2, row, column]
        drawn[cell, 1], drawn[cell, 3] = y - top, top + reach[3, row, column]
        probabilities[cell] = head[row, column]
    return centres, drawn, probabilities


@compiled
def _count_votes(centres: np.ndarray, drawn: np.ndarray, votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each head's box in cells, and its sureness. It spends `votes`.

    The likeliest cell left leads. The cells that agree with it make one head, at the mean of their boxes.
    """
    boxes, sureness, count = np.zeros((MOST_HEADS, 4)), np.zeros(MOST_HEADS), 0
    while count < MOST_HEADS and len(votes) and votes.max() > 0:
        leader, box, support = drawn[votes.argmax()], boxes[count], 0.0
        for cell in range(len(votes)):
            if _agrees(drawn[cell], leader):
                for part in range(4):
                    box[part] += votes[cell] * drawn[cell, part]
                support += votes[cell]
                votes[cell] = 0
        box /= support
        x, y, w, h = box
        sureness[count] = support / max(w * h, 1)
        for cell in range(len(votes)):  # what is left inside it is the same head's fringe
            if x < centres[cell, 0] < x + w and y < centres[cell, 1] < y + h:
                votes[cell] = 0
        count += 1
    return boxes[:count], sureness[:count]


@compiled
def _agrees(drawn: np.ndarray, leader: np.ndarray) -> bool:
    inside = share_inside(drawn, leader)
    return inside > NESTED or inside * share_inside(leader, drawn) > SAME_HEAD**2


@compiled
def share_inside(part: np.ndarray, box: np.ndarray) -> float:
    """The share of one box's area that lies in another."""
    share = 1.0
    for axis in range(2):
        shared = min(part[axis] + part[axis + 2], box[axis] + box[axis + 2]) - max(part[axis], box[axis])
        share *= max(shared, 0) / part[axis + 2]
    return share
