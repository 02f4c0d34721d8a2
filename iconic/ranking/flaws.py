"""Flaws."""

import cv2
import numpy as np

from imagebatch.vision.photo import Photo

JPEG_BLOCK = 8  # pixels a side
PATCH = 192  # pixels a side that are searched for blocks


def blockiness(photo: Photo) -> float:
    """How much larger the steps in level are between JPEG's blocks than inside them: about 1 for a clean photo.

    A photo that was decoded at an eighth of its size has a pixel for each block, and so reads as clean.
    """
    block = JPEG_BLOCK // photo.shrink if JPEG_BLOCK % photo.shrink == 0 else 1
    height, width = (min(PATCH, side - 1) // block * block for side in photo.pixels.shape[:2])
    if block == 1 or min(height, width) < 2 * block:
        return 1.0
    top, left = (photo.pixels.shape[0] - 1 - height) // 2, (photo.pixels.shape[1] - 1 - width) // 2
    green = np.ascontiguousarray(photo.pixels[top : top + height + 1, left : left + width + 1, 1])
    ratios = []
    for lines in (green, cv2.transpose(green)):
        steps = cv2.min(cv2.absdiff(lines[1:], lines[:-1]), 12)
        by_phase = steps.reshape(-1, block, steps.shape[1]).mean((0, 2)) + 0.1
        ratios.append(by_phase.max() / ((by_phase.sum() - by_phase.max()) / (block - 1)))
    return float(min(ratios))
