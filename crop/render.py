"""From a box to a thumbnail's pixels."""

import cv2
import numpy as np

from crop.candidates import largest_window
from crop.sizes import Size
from imagebatch.vision.box import Box
from imagebatch.vision.photo import Photo, flatten

TRANSPARENT = (0, 0, 0, 0)


def resampled(photo: Photo, box: Box, size: Size, pad: bool) -> np.ndarray:
    """The box at `size` or, if it is to be padded, as large as fits in that. It is the same for every format."""
    return photo.region(box, largest_window(*size, (box.w, box.h)) if pad else size)


def finished(pixels: np.ndarray, size: Size, fill: tuple[int, ...], keeps_alpha: bool) -> np.ndarray:
    """Pixels of exactly `size`."""
    if not keeps_alpha:
        pixels = flatten(pixels, fill)
    across, down = size[0] - pixels.shape[1], size[1] - pixels.shape[0]
    if not across and not down:
        return pixels
    top, left, ground = down // 2, across // 2, fill if pixels.shape[2] == 3 else TRANSPARENT
    return cv2.copyMakeBorder(pixels, top, down - top, left, across - left, cv2.BORDER_CONSTANT, value=ground)
