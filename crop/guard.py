"""What a crop must not cut. People's crops teach composition but not safety, so these are costs beside the SVR.

Each cost is in the SVR's unit, overlap, and is measured against the candidate that does best on it: where
something cannot fit, no candidate pays for that.
"""

import cv2
import numpy as np

from imagebatch.vision.box import enclosing
from imagebatch.vision.compiled import compiled
from imagebatch.vision.network import MAP_SIDE
from imagebatch.vision.summed_area import box_sums, summed_area
from imagebatch.vision.view import View, pool

SUBJECT_COST = 1.0  # for losing all of it
TEXT_COST = 0.6
INK_COST = 1.5
FACE_COST = 0.6  # for each main face that is not whole
HALVED_FACE_COST = 0.3  # on top, so that a face is left out rather than halved
HEAD_COST = 0.3  # for losing all of the hair, chin and room around a face
FACE_THRESHOLD = 0.35
HEAD_MARGINS = np.array([-0.25, -0.55, 0.5, 0.75])  # added to a face's x, y, w, h, in face widths and heights
PLAIN_SHARE, PLAIN_TOLERANCE, INK_CONTRAST = 0.6, 4, 12  # of the border; grey levels


class Guard:
    """The subject, text, ink and faces of one photo. Boxes are in fractions of the frame."""

    def __init__(self, view: View) -> None:
        seen, ink = view.seen, _ink(view.squeezed)
        self.faces, self.face_weights = _faces(seen.face, view.photo.height / min(view.photo.frame[2:]))
        self.heads = _clip(self.faces + HEAD_MARGINS * np.tile(self.faces[:, 2:], 2))
        self.has_subject = 1 / (1 + np.exp(-seen.presence))
        self.layers = cv2.merge([seen.subject * (seen.subject > 0.1), seen.text * (seen.text > 0.4), ink])
        self.table = summed_area(self.layers)

    def costs(self, boxes: np.ndarray) -> dict[str, np.ndarray]:
        totals = self.table[-1, -1]
        # The constants keep a faint subject, or a watermark, from counting as much as a clear one.
        weights = np.array([SUBJECT_COST * self.has_subject, TEXT_COST, INK_COST]) / (totals + np.array([5, 60, 1]))
        lost = (totals - box_sums(self.table, boxes)) * weights
        costs = dict(zip(("subject", "text", "ink"), lost.T))
        costs["faces"] = _face_costs(boxes, self.faces, self.heads, self.face_weights)
        return {name: cost - cost.min() for name, cost in costs.items()}

    def essentials(self) -> np.ndarray | None:
        """The box around everything that should stay whole, if there is anything."""
        subject, text, ink = cv2.split(self.layers)
        mask = (subject * (self.has_subject > 0.5) > 0.5) | (text > 0.6) | (ink > 0.05)
        boxes = list(self.heads[self.face_weights > 0.5])
        if mask.any():
            boxes.append(np.array(cv2.boundingRect(mask.view(np.uint8))) / MAP_SIDE)
        return enclosing(np.array(boxes)) if boxes else None


def _clip(boxes: np.ndarray) -> np.ndarray:
    starts = np.maximum(boxes[:, :2], 0)
    return np.hstack([starts, np.minimum(boxes[:, :2] + boxes[:, 2:], 1) - starts])


def _faces(face_map: np.ndarray, height_in_short_sides: float) -> tuple[np.ndarray, np.ndarray]:
    """Boxes, and weights from 0 to 1 that favour faces that are sure, and large beside the others and the frame."""
    found = face_map > FACE_THRESHOLD
    if not found.any():
        return np.zeros((0, 4)), np.zeros(0)
    count, labels, spans, _ = cv2.connectedComponentsWithStats(found.view(np.uint8), connectivity=4)
    sureness = np.bincount(labels[found], face_map[found], count)[1:] / spans[1:, 4]
    sureness = np.minimum((sureness - FACE_THRESHOLD) / 0.35, 1)
    boxes = spans[1:, :4] / MAP_SIDE
    main_height = max(0.55 * (boxes[:, 3] * sureness).max(), 0.085 / height_in_short_sides)
    return boxes, sureness * np.minimum(boxes[:, 3] / main_height, 1) ** 3


@compiled
def _face_costs(boxes: np.ndarray, faces: np.ndarray, heads: np.ndarray, weights: np.ndarray) -> np.ndarray:
    costs = np.zeros(len(boxes))
    for index in range(len(boxes)):
        for n in range(len(faces)):
            kept = _share_inside(faces[n], boxes[index])
            cost = FACE_COST * min((1 - kept) * 5, 1) + HALVED_FACE_COST * min(kept * 8, (1 - kept) * 5, 1)
            costs[index] += weights[n] * (cost + HEAD_COST * min((1 - _share_inside(heads[n], boxes[index])) * 3, 1))
    return costs


@compiled
def _share_inside(part: np.ndarray, box: np.ndarray) -> float:
    share = 1.0
    for axis in range(2):
        shared = min(part[axis] + part[axis + 2], box[axis] + box[axis + 2]) - max(part[axis], box[axis])
        share *= max(shared, 0) / part[axis + 2]
    return share


def _ink(pixels: np.ndarray) -> np.ndarray:
    """Whatever stands on a plain or transparent ground, as on a logo or a product shot. Zero for other photos."""
    border = np.concatenate([pixels[1, ::4], pixels[-2, ::4], pixels[::4, 1], pixels[::4, -2]]).astype(np.int16)
    ground = np.sort(border, 0)[len(border) // 2]
    if (np.abs(border - ground).max(1) <= PLAIN_TOLERANCE).mean() < PLAIN_SHARE:
        return np.zeros((MAP_SIDE, MAP_SIDE), np.float32)
    low, high = (ground - INK_CONTRAST).tolist(), (ground + INK_CONTRAST).tolist()
    ink = cv2.inRange(pixels, tuple(low), tuple(high)) == 0  # type: ignore[call-overload]
    # Bars around a letterboxed photo are no ground: what they hold is a photo like any other.
    _, _, w, h = cv2.boundingRect(ink.view(np.uint8))
    is_letterboxed = max(w, h) == len(ink) and ink.sum() > 0.9 * w * h
    return np.minimum(4 * pool(ink, MAP_SIDE), 1) * np.float32(not is_letterboxed)
