"""From RGB, or premultiplied RGBA, to a file's bytes.

Lossy formats save most by halving the resolution of colour. Photos hide that, but coloured text and graphics smear,
so we keep all of the colour where a picture has sharp edges in it, and wherever a high quality is asked for.
"""

import io
from functools import lru_cache
from typing import Any

import numpy as np
import simplejpeg
from PIL import Image

from imagebatch.vision.compiled import compiled

HIGH_QUALITY = 90  # libvips and ImageMagick keep all colour from here too
SHARP_STEP = 64  # levels by which red or blue, less green, changes between neighbours at a sharp edge of colour
SHARP_SHARE = 0.008  # of the 2 by 2 blocks; about one line of lettering
# What lossless WebP may spend on a pixel: about what a JPEG of a photo does, at the default quality and at 95.
USUAL_BITS, HIGH_QUALITY_BITS = 2.5, 6
QUICK_LOSSLESS = {"lossless": True, "quality": 25, "method": 2}  # here both numbers are effort
AVIF_SPEED = 8  # Pillow's 6 takes three times as long, and saves under a tenth of the bytes


def encode(pixels: np.ndarray, format: str, quality: int, credit: dict[int, bytes]) -> bytes:
    exif = _exif(tuple(credit.items())) if credit else b""
    return _ENCODERS[format](pixels, quality, exif)


def _jpeg(pixels: np.ndarray, quality: int, exif: bytes) -> bytes:
    """simplejpeg is twice as fast as Pillow, with the same bytes, but writes no metadata."""
    keeps_colour = quality >= HIGH_QUALITY or _has_sharp_colour(pixels)
    data = simplejpeg.encode_jpeg(pixels, quality, colorsubsampling="444" if keeps_colour else "420", fastdct=False)
    if not exif:
        return data
    after_jfif = 4 + int.from_bytes(data[4:6])
    exif_segment = b"\xff\xe1" + (len(exif) + 2).to_bytes(2) + exif
    return data[:after_jfif] + exif_segment + data[after_jfif:]


def _webp(pixels: np.ndarray, quality: int, exif: bytes) -> bytes:
    """Lossy WebP always halves colour, so only lossless can keep it. Graphics can afford that, and photos cannot."""
    if _has_sharp_colour(pixels):
        lossless = _with_pillow(pixels, "WEBP", exif=exif, **QUICK_LOSSLESS)
        bits_a_pixel = 8 * (len(lossless) - len(exif)) / pixels[..., 0].size
        if bits_a_pixel <= (HIGH_QUALITY_BITS if quality >= HIGH_QUALITY else USUAL_BITS):
            return lossless
    return _with_pillow(pixels, "WEBP", quality=quality, exif=exif)


def _avif(pixels: np.ndarray, quality: int, exif: bytes) -> bytes:
    """AV1 codes smooth colour so cheaply that halving it saves little. With threads, the bytes would vary."""
    options = {"subsampling": "4:4:4", "speed": AVIF_SPEED, "max_threads": 1}
    return _with_pillow(pixels, "AVIF", quality=quality, exif=exif, **options)


def _png(pixels: np.ndarray, quality: int, exif: bytes) -> bytes:
    return _with_pillow(pixels, "PNG", exif=exif)


_ENCODERS = {"jpeg": _jpeg, "webp": _webp, "avif": _avif, "png": _png}


def _with_pillow(pixels: np.ndarray, format: str, **options: Any) -> bytes:
    image = Image.frombytes("RGB" if pixels.shape[2] == 3 else "RGBa", pixels.shape[1::-1], pixels.tobytes())
    buffer = io.BytesIO()
    image.convert(image.mode.upper()).save(buffer, format, **options)
    return buffer.getvalue()


def _has_sharp_colour(pixels: np.ndarray) -> bool:
    return _sharp_share(pixels) > SHARP_SHARE


@compiled
def _sharp_share(pixels: np.ndarray) -> float:
    """The share of 2 by 2 blocks whose opposite corners differ sharply in colour. Every other row of them is enough."""
    sharp, blocks = 0, 0
    for y in range(0, pixels.shape[0] - 1, 4):
        upper, lower = pixels[y], pixels[y + 1]
        for x in range(0, pixels.shape[1] - 1, 2):
            red = np.int32(upper[x, 0]) - np.int32(lower[x + 1, 0])
            green = np.int32(upper[x, 1]) - np.int32(lower[x + 1, 1])
            blue = np.int32(upper[x, 2]) - np.int32(lower[x + 1, 2])
            sharp += int(max(abs(red - green), abs(blue - green)) > SHARP_STEP)
            blocks += 1
    return sharp / max(blocks, 1)


@lru_cache(maxsize=16)
def _exif(credit: tuple[tuple[int, bytes], ...]) -> bytes:
    exif = Image.Exif()
    exif.update(credit)
    return exif.tobytes()
