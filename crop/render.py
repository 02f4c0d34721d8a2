"""From a box to a thumbnail's bytes."""

import cv2
import numpy as np

from crop.candidates import largest_window
from crop.encode import encode
from crop.formats import FORMATS
from crop.settings import CropSettings, Size
from imagebatch.vision.box import Box
from imagebatch.vision.photo import Photo, flatten

TRANSPARENT = (0, 0, 0, 0)


def render(photo: Photo, box: Box, size: Size, settings: CropSettings, fill: tuple[int, ...], pad: bool) -> bytes:
    """A thumbnail of exactly `size`. Its only metadata is the photo's author and copyright."""
    format = FORMATS[settings.format]
    pixels = photo.region(box, largest_window(*size, (box.w, box.h)) if pad else size)
    if not format.has_alpha:
        pixels = flatten(pixels, fill)
    if pad:
        pixels = _centred(pixels, size, fill if pixels.shape[2] == 3 else TRANSPARENT)
    return encode(pixels, settings.format, settings.quality or format.default_quality, photo.credit)


def _centred(pixels: np.ndarray, size: Size, ground: tuple[int, ...]) -> np.ndarray:
    across, down = size[0] - pixels.shape[1], size[1] - pixels.shape[0]
    top, left = down // 2, across // 2
    return cv2.copyMakeBorder(pixels, top, down - top, left, across - left, cv2.BORDER_CONSTANT, value=ground)
