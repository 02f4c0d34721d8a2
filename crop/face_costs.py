"""What it costs a box to cut faces, in the SVR's unit, overlap."""

import numpy as np

from crop.faces import Faces, share_inside
from imagebatch.vision.compiled import compiled

# Each is more than the SVR's scores differ between fair boxes, so composition never pays for a cut face.
LOST_COST = 0.6  # for a face that is left out, or spoilt
HALVED_COST = 0.5  # on top, where a piece of it still shows, which looks worse than none
HEAD_COST = 0.4  # for clipping its hair, ears or chin
SPOILT = 1 / 3  # a face that loses this share is as good as lost
NOTICED = 1 / 8  # a piece of a face, or a cut from a head, costs in full from this share


def face_costs(boxes: np.ndarray, faces: Faces) -> np.ndarray:
    return _cut_costs(boxes, *faces)


@compiled
def _cut_costs(boxes: np.ndarray, faces: np.ndarray, heads: np.ndarray, weights: np.ndarray) -> np.ndarray:
    costs = np.zeros(len(boxes))
    for index in range(len(boxes)):
        for face in range(len(faces)):
            face_kept, head_kept = share_inside(faces[face], boxes[index]), share_inside(heads[face], boxes[index])
            lost = min((1 - face_kept) / SPOILT, 1)
            halved = min(face_kept / NOTICED, lost)
            clipped = min((1 - head_kept) / NOTICED, 1)
            costs[index] += weights[face] * (LOST_COST * lost + HALVED_COST * halved + HEAD_COST * clipped)
    return costs
