"""What it costs a box to cut faces, in the SVR's unit, overlap. Boxes are in fractions of the frame."""

import math

import numpy as np

from crop.faces import SAME_SIZE, Faces, share_inside
from imagebatch.vision.compiled import compiled

# Each is more than the SVR's scores differ between fair boxes, so composition never pays for a cut face.
LOST_COST = 0.6  # for a face that is left out, or spoilt
HALVED_COST = 0.5  # on top, where a piece of it still shows, which looks worse than none
HEAD_COST = 0.4  # for clipping its hair, ears or chin
SPOILT = 1 / 3  # a face that loses this share is as good as lost
NOTICED = 1 / 8  # a piece of a face, or a cut from a head, costs in full from this share
# The share of a face's height above the brows, which is less where the top of the photo has already cut it.
FOREHEAD, CUT_FOREHEAD, AT_THE_TOP = 0.24, 0.08, 0.01
BROWS_TO_EYES = 0.15

# Which faces stay, where not all can.
CHOSEN_COST = 5.0  # for leaving out one that should; more than all the guard's other costs together
WHOLE = 0.9  # a box that holds this share of a face keeps it
AS_GOOD = 0.25  # boxes whose cuts cost no more than this above the least are all fair choices
# The errors in the network's boxes may follow a person's looks, so small gaps in size or place are ties.
SAME_PLACE = 0.05


def face_costs(boxes: np.ndarray, faces: Faces) -> np.ndarray:
    """For (n, 4) boxes of one shape, of which the first is a largest."""
    cores, heads = _fitted(faces.boxes, faces.heads, boxes[0, 2], boxes[0, 3])
    costs, kept = _cut_costs(boxes, cores, heads, faces.weights)
    if not len(faces.boxes):  # only now, so that warming up on any photo has compiled the loops above
        return costs
    chosen = _faces_to_keep(faces, kept >= WHOLE, costs)
    return costs + CHOSEN_COST * (kept[:, chosen] < WHOLE).any(1)


def _faces_to_keep(faces: Faces, keeps: np.ndarray, costs: np.ndarray) -> list[int]:
    """The main faces that the crop must hold, given which faces each box `keeps`, as (boxes, faces).

    We settle this from sizes and places alone. Left to the scores, a tie would go to the face that the network
    finds more striking, and that differs with skin tone.
    """
    contenders = keeps[costs <= costs.min() + AS_GOOD]
    waiting, chosen = np.flatnonzero(faces.is_main).tolist(), []
    while waiting := [face for face in waiting if contenders[:, face].any()]:
        chosen.append(waiting.pop(_foremost(faces.boxes[waiting].tolist())))
        contenders = contenders[contenders[:, chosen[-1]]]
    return chosen


def _foremost(faces: list[list[float]]) -> int:
    """The index of the largest face; among equals, of the most central; and then of the first in reading order."""
    tallest = max(h for _, _, _, h in faces)
    centres = {index: (x + w / 2, y + h / 2) for index, (x, y, w, h) in enumerate(faces) if h >= SAME_SIZE * tallest}
    off_centre = {index: math.dist(centre, (0.5, 0.5)) for index, centre in centres.items()}
    nearest = min(off_centre.values())
    central = [index for index, distance in off_centre.items() if distance <= nearest + SAME_PLACE]
    return min(central, key=lambda index: sum(centres[index]))


@compiled
def _fitted(faces: np.ndarray, heads: np.ndarray, width: float, height: float) -> tuple[np.ndarray, np.ndarray]:
    """What a window of this size can hold of each face and head. The eyes are the last to go.

    Hair goes first, then the forehead, then the chin. Without this, every box would pay for cutting a large face,
    and one that left it out would pay least.
    """
    cores, fitted_heads = faces.copy(), heads.copy()
    for index in range(len(faces)):
        _, face_top, _, face_height = faces[index]
        brows = face_top + face_height * (FOREHEAD if face_top > AT_THE_TOP else CUT_FOREHEAD)
        eyes = brows + face_height * BROWS_TO_EYES
        lowest_top = max(brows, eyes - height / 2)  # a mere strip is centred on the eyes
        for box in (cores[index], fitted_heads[index]):
            x, y, w, h = box
            if w > width:
                box[0], box[2] = x + (w - width) / 2, width
            if h > height:
                box[1], box[3] = min(y + h - height, lowest_top), height
    return cores, fitted_heads


@compiled
def _cut_costs(
    boxes: np.ndarray, faces: np.ndarray, heads: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each box's cost, and the (boxes, faces) shares that it keeps."""
    costs, kept = np.zeros(len(boxes)), np.empty((len(boxes), len(faces)))
    for index in range(len(boxes)):
        for face in range(len(faces)):
            kept[index, face] = share_inside(faces[face], boxes[index])
            lost = min((1 - kept[index, face]) / SPOILT, 1)
            halved = min(kept[index, face] / NOTICED, lost)
            clipped = min((1 - share_inside(heads[face], boxes[index])) / NOTICED, 1)
            costs[index] += weights[face] * (LOST_COST * lost + HALVED_COST * halved + HEAD_COST * clipped)
    return costs, kept
