"""Itti, Koch and Niebur's (1998) saliency: centre-surround differences of intensity, colour and orientation."""

import cv2
import numpy as np

SIDE = 128
MAP_SIDE = 32
# The original's nine levels need 640 pixels. These are its centres and surrounds, two levels finer.
CENTRE_SURROUND = ((1, 3), (1, 4), (2, 4), (2, 5))
_GABORS = [cv2.getGaborKernel((7, 7), 1.6, turn * np.pi / 4, 4, 1, np.pi / 2, cv2.CV_32F) for turn in range(4)]


def saliency(rgb: np.ndarray) -> np.ndarray:
    """A (32, 32) map from (128, 128, 3) uint8 pixels."""
    red, green, blue = cv2.split(rgb.astype(np.float32) / 255)
    intensity = (red + green + blue) / 3
    lit = (intensity > 0.1 * intensity.max()) / np.maximum(intensity, 1e-3)  # hue cannot be seen in the dark
    opponents = (red - green) * lit, (blue - np.minimum(red, green)) * lit
    levels = _pyramid(intensity)
    oriented = [{n: np.abs(cv2.filter2D(level, -1, gabor)) for n, level in levels.items()} for gabor in _GABORS]
    conspicuity = (
        _across_scales(levels),
        np.sum([_across_scales(_pyramid(opponent)) for opponent in opponents], 0),
        np.sum([_promote_peaks(_across_scales(pyramid)) for pyramid in oriented], 0),
    )
    return np.mean([_promote_peaks(part) for part in conspicuity], 0)


def _pyramid(channel: np.ndarray) -> dict[int, np.ndarray]:
    return {level: (channel := cv2.pyrDown(channel)) for level in range(1, 6)}


def _across_scales(levels: dict[int, np.ndarray]) -> np.ndarray:
    total = np.zeros((MAP_SIDE, MAP_SIDE), np.float32)
    for centre, surround in CENTRE_SURROUND:
        difference = cv2.absdiff(levels[centre], cv2.resize(levels[surround], levels[centre].shape))
        total += _promote_peaks(cv2.resize(difference, total.shape, interpolation=cv2.INTER_AREA))
    return total


def _promote_peaks(feature: np.ndarray) -> np.ndarray:
    """The operator N: a map with one strong peak outweighs a map with many."""
    top = feature.max()
    if top < 1e-4:
        return np.zeros_like(feature)
    peaks = feature[(feature == cv2.dilate(feature, np.ones((3, 3)))) & (feature > 0.1 * top)]
    others = (peaks.sum() / top - 1) / max(len(peaks) - 1, 1)
    return feature * ((1 - others) ** 2 / top)
