"""The colour on which to lay a picture that has transparency."""

import cv2
import numpy as np

from imagebatch.vision.photo import WHITE

Colour = tuple[int, int, int]
# In order of preference. Grey is for a picture with both white parts and black ones.
BACKDROPS: tuple[Colour, ...] = (WHITE, (32, 32, 32), (128, 128, 128))
FAINTEST_ALPHA = 8  # below this is the dust around a cut-out
VISIBLE = 40  # levels; a shape that nowhere differs from the backdrop by this much is lost on it
TOLERATED = 0.1  # of the picture may be lost, since a sparkle or a highlight is no reason to leave white


def backdrop_for(pixels: np.ndarray) -> Colour:
    """White, unless it would hide part of these premultiplied pixels, such as a logo's white letters.

    Each separate shape is judged whole, so that a white product with some shading or a label stays on white.
    """
    if pixels.shape[2] == 3:
        return WHITE
    is_drawn = pixels[..., 3] >= FAINTEST_ALPHA
    shapes = cv2.connectedComponents(is_drawn.view(np.uint8))[1][is_drawn]
    alpha = pixels[is_drawn, 3].astype(float)
    colours = pixels[is_drawn, :3] * (255 / alpha[:, None])
    for backdrop in BACKDROPS:
        stands_out = np.abs(colours - backdrop).max(1) >= VISIBLE
        is_lost = ~np.isin(shapes, shapes[stands_out])
        if alpha[is_lost].sum() <= TOLERATED * alpha.sum():
            return backdrop
    return WHITE
