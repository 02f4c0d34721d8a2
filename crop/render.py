"""From a box to a thumbnail's bytes."""

import io
from functools import lru_cache

import cv2
import numpy as np
import simplejpeg
from PIL import Image, ImageColor

from crop.candidates import largest_window
from crop.formats import FORMATS
from crop.settings import CropSettings, Size
from imagebatch.vision.box import Box
from imagebatch.vision.photo import Photo, flatten


def render(photo: Photo, box: Box, size: Size, settings: CropSettings, pad: bool = False) -> bytes:
    """A thumbnail of exactly `size`. Its only metadata is the photo's author and copyright."""
    fill = ImageColor.getrgb(settings.fill)[:3]
    pixels = photo.region(box, largest_window(*size, (box.w, box.h)) if pad else size)
    if not FORMATS[settings.format].has_alpha:
        pixels = flatten(pixels, fill)
    if pad:
        across, down = size[0] - pixels.shape[1], size[1] - pixels.shape[0]
        margins = down // 2, down - down // 2, across // 2, across - across // 2
        pixels = cv2.copyMakeBorder(
            pixels, *margins, cv2.BORDER_CONSTANT, value=fill if pixels.shape[2] == 3 else (0,) * 4
        )
    return _encode(pixels, settings, _exif(tuple(photo.credit.items())) if photo.credit else b"")


def _encode(pixels: np.ndarray, settings: CropSettings, exif: bytes) -> bytes:
    if settings.format == "jpeg":  # twice as fast as Pillow, with the same bytes
        data = simplejpeg.encode_jpeg(pixels, settings.quality, colorsubsampling="420", fastdct=False)
        after_jfif = 4 + int.from_bytes(data[4:6])
        return (
            data[:after_jfif] + b"\xff\xe1" + (len(exif) + 2).to_bytes(2) + exif + data[after_jfif:] if exif else data
        )
    image = Image.frombytes("RGB" if pixels.shape[2] == 3 else "RGBa", pixels.shape[1::-1], pixels.tobytes())
    buffer = io.BytesIO()
    image.convert(image.mode.upper()).save(buffer, settings.format, quality=settings.quality, exif=exif)
    return buffer.getvalue()


@lru_cache(maxsize=16)
def _exif(credit: tuple[tuple[int, bytes], ...]) -> bytes:
    exif = Image.Exif()
    exif.update(credit)
    return exif.tobytes()
