"""Itti, Koch and Niebur's (1998) saliency: centre-surround differences of intensity, colour and orientation."""

import cv2
import numpy as np

SIDE = 128  # pixels
MAP_SIDE = 32
LEVELS = 5  # of a pyramid, each half as wide as the last
# Pairs of levels. The original's nine need 640 pixels, so these are its centres and surrounds, two levels finer.
CENTRE_SURROUND = ((1, 3), (1, 4), (2, 4), (2, 5))
DARK = 0.1  # of the brightest intensity; hue cannot be seen in the dark
FAINTEST_PEAK = 0.1  # of a map's highest
BLANK = 1e-4  # a map with no higher value has no peak at all
_GABORS = [
    cv2.getGaborKernel((7, 7), sigma=1.6, theta=turn * np.pi / 4, lambd=4, gamma=1, psi=np.pi / 2, ktype=cv2.CV_32F)
    for turn in range(4)
]

Pyramid = dict[int, np.ndarray]  # by level, from 1


def saliency(rgb: np.ndarray) -> np.ndarray:
    """A (32, 32) map from (128, 128, 3) uint8 pixels: the mean of what stands out in each of the three ways."""
    red, green, blue = cv2.split(rgb.astype(np.float32) / 255)
    intensity = (red + green + blue) / 3
    levels = _pyramid(intensity)
    by_intensity = _across_scales(levels)

    # Colours are divided by the intensity, which leaves their hue.
    hue_scale = (intensity > DARK * intensity.max()) / np.maximum(intensity, 1e-3)
    red_green, blue_yellow = (red - green) * hue_scale, (blue - np.minimum(red, green)) * hue_scale
    by_colour = _across_scales(_pyramid(red_green)) + _across_scales(_pyramid(blue_yellow))

    by_orientation = np.sum([_promote_peaks(_across_scales(_filtered(levels, gabor))) for gabor in _GABORS], 0)
    return np.mean([_promote_peaks(part) for part in (by_intensity, by_colour, by_orientation)], 0)


def _pyramid(channel: np.ndarray) -> Pyramid:
    levels = {}
    for level in range(1, LEVELS + 1):
        channel = cv2.pyrDown(channel)
        levels[level] = channel
    return levels


def _filtered(levels: Pyramid, kernel: np.ndarray) -> Pyramid:
    return {level: np.abs(cv2.filter2D(pixels, -1, kernel)) for level, pixels in levels.items()}


def _across_scales(levels: Pyramid) -> np.ndarray:
    """(32, 32): how much each place differs from its surroundings, summed over the pairs of levels."""
    total = np.zeros((MAP_SIDE, MAP_SIDE), np.float32)
    for centre, surround in CENTRE_SURROUND:
        difference = cv2.absdiff(levels[centre], cv2.resize(levels[surround], levels[centre].shape))
        total += _promote_peaks(cv2.resize(difference, total.shape, interpolation=cv2.INTER_AREA))
    return total


def _promote_peaks(feature: np.ndarray) -> np.ndarray:
    """The paper's operator N: a map with one strong peak outweighs a map with many."""
    top = feature.max()
    if top < BLANK:
        return np.zeros_like(feature)
    is_local_maximum = feature == cv2.dilate(feature, np.ones((3, 3)))
    peaks = feature[is_local_maximum & (feature > FAINTEST_PEAK * top)]
    mean_of_others = (peaks.sum() / top - 1) / max(len(peaks) - 1, 1)  # as a share of the top
    return feature * ((1 - mean_of_others) ** 2 / top)
