"""TIFF has more layouts than Pillow knows. libvips rewrites the others as plain TIFFs, which Pillow then reads."""

import io
import math
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import (
    BITSPERSAMPLE,
    PHOTOMETRIC_INTERPRETATION,
    PLANAR_CONFIGURATION,
    SAMPLEFORMAT,
    SAMPLESPERPIXEL,
    TiffImageFile,
)

from imagebatch.errors import BadPhoto, Status
from imagebatch.vision.failures import blamed_on_the_file, check_pixel_count
from imagebatch.vision.libvips import libvips
from imagebatch.vision.metadata import ARTIST, COPYRIGHT, DAMAGED

SEPARATE_PLANES, WHITE_IS_ZERO, BLACK_IS_ZERO, UNSIGNED = 2, 0, 1, 1  # values of the tags above
# The level of white in each of libvips's number formats. In the rest it is 1, or the highest level if that is more.
_WHITE = {"uchar": 255, "char": 127, "ushort": 65535, "short": 32767}
IPTC = "iptc-data"
BRIGHTEST_LIGHT = 64  # floats that go higher are levels, such as 0 to 255, and not light with white at 1


def open_tiff(file: io.BytesIO) -> Image.Image:
    """The first page, loaded."""
    tags = _read_tags(file)
    _refuse_what_neither_reads(tags)
    if not _pillow_misreads(tags) and (image := _loaded_by_pillow(file)):
        return image
    plain = TiffImageFile(io.BytesIO(_rewritten(file.getvalue())))
    plain.getexif().update({tag: tags[tag] for tag in (ARTIST, COPYRIGHT) if tag in tags})  # libvips drops these
    return plain


def _read_tags(file: io.BytesIO) -> Image.Exif:
    tags = Image.Exif()
    with suppress(*DAMAGED):  # the decoders will say what is wrong
        tags.load_from_fp(file)
    file.seek(0)
    return tags


def _highest(tags: Image.Exif, tag: int) -> int:
    """Of a tag that has one number, or one for each channel, and that means 1 if it is absent."""
    return int(np.max(tags.get(tag, 1)))


def _refuse_what_neither_reads(tags: Image.Exif) -> None:
    if _highest(tags, BITSPERSAMPLE) > 32:
        raise BadPhoto(Status.UNSUPPORTED, "the TIFF has over 32 bits a sample")
    is_grey = tags.get(PHOTOMETRIC_INTERPRETATION) in (WHITE_IS_ZERO, BLACK_IS_ZERO)
    if is_grey and _highest(tags, SAMPLESPERPIXEL) > 1 and tags.get(PLANAR_CONFIGURATION) == SEPARATE_PLANES:
        raise BadPhoto(Status.UNSUPPORTED, "the TIFF has grey and further channels in separate planes")


def _pillow_misreads(tags: Image.Exif) -> bool:
    """Layouts for which it may give wrong pixels and no error."""
    bits = _highest(tags, BITSPERSAMPLE)
    if bits > 16 or _highest(tags, SAMPLEFORMAT) != UNSIGNED:
        return True
    is_planar = tags.get(PLANAR_CONFIGURATION) == SEPARATE_PLANES
    return bits > 8 and (is_planar or tags.get(PHOTOMETRIC_INTERPRETATION) == WHITE_IS_ZERO)


def _loaded_by_pillow(file: io.BytesIO) -> Image.Image | None:
    """None where libvips may do better."""
    try:
        with blamed_on_the_file():
            image = TiffImageFile(file)
            check_pixel_count(*image.size)
            image.load()
    except BadPhoto as error:
        if error.status in (Status.CORRUPT, Status.UNSUPPORTED):
            return None
        raise
    return image


def _rewritten(data: bytes) -> bytes:
    """As 8-bit grey or RGB, with its alpha, orientation, profile, XMP and IPTC."""
    image = libvips().Image.tiffload_buffer(data, fail_on="error")
    check_pixel_count(image.width, image.height)
    if image.interpretation == "cmyk":  # Pillow has no mode for it with alpha
        image = image.icc_transform("srgb", embedded=True, input_profile="cmyk", intent="perceptual", depth=8)
    elif _is_device_independent(image):
        image = image.colourspace("srgb").copy()
        image.remove("icc-profile-data")
    plain = _as_8_bit(image)
    if plain.get_typeof(IPTC):  # libvips 8.18 writes only the first quarter of it, and padding is harmless
        plain.set(IPTC, plain.get(IPTC).ljust(4 * len(plain.get(IPTC)), b"\0"))
    return plain.tiffsave_buffer()


def _is_device_independent(image: Any) -> bool:
    is_light = image.interpretation == "scrgb" and image.max() <= BRIGHTEST_LIGHT
    return is_light or image.interpretation in ("lab", "labs", "labq", "xyz")


def _as_8_bit(image: Any) -> Any:
    """Channels beyond the colours and one alpha, such as saved selections, are dropped."""
    is_grey = image.bands < 3 or image.interpretation in ("b-w", "grey16")
    colours = 1 if is_grey else 3
    image = image[: colours + 1 if image.bands == colours + 1 else colours]
    image = (abs(image) < math.inf).ifthenelse(image, 0) if image.format == "float" else image  # no NaN or infinity
    white = _WHITE.get(image.format) or max(image.max(), 1)
    return (image * (255 / white) + 0.5).cast("uchar").copy(interpretation="b-w" if is_grey else "srgb")
