"""JPEG pixels through libjpeg-turbo, which, unlike Pillow, says when it had to fill a gap with grey."""

import numpy as np
import simplejpeg
from PIL import Image

from imagebatch.errors import BadPhoto, Status

SHRINKS = (8, 4, 2, 1)  # the scales that libjpeg-turbo has vector code for
END_MARKER = b"\xff\xd9"
_LOST_PIXELS = ("bad Huffman code", "bad arithmetic code", "instead of RST")


def decode_jpeg(data: bytes, header: Image.Image, shrink: int) -> np.ndarray | Image.Image:
    """An RGB array, or a Pillow image for grey, CMYK and odd files, at 1/`shrink` of the full size."""
    width, height = (-(-side // shrink) for side in header.size)
    # With the marker added, a file that lacks nothing else is sound, and a cut one still runs out of data.
    data = data if data.endswith(END_MARKER) else data + END_MARKER
    space = {"L": "GRAY", "CMYK": "CMYK"}.get(header.mode, "RGB")
    try:
        pixels = simplejpeg.decode_jpeg(data, space, min_width=width, min_height=height, min_factor=shrink)
    except ValueError as error:
        if "premature end" in str(error).lower():
            raise BadPhoto(Status.TRUNCATED, "the JPEG data ends before the picture does") from None
        if any(warning in str(error) for warning in _LOST_PIXELS):
            raise BadPhoto(Status.CORRUPT, str(error)) from None
        return _decode_despite_quirks(header, shrink)
    if pixels.shape[:2] != (height, width):  # several scales give a tiny picture the same short side
        return _decode_despite_quirks(header, shrink)
    if space == "RGB":
        return pixels
    return Image.frombytes(header.mode, (width, height), pixels.tobytes(), "raw", "L" if space == "GRAY" else "CMYK;I")


def _decode_despite_quirks(image: Image.Image, shrink: int) -> Image.Image:
    """For stray bytes, unusual subsampling and the like. Only the first warning is told, so look for the grey."""
    image.draft(None, (image.width // shrink, image.height // shrink))
    levels = np.asarray(image)
    if np.isin(levels[-1, -16:], (127, 128)).all() and not np.isin(levels[0], (127, 128)).all():
        raise BadPhoto(Status.TRUNCATED, "the JPEG data ends before the picture does")
    return image
