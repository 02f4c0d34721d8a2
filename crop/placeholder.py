"""What a page shows while a thumbnail loads: a BlurHash, and the dominant colour."""

from typing import NamedTuple

import cv2
import numpy as np

SIDE = 16  # pixels, four to the finest wave
WAVES = 4  # along each side, counting the mean
COLOUR_LEVELS = 4  # to a channel, among which the commonest colour is sought
_DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz#$%*+,-.:;=?@[]^_{|}~"
_levels = np.arange(256) / 255
_LINEAR = np.where(_levels <= 0.04045, _levels / 12.92, ((_levels + 0.055) / 1.055) ** 2.4)
# (waves, pixels): cosines at the pixels' centres, so that a plain picture has no wave in it.
_BASIS = np.cos(np.pi * np.outer(np.arange(WAVES), np.arange(SIDE) + 0.5) / SIDE) / SIDE


class Placeholder(NamedTuple):
    blurhash: str
    dominant_colour: str  # #rrggbb


def placeholder_of(pixels: np.ndarray) -> Placeholder:
    """From (height, width, 3) uint8 RGB."""
    small = cv2.resize(pixels, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return Placeholder(_blurhash(small), _dominant_colour(small.reshape(-1, 3)))


def _blurhash(small: np.ndarray) -> str:
    """The format's four parts: the count of waves, their greatest strength, the mean colour, and each wave's colour."""
    strengths = (_BASIS @ _LINEAR[small].transpose(2, 0, 1) @ _BASIS.T).reshape(3, -1).T
    mean, waves = strengths[0], 2 * strengths[1:]
    greatest = min(max(int(np.abs(waves).max() * 166 - 0.5), 0), 82)
    relative = waves * 166 / (greatest + 1)
    steps = (np.sign(relative) * np.sqrt(np.abs(relative)) * 9 + 9.5).astype(int).clip(0, 18)
    red, green, blue = np.abs(_LINEAR[:, None] - mean).argmin(0).tolist()
    head = _base_83((WAVES - 1) * 10, 1) + _base_83(greatest, 1) + _base_83(red << 16 | green << 8 | blue, 4)
    return head + "".join(_base_83(value, 2) for value in (steps @ (19 * 19, 19, 1)).tolist())


def _base_83(value: int, length: int) -> str:
    return _base_83(value // 83, length - 1) + _DIGITS[value % 83] if length else ""


def _dominant_colour(colours: np.ndarray) -> str:
    """The mean of the fullest cell of a coarse histogram. The mean of all would be a colour that may be nowhere."""
    cells = (colours // (256 // COLOUR_LEVELS)) @ (COLOUR_LEVELS**2, COLOUR_LEVELS, 1)
    mean = colours[cells == np.bincount(cells).argmax()].mean(0)
    return "#" + bytes(np.rint(mean).astype(np.uint8)).hex()
