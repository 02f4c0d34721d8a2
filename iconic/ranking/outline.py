"""Where a subject ends. The layout says which subject; the network's map is finer than the layouts' grid."""

import cv2
import numpy as np

from imagebatch.vision import network
from imagebatch.vision.box import Box
from imagebatch.vision.view import View

SIDE = 192
REACH, LEVEL = 0.1, 0.35  # beyond the layout, as a share of the frame; of the map's peak
CONTEXT, LEAST_CONTEXT = 0.15, 0.03  # around the subject, as shares of it and of the frame
CLOSE_ALREADY = 0.5  # of the frame; a larger subject gains too little for the time
CLOSE_WEIGHT = 0.7


def outline(view: View, layout: np.ndarray, look_closer: bool) -> np.ndarray:
    """The subject's box, in fractions. A closer look runs the network again, on the mirrored subject alone."""
    subject = cv2.resize(view.seen.subject, (SIDE, SIDE))
    box = _bounds(subject, layout)
    x, y, w, h = near = _widened(box, CONTEXT * box[2:] + LEAST_CONTEXT)
    if not look_closer or w * h > CLOSE_ALREADY * SIDE * SIDE:
        return box
    in_photo = Box.from_fractions(near.fractions(SIDE, SIDE), view.photo.width, view.photo.height)
    close = cv2.flip(network.look(cv2.flip(view.square(network.SIDE, in_photo), 1)).subject, 1)
    around = subject[y : y + h, x : x + w]
    around += CLOSE_WEIGHT * (cv2.resize(close, (w, h)) - around)
    return _bounds(subject, layout)


def _bounds(subject: np.ndarray, layout: np.ndarray) -> np.ndarray:
    left, top, across, down = _widened(layout, REACH)
    inside = subject[top : top + down, left : left + across] > LEVEL * subject.max()
    x, y, w, h = cv2.boundingRect(inside.view(np.uint8))
    return np.array([left + x, top + y, w, h]) / SIDE if w else layout


def _widened(box: np.ndarray, margin: np.ndarray | float) -> Box:
    """In the map's pixels."""
    start = np.maximum(box[:2] - margin, 0)
    return Box.from_fractions([*start, *(box[:2] + box[2:] + margin - start)], SIDE, SIDE)
