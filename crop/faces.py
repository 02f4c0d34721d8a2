"""Faces and heads from the network's maps. Boxes are x, y, w, h, in fractions of the frame unless said otherwise."""

from typing import NamedTuple

import cv2
import numpy as np

from imagebatch.vision.compiled import compiled
from imagebatch.vision.network import MAP_SIDE, Seen

VOTING_PROBABILITY = 0.3  # a cell of the face map that is less likely to be in a face draws no usable box
SAME_FACE = 0.4  # two boxes that each hold about this share of the other are votes for one face
NESTED = 0.8  # and so is a box that has this share inside the other
MOST_FACES = 64  # bounds the work on a crowd

# A face's sureness is the face map's mean over its box. Patterns and paws seldom reach FOUND.
UNSURE, FOUND, FOUND_IN_COMPANY = 0.6, 0.8, 0.35
DOUBTFUL_WEIGHT = 0.6  # the most, for a face that is nearly found; less than it takes to outweigh one that is
SAME_SIZE = 0.65  # the network's boxes of two equal faces can differ by this factor
CLOSE_UP = 0.25  # of the frame; without a face, the map seldom marks a tenth of that
# A main face, as against a bystander's, is at least this tall beside the tallest face, and beside the short side.
MAIN_BESIDE_TALLEST, MAIN_BESIDE_PHOTO = 0.5, 0.1
SIZE_STEEPNESS = 6  # a face of 0.7 times the main height weighs a tenth, and one of 1.5 times nine tenths

# The network's box runs from hairline to chin. A head adds these, in face widths and heights.
EARS, CHIN, ROOM_ABOVE = 0.12, 0.06, 0.08
LEAST_HAIR, MOST_HAIR = 0.15, 0.65  # from a shaved head to a hat; more subject than that is something behind
HAIR_PROBABILITY = 0.3  # the subject map fades at a subject's edge, so this is under a half


class Faces(NamedTuple):
    boxes: np.ndarray  # (n, 4)
    heads: np.ndarray  # (n, 4): each face with its hair, ears and a little room
    weights: np.ndarray  # (n,): near 1 for a main face, near 0 for a doubtful or a distant one
    is_main: np.ndarray  # (n,): found, and no bystander's


NO_FACES = Faces(np.zeros((0, 4)), np.zeros((0, 4)), np.zeros(0), np.zeros(0, bool))


def find_faces(seen: Seen, height_in_short_sides: float) -> Faces:
    cell_boxes, sureness = _count_votes(*_cast_votes(seen.face, seen.face_reach))
    if not len(cell_boxes):
        return NO_FACES
    if sureness.max() < FOUND and np.count_nonzero(seen.face > 0.5) >= CLOSE_UP * seen.face.size:
        cell_boxes, sureness = _close_up(seen.face), np.ones(1)
    boxes = _inside_frame(cell_boxes / MAP_SIDE)
    heads = _inside_frame(np.array([_head_around(face, seen.subject) for face in boxes.tolist()]))
    heights = boxes[:, 3]
    is_found = _is_found(heights, sureness)
    # How sure the network is differs with skin tone, so that counts only for a face which is still in doubt.
    belief = np.where(is_found, 1, DOUBTFUL_WEIGHT * np.maximum(sureness - UNSURE, 0) / (FOUND - UNSURE))
    main_height = max(MAIN_BESIDE_TALLEST * (heights * belief).max(), MAIN_BESIDE_PHOTO / height_in_short_sides)
    # A smooth step, so that a face in the background still counts for a little.
    weights = belief / (1 + (main_height / heights) ** SIZE_STEEPNESS)
    return Faces(boxes, heads, weights, is_found & (heights >= main_height))


def _is_found(heights: np.ndarray, sureness: np.ndarray) -> np.ndarray:
    """Beside a sure face, another of about its size is expected, and so needs less evidence."""
    is_sure = sureness >= FOUND
    if not is_sure.any():
        return is_sure
    return is_sure | ((sureness >= FOUND_IN_COMPANY) & (heights >= SAME_SIZE * heights[is_sure].max()))


def _close_up(face: np.ndarray) -> np.ndarray:
    """A face that fills the frame is larger than its cells can draw, so they never agree. The map still outlines it."""
    return np.array([cv2.boundingRect((face > 0.5).view(np.uint8))], float)


def _head_around(face: list[float], subject: np.ndarray) -> tuple[float, float, float, float]:
    x, y, w, h = face
    hair = (y - _top_of_subject(subject, x + w / 2, y)) / h
    above = min(max(hair, LEAST_HAIR), MOST_HAIR) + ROOM_ABOVE
    return x - EARS * w, y - above * h, (1 + 2 * EARS) * w, (1 + above + CHIN) * h


def _top_of_subject(subject: np.ndarray, x: float, y: float) -> float:
    """Where the subject map ends, going straight up from a point."""
    column, row = min(int(x * MAP_SIDE), MAP_SIDE - 1), min(int(y * MAP_SIDE), MAP_SIDE - 1)
    while row > 0 and subject[row - 1, column] > HAIR_PROBABILITY:
        row -= 1
    return row / MAP_SIDE


def _inside_frame(boxes: np.ndarray) -> np.ndarray:
    starts = np.maximum(boxes[:, :2], 0)
    ends = np.minimum(boxes[:, :2] + boxes[:, 2:], 1)
    return np.hstack([starts, ends - starts])


@compiled
def _cast_votes(face: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each cell that may be in a face: its centre and the box that it draws, in cells, and its probability."""
    rows, columns = np.nonzero(face > VOTING_PROBABILITY)
    centres, drawn, probabilities = np.empty((len(rows), 2)), np.empty((len(rows), 4)), np.empty(len(rows))
    for cell in range(len(rows)):
        row, column = rows[cell], columns[cell]
        x, y = column + 0.5, row + 0.5
        left, top, right, bottom = reach[:, row, column]
        centres[cell] = x, y
        drawn[cell, :2] = x - left, y - top
        drawn[cell, 2:] = left + right, top + bottom
        probabilities[cell] = face[row, column]
    return centres, drawn, probabilities


@compiled
def _count_votes(centres: np.ndarray, drawn: np.ndarray, votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each face's box in cells, and its sureness. It spends `votes`.

    The likeliest cell left leads. The cells that agree with it make one face, at the mean of their boxes.
    """
    boxes, sureness, count = np.zeros((MOST_FACES, 4)), np.zeros(MOST_FACES), 0
    while count < MOST_FACES and len(votes) and votes.max() > 0:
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
        for cell in range(len(votes)):  # what is left inside it is the same face's fringe
            if x < centres[cell, 0] < x + w and y < centres[cell, 1] < y + h:
                votes[cell] = 0
        count += 1
    return boxes[:count], sureness[:count]


@compiled
def _agrees(drawn: np.ndarray, leader: np.ndarray) -> bool:
    inside = share_inside(drawn, leader)
    return inside > NESTED or inside * share_inside(leader, drawn) > SAME_FACE**2


@compiled
def share_inside(part: np.ndarray, box: np.ndarray) -> float:
    """The share of one box's area that lies in another."""
    share = 1.0
    for axis in range(2):
        shared = min(part[axis] + part[axis + 2], box[axis] + box[axis + 2]) - max(part[axis], box[axis])
        share *= max(shared, 0) / part[axis + 2]
    return share
