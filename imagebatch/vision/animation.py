"""Which frame stands for an animation."""

from contextlib import suppress

import numpy as np
from PIL import Image

from imagebatch.limits import MAX_PIXELS
from imagebatch.vision.colour import load_as_8_bit

ANIMATED = ("GIF", "PNG", "WEBP", "AVIF")  # in the other formats, further frames are pages or other views
BLANK = 32  # a frame whose levels span less than this shows nothing that a thumbnail would
MOST_FRAMES = 60  # a few seconds, which outlasts a fade
FADED_IN = 0.9  # a frame with this share of a later one's contrast is as good, and is kept for being earlier
SAMPLE_SIDE = 128


def telling_frame(image: Image.Image, first: Image.Image) -> Image.Image:
    """The first frame, unless it is blank. Then it is a later one, at which the picture has faded in."""
    if image.format not in ANIMATED or not getattr(image, "is_animated", False):
        return first
    if np.ptp(_sample(first), axis=0).max() >= BLANK:
        return first
    best, best_contrast = first.copy(), _contrast(first)  # seeking draws over the frame that we hold
    affordable = MAX_PIXELS // (image.width * image.height)
    with suppress(EOFError, OSError, SyntaxError, ValueError):  # the end, or damage, which spares the frames before
        for number in range(1, min(MOST_FRAMES, affordable)):
            image.seek(number)
            frame = load_as_8_bit(image)
            contrast = _contrast(frame)
            if contrast * FADED_IN > best_contrast:
                best, best_contrast = frame.copy(), contrast
    return best


def _contrast(frame: Image.Image) -> float:
    return float(_sample(frame).std(axis=0).max())


def _sample(frame: Image.Image) -> np.ndarray:
    """(n, 4) premultiplied pixels, so that colour which is hidden by transparency does not count."""
    small = frame.convert("RGBA").convert("RGBa").resize((SAMPLE_SIDE, SAMPLE_SIDE), Image.Resampling.BOX)
    return np.asarray(small).reshape(-1, 4)
