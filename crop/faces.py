"""Faces from the network's face map, and what it costs to cut one."""

import numpy as np

from imagebatch.vision.compiled import compiled
from imagebatch.vision.network import MAP_SIDE, Seen

FACE_CELL = 0.3  # the probability from which a cell draws a box
SAME_FACE = 0.4  # boxes that overlap more are votes for one face
MOST_FACES = 64
UNSURE, SURE = 0.6, 0.95  # the face map's mean over a box
MAIN_SHARE, MAIN_HEIGHT = 0.5, 0.1  # a main face is this tall beside the tallest, and beside the short side
EARS, CHIN, ROOM_ABOVE = 0.12, 0.06, 0.08  # in face widths and heights
LEAST_HAIR, MOST_HAIR = 0.15, 0.65
LOST_COST, HALVED_COST, HEAD_COST = 0.6, 0.5, 0.4


def find_faces(seen: Seen, height_in_short_sides: float) -> tuple[np.ndarray, np.ndarray]:
    """(n, 4) boxes in fractions, and weights from 0 to 1 that favour faces that are sure and large."""
    found = _vote(seen.face, seen.face_reach)
    if not len(found):
        return np.zeros((0, 4)), np.zeros(0)
    boxes, sureness = clip(found[:, :4] / MAP_SIDE), np.clip((found[:, 4] - UNSURE) / (SURE - UNSURE), 0, 1)
    tallest = (boxes[:, 3] * sureness).max()
    main_height = max(MAIN_SHARE * tallest, MAIN_HEIGHT / height_in_short_sides)
    # A face in the background still counts for a little.
    return boxes, sureness / (1 + (main_height / boxes[:, 3]) ** 6)


def heads_of(faces: np.ndarray, subject: np.ndarray) -> np.ndarray:
    """Each face with its hair, which ends where the subject map does, and a little room."""
    heads = np.empty_like(faces)
    for head, (x, y, w, h) in zip(heads, faces.tolist()):
        column, row = min(int((x + w / 2) * MAP_SIDE), MAP_SIDE - 1), min(int(y * MAP_SIDE), MAP_SIDE - 1)
        while row > 0 and subject[row - 1, column] > 0.3:
            row -= 1
        above = min(max((y - row / MAP_SIDE) / h, LEAST_HAIR), MOST_HAIR) + ROOM_ABOVE
        head[:] = x - EARS * w, y - above * h, (1 + 2 * EARS) * w, (1 + above + CHIN) * h
    return clip(heads)


def clip(boxes: np.ndarray) -> np.ndarray:
    starts = np.maximum(boxes[:, :2], 0)
    return np.hstack([starts, np.minimum(boxes[:, :2] + boxes[:, 2:], 1) - starts])


@compiled
def _vote(face: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """(n, 5): x, y, w, h in cells, and sureness. The likeliest cell left gathers the cells that agree with its box."""
    rows, columns = np.nonzero(face > FACE_CELL)
    drawn, chances = np.empty((len(rows), 4)), np.empty(len(rows))
    for cell in range(len(rows)):
        y, x = rows[cell], columns[cell]
        drawn[cell, 0], drawn[cell, 2] = x + 0.5 - reach[0, y, x], reach[0, y, x] + reach[2, y, x]
        drawn[cell, 1], drawn[cell, 3] = y + 0.5 - reach[1, y, x], reach[1, y, x] + reach[3, y, x]
        chances[cell] = face[y, x]
    faces, count = np.zeros((MOST_FACES, 5)), 0
    while count < MOST_FACES and len(rows) and chances.max() > 0:
        leader, found = drawn[chances.argmax()], faces[count]
        for cell in range(len(rows)):
            inside = _share_inside(drawn[cell], leader)
            if inside * _share_inside(leader, drawn[cell]) > SAME_FACE**2 or inside > 0.8:
                for part in range(4):
                    found[part] += chances[cell] * drawn[cell, part]
                found[4], chances[cell] = found[4] + chances[cell], 0
        found[:4] /= found[4]
        found[4] /= max(found[2] * found[3], 1)
        for cell in range(len(rows)):  # what is left inside it is the same face's fringe
            if 0 < columns[cell] + 0.5 - found[0] < found[2] and 0 < rows[cell] + 0.5 - found[1] < found[3]:
                chances[cell] = 0
        count += 1
    return faces[:count]


@compiled
def face_costs(boxes: np.ndarray, faces: np.ndarray, heads: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each box. Halving a face costs more than leaving it out."""
    costs = np.zeros(len(boxes))
    for index in range(len(boxes)):
        for n in range(len(faces)):
            kept, head_kept = _share_inside(faces[n], boxes[index]), _share_inside(heads[n], boxes[index])
            lost = min((1 - kept) * 3, 1)
            cost = LOST_COST * lost + HALVED_COST * min(kept * 8, lost) + HEAD_COST * min((1 - head_kept) * 8, 1)
            costs[index] += weights[n] * cost
    return costs


@compiled
def _share_inside(part: np.ndarray, box: np.ndarray) -> float:
    share = 1.0
    for axis in range(2):
        shared = min(part[axis] + part[axis + 2], box[axis] + box[axis + 2]) - max(part[axis], box[axis])
        share *= max(shared, 0) / part[axis + 2]
    return share
