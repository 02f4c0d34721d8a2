"""Where a subject ends. The layout says which subject; the network's map is finer than the layouts' grid."""

import cv2
import numpy as np

from imagebatch.vision import network
from imagebatch.vision.box import Box
from imagebatch.vision.view import View

SIDE = 192  # of the subject map, enlarged so that a box may end between its cells
REACH = 0.1  # how far the subject may extend beyond the layout, as a share of the frame
LEVEL = 0.35  # what counts as subject, as a share of the map's peak
CONTEXT, LEAST_CONTEXT = 0.15, 0.03  # around the subject in a closer look, as shares of it and of the frame
CLOSE_ALREADY = 0.5  # of the frame; a larger subject gains too little for the time
CLOSE_WEIGHT = 0.7  # of the closer look against the first, which saw more of the surroundings


def outline(view: View, layout: np.ndarray, look_closer: bool) -> np.ndarray:
    """The subject's box, in fractions. A closer look runs the network again, on the mirrored subject alone."""
    subject_map = cv2.resize(view.seen.subject, (SIDE, SIDE))
    box = _subject_bounds(subject_map, layout)
    near = _widened(box, CONTEXT * box[2:] + LEAST_CONTEXT)
    if not look_closer or near.w * near.h > CLOSE_ALREADY * SIDE * SIDE:
        return box
    first_look = subject_map[near.y : near.y + near.h, near.x : near.x + near.w]
    first_look += CLOSE_WEIGHT * (_closer_look(view, near) - first_look)  # in place, in `subject_map`
    return _subject_bounds(subject_map, layout)


def _closer_look(view: View, near: Box) -> np.ndarray:
    """The (near.h, near.w) subject map of a part of the first one. Mirrored, the network makes other mistakes."""
    in_photo = Box.from_fractions(near.fractions(SIDE, SIDE), view.photo.width, view.photo.height)
    mirrored = cv2.flip(view.square(network.SIDE, in_photo), 1)
    return cv2.resize(cv2.flip(network.look(mirrored).subject, 1), (near.w, near.h))


def _subject_bounds(subject_map: np.ndarray, layout: np.ndarray) -> np.ndarray:
    """In fractions: the box around what is subject in and near the layout, or the layout if nothing is."""
    area = _widened(layout, REACH)
    is_subject = subject_map[area.y : area.y + area.h, area.x : area.x + area.w] > LEVEL * subject_map.max()
    x, y, w, h = cv2.boundingRect(is_subject.view(np.uint8))
    return np.array([area.x + x, area.y + y, w, h]) / SIDE if w else layout


def _widened(box: np.ndarray, margin: np.ndarray | float) -> Box:
    """A box in fractions, with a margin on each side, in the map's pixels."""
    start = np.maximum(box[:2] - margin, 0)
    end = box[:2] + box[2:] + margin
    return Box.from_fractions([*start, *(end - start)], SIDE, SIDE)
