"""Changes of light, colour and skin tone, none of which may change what the cue network finds."""

import cv2
import numpy as np

from training.data import square

SKIN = (40, 135, 80), (255, 180, 130)  # the least and most Y, Cr and Cb of skin, of any tone
LUMA = np.array([0.3, 0.59, 0.11])
LEVELS = np.linspace(0, 1, 256)


def varied(pixels: np.ndarray, has_face: bool, random: np.random.Generator) -> np.ndarray:
    # Most labelled faces are light. Some photos without a face are darkened too, so that it gives nothing away.
    if random.random() < (0.35 if has_face else 0.08):
        pixels = _with_darker_skin(pixels, random.uniform(0.35, 0.8))
    if random.random() < 0.2:  # an enlarged thumbnail
        pixels = square(square(pixels, int(random.integers(80, 170))))
    if random.random() < 0.3:  # deeper or lifted shadows
        pixels = cv2.LUT(pixels, (LEVELS ** np.exp(random.uniform(-0.4, 0.6)) * 255).astype(np.uint8))
    # Last, one matrix changes the saturation, the brightness and the colour cast, and adds an offset.
    saturation = 0 if random.random() < 0.08 else random.uniform(0.6, 1.3)
    mix = saturation * np.eye(3) + (1 - saturation) * LUMA
    gain = random.uniform(0.7, 1.2) * random.uniform(0.92, 1.08, (3, 1))
    return cv2.transform(pixels, np.c_[mix * gain, np.full(3, random.uniform(-20, 25))])


def _with_darker_skin(pixels: np.ndarray, brightness: float) -> np.ndarray:
    skin = cv2.inRange(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb), *map(np.array, SKIN))
    share = cv2.blur(skin, (5, 5)) / np.float32(255)
    return cv2.blendLinear(cv2.convertScaleAbs(pixels, alpha=brightness), pixels, share, 1 - share)
