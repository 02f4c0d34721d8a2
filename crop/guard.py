"""What a crop must not cut. People's crops teach composition but not safety, so these are costs beside the SVR.

Each cost is in the SVR's unit, overlap, and is measured against the candidate that does best on it: where
something cannot fit, no candidate pays for that.
"""

import cv2
import numpy as np

from crop.faces import face_costs, find_faces, heads_of
from imagebatch.vision.box import enclosing
from imagebatch.vision.network import MAP_SIDE
from imagebatch.vision.summed_area import box_sums, summed_area
from imagebatch.vision.view import View, pool

SUBJECT_COST = 0.5  # for losing all of it
CLIPPED_SUBJECT_COST, SUBJECT_STEEPNESS = 0.35, 4  # on top, for clipping it at all
HEAD_SAFE = 0.25  # boxes whose faces cost no more than this above the least
FAINT_CELLS, WATERMARK_CELLS = 5, 100  # a subject or text this small counts half
FAINTEST = 0.25  # the subject map is noise below this
TOP_WEIGHT = 0.6  # what the top of a subject weighs more than its bottom, where the mean is one
TEXT_COST = 0.6
INK_COST = 1.5
PLAIN_SHARE, PLAIN_TOLERANCE, INK_CONTRAST = 0.6, 4, 12  # of the border; grey levels


class Guard:
    """The subject, text, ink and faces of one photo. Boxes are in fractions of the frame."""

    def __init__(self, view: View) -> None:
        seen, ink = view.seen, _ink(view.squeezed)
        self.faces, self.face_weights = find_faces(seen, view.photo.height / min(view.photo.frame[2:]))
        self.heads = heads_of(self.faces, seen.subject)
        self.has_subject = 1 / (1 + np.exp(-seen.presence))
        self.layers = cv2.merge([seen.subject * (seen.subject > FAINTEST), seen.text * (seen.text > 0.4), ink])
        weighted = self.layers.copy()
        weighted[..., 0] *= _top_first(weighted[..., 0].sum(1))[:, None]
        self.table = summed_area(weighted)

    def costs(self, boxes: np.ndarray) -> dict[str, np.ndarray]:
        subject, text, ink = box_sums(self.table, boxes).T
        faces = face_costs(boxes, self.faces, self.heads, self.face_weights)
        # No box gains by giving up a head for more of the body: a standing person loses feet first.
        most = subject[faces <= faces.min() + HEAD_SAFE].max()
        lost = np.maximum(most - subject, 0) / (most + FAINT_CELLS)
        clipped = np.minimum(lost * SUBJECT_STEEPNESS, CLIPPED_SUBJECT_COST)
        costs = {
            "subject": (clipped + SUBJECT_COST * lost) * self.has_subject,
            "faces": faces,
            "text": text * (-TEXT_COST / (self.table[-1, -1, 1] + WATERMARK_CELLS)),
            "ink": ink * (-INK_COST / (self.table[-1, -1, 2] + 1)),
        }
        return {name: cost - cost.min() for name, cost in costs.items()}

    def essentials(self) -> np.ndarray | None:
        """The box around everything that should stay whole, if there is anything."""
        subject, text, ink = cv2.split(self.layers)
        mask = (subject * (self.has_subject > 0.5) > 0.5) | (text > 0.6) | (ink > 0.05)
        boxes = list(self.heads[self.face_weights > 0.5])
        if mask.any():
            boxes.append(np.array(cv2.boundingRect(mask.view(np.uint8))) / MAP_SIDE)
        return enclosing(np.array(boxes)) if boxes else None


def _top_first(rows: np.ndarray) -> np.ndarray:
    """Weights for the subject's rows. Animals, and people from behind, show no face but have a head on top."""
    return 1 + TOP_WEIGHT * (0.5 - rows.cumsum() / (rows.sum() + 1))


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
    cells = np.minimum(4 * pool(ink, MAP_SIDE), 1) * np.float32(not is_letterboxed)
    return cv2.dilate(cells, np.ones((3, 3)))  # a cell of margin, so that no box grazes it
