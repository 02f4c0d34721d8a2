"""From a box to a thumbnail's pixels."""

import cv2
import numpy as np

from crop.sizes import Size
from crop.suggestion import Suggestion
from imagebatch.vision.photo import flatten

TRANSPARENT = (0, 0, 0, 0)


def part_filled(size: Size, suggestion: Suggestion) -> Size:
    """The pixels of a thumbnail that its box takes: all of them, unless it is padded."""
    box, canvas = suggestion.box, suggestion.canvas
    return max(round(size[0] * box.w / canvas[0]), 1), max(round(size[1] * box.h / canvas[1]), 1)


def finished(pixels: np.ndarray, size: Size, fill: tuple[int, ...], keeps_alpha: bool) -> np.ndarray:
    """The pixels, padded to exactly `size`, and laid on `fill` unless the format keeps their transparency."""
    if not keeps_alpha:
        pixels = flatten(pixels, fill)
    across, down = size[0] - pixels.shape[1], size[1] - pixels.shape[0]
    if not across and not down:
        return pixels
    top, left, ground = down // 2, across // 2, fill if pixels.shape[2] == 3 else TRANSPARENT
    return cv2.copyMakeBorder(pixels, top, down - top, left, across - left, cv2.BORDER_CONSTANT, value=ground)
