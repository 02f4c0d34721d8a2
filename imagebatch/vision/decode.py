"""The one decode function."""

import io
import os
import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from imagebatch.errors import BadInput, BadPhoto, Status
from imagebatch.limits import MAX_PIXELS, check_file_size
from imagebatch.vision.colour import load_as_8_bit, to_srgb
from imagebatch.vision.jpeg import SHRINKS, decode_jpeg
from imagebatch.vision.metadata import read_metadata
from imagebatch.vision.photo import Photo

PhotoSource = str | os.PathLike[str] | bytes | np.ndarray

# The only decoders that ever run, by how a file starts. None of them starts another program.
_DECODERS = (
    (rb"\xff\xd8\xff", "PIL.JpegImagePlugin", "JpegImageFile"),
    (rb"\x89PNG", "PIL.PngImagePlugin", "PngImageFile"),
    (rb"RIFF....WEBP", "PIL.WebPImagePlugin", "WebPImageFile"),
    (rb"GIF8[79]a", "PIL.GifImagePlugin", "GifImageFile"),
    (rb"II[*+]\0|MM\0[*+]", "PIL.TiffImagePlugin", "TiffImageFile"),
    (rb"BM.{12}.\0\0\0", "PIL.BmpImagePlugin", "BmpImageFile"),
    (rb"....ftyp(.{4}){0,6}avi[fs]", "PIL.AvifImagePlugin", "AvifImageFile"),
    (rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)", "pillow_heif", "HeifImageFile"),
)
# For each EXIF orientation: whether to transpose, then whether to mirror across and down.
_TURNS = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1), 8: (1, 0, 1)}


def decode(source: PhotoSource, spare: Callable[[int, int], float] = lambda width, height: 1) -> Photo:
    """Decode a path, bytes or an RGB array, or raise `BadPhoto`.

    Given the upright size, `spare` says by what factor the caller can let the pixels shrink.
    """
    if isinstance(source, np.ndarray):
        return _from_array(source)
    data = read_bytes(source)
    opener = _opener(data)
    try:
        return _decode(opener(io.BytesIO(data)), data, spare)
    except (BadPhoto, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise BadPhoto(Status.TOO_MANY_PIXELS, str(error)) from None
    except Exception as error:  # on damaged files the decoders raise almost every kind
        cut_short = re.search("truncated|end of file|not enough (image )?data", str(error), re.IGNORECASE)
        raise BadPhoto(Status.TRUNCATED if cut_short else Status.CORRUPT, str(error).strip() or repr(error)) from error


def read_bytes(source: str | os.PathLike[str] | bytes) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        check_file_size(len(source))
        return bytes(source)
    check_file_size(os.path.getsize(source))
    return Path(source).read_bytes()


def _opener(data: bytes) -> Callable[[io.BytesIO], Image.Image]:
    if not data:
        raise BadPhoto(Status.EMPTY_FILE, "the file is empty")
    for signature, module, name in _DECODERS:
        if re.match(signature, data, re.DOTALL):
            return getattr(import_module(module), name)
    kind = "a web page or XML" if data[:64].lstrip().startswith(b"<") else "of another kind"
    raise BadPhoto(Status.UNKNOWN_FORMAT, f"the file is {kind}, not JPEG, PNG, WebP, GIF, TIFF, BMP, HEIC or AVIF")


def _decode(image: Image.Image, data: bytes, spare: Callable[[int, int], float]) -> Photo:
    if image.width * image.height > MAX_PIXELS:
        raise BadPhoto(Status.TOO_MANY_PIXELS, f"{image.width}x{image.height} is over {MAX_PIXELS:,} pixels")
    profile = image.info.get("icc_profile")
    is_jpeg = image.format == "JPEG"
    loaded = image if is_jpeg else load_as_8_bit(image)
    orientation, credit = read_metadata(image)  # after loading, because the TIFF and HEIC decoders turn the pixels
    transpose, across, down = _TURNS.get(orientation, (0, 0, 0))
    width, height = loaded.size[::-1] if transpose else loaded.size
    most = max(min(spare(width, height), width, height), 1)
    if is_jpeg:
        shrink = next(factor for factor in SHRINKS if factor <= most)
        pixels = to_srgb(decode_jpeg(data, image, shrink), profile)
    else:
        shrink = max(int(most / 2), 1)  # averaging blocks is crude, so leave a factor of two to Lanczos
        pixels = to_srgb(loaded.reduce(shrink) if shrink > 1 else loaded, profile)
    if transpose:
        pixels = cv2.transpose(pixels)
    if across or down:
        pixels = cv2.flip(pixels, across - 2 * (across and down))
    origin = across * (pixels.shape[1] - width / shrink), down * (pixels.shape[0] - height / shrink)
    return Photo(pixels, width, height, shrink, origin, credit)


def _from_array(pixels: np.ndarray) -> Photo:
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise BadInput(f"an array must be (height, width, 3) uint8 RGB, not {pixels.shape} {pixels.dtype}")
    return Photo(np.require(pixels, requirements=["C", "W"]), pixels.shape[1], pixels.shape[0])


def practice_photo() -> bytes:
    """A small JPEG on which to load models and compiled code before real work is timed."""
    buffer = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)).save(buffer, "JPEG")
    return buffer.getvalue()
