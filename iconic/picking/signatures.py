"""A photo's signature: a tiny copy of it without its plain margins, by which its copies are known."""

import cv2
import numpy as np

from iconic.ranking.damage import blockiness
from imagebatch.vision.compiled import compiled
from imagebatch.vision.photo import WHITE, flatten
from imagebatch.vision.resample import TRIANGLE, resample
from imagebatch.vision.view import View

SIDE = 48  # enough to show the hands of a watch or the hem of a skirt
COLOUR_SIDE = SIDE // 2  # as in a JPEG, which keeps no finer colour
NEUTRAL = 128  # the Cr and Cb of any grey
FAINTEST_COLOUR = 2  # levels from that: rounding leaves no more in a greyscale picture
THOUSAND = 1000
LAYOUT = np.dtype(
    [
        ("grey", np.uint8, (SIDE, SIDE)),
        ("colour", np.uint8, (COLOUR_SIDE, COLOUR_SIDE, 2)),  # Cr and Cb
        ("content_share", "<u2"),  # in thousandths of the photo's area, inside its plain margins
        ("blockiness", "<u2"),  # in thousandths
    ]
)
PLAIN_RANGE = 20  # levels along a line of a margin: what JPEG's ringing leaves beside a picture's edge
SEAM = 1  # pixels in which a margin and the picture are blended
SMALLEST_CONTENT = 16  # pixels a side; with less, the margins are the picture
MOST_MARGINS = 3  # a frame, its mount, and the picture's own plain ground
NEARLY_WHITE = 235
MOST_WHITE = 0.05  # of a transparent picture's ink; with more, it is laid on grey, where its shape shows
GREY = (128, 128, 128)


def signature(view: View) -> np.ndarray:
    """One uint8 vector, in `LAYOUT`."""
    pixels = _on_a_ground_that_shows(view.squeezed)
    x, y, w, h = _content(pixels)
    tiny = cv2.cvtColor(resample(pixels, (x, y, w, h), (SIDE, SIDE), TRIANGLE), cv2.COLOR_RGB2YCrCb)
    record = np.zeros(1, LAYOUT)
    record["grey"] = tiny[..., 0]
    record["colour"] = cv2.resize(tiny, (COLOUR_SIDE, COLOUR_SIDE), interpolation=cv2.INTER_AREA)[..., 1:]
    record["content_share"] = round(THOUSAND * w * h / (pixels.shape[0] * pixels.shape[1]))
    record["blockiness"] = round(THOUSAND * blockiness(view.photo))
    return record.view(np.uint8)


def unpack(signatures: np.ndarray) -> np.ndarray:
    """(photos,) records in `LAYOUT`, from a (photos, length) stack of signatures."""
    return np.ascontiguousarray(signatures).view(LAYOUT)[:, 0]


def is_greyscale(colour: np.ndarray) -> np.ndarray:
    """For one (side, side, 2) colour plane, or for each of a stack."""
    plane = (-3, -2, -1)
    return (colour.min(plane) >= NEUTRAL - FAINTEST_COLOUR) & (colour.max(plane) <= NEUTRAL + FAINTEST_COLOUR)


def _on_a_ground_that_shows(pixels: np.ndarray) -> np.ndarray:
    """RGB. White is tried first, because that is what a transparent picture's JPEG copies are laid on.

    `View.backdrop` is not strict enough: it stays white if any part of a shape shows, and the rest may differ.
    """
    on_white = flatten(pixels, WHITE)
    if pixels.shape[2] == 3:
        return on_white
    is_ink = pixels[..., 3] > pixels[..., 3].max() // 2
    white_ink = is_ink & (on_white.min(2) >= NEARLY_WHITE)
    return flatten(pixels, GREY) if white_ink.sum() > MOST_WHITE * is_ink.sum() else on_white


def _content(pixels: np.ndarray) -> tuple[int, int, int, int]:
    """The x, y, w, h of what is left when plain rows and columns are peeled from each side.

    A border cannot be told from a product's plain ground, so both go. A copy then has the same content with a
    border as without.
    """
    x, y, w, h = 0, 0, pixels.shape[1], pixels.shape[0]
    for _ in range(MOST_MARGINS):
        left, top, right, bottom = _plain_margins(pixels, x, y, w, h)
        if left + top + right + bottom == 0 or min(w - left - right, h - top - bottom) < SMALLEST_CONTENT:
            break
        x, y, w, h = x + left, y + top, w - left - right, h - top - bottom
    return x, y, w, h


@compiled
def _plain_margins(pixels: np.ndarray, x: int, y: int, w: int, h: int) -> tuple[int, int, int, int]:
    """The depths of a region's left, top, right and bottom margins."""
    rows = pixels[y : y + h, x : x + w]
    columns = rows.transpose(1, 0, 2)
    return _plain_depth(columns), _plain_depth(rows), _plain_depth(columns[::-1]), _plain_depth(rows[::-1])


@compiled
def _plain_depth(lines: np.ndarray) -> int:
    """How many of the first (lines, length, 3) lines are plain, with the seam after them."""
    for depth in range(len(lines)):
        for channel in range(3):
            lowest, highest = 255, 0
            for level in lines[depth, :, channel]:
                lowest, highest = min(lowest, int(level)), max(highest, int(level))
            if highest - lowest > PLAIN_RANGE:
                return depth + SEAM if depth else 0
    return len(lines)
