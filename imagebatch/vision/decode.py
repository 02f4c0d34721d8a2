"""The one way from a photo, in any form, to its pixels."""

import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from imagebatch.errors import BadInput
from imagebatch.limits import MAX_FILE_BYTES, check_file_size
from imagebatch.vision.photo import Photo
from imagebatch.vision.picture import Picture
from imagebatch.vision.readers import from_array, from_file, from_image

PhotoSource = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | np.ndarray


def decode(source: PhotoSource, spare: Callable[[int, int], float] = lambda width, height: 1) -> Photo:
    """Decode a photo, or raise `BadPhoto`.

    Given the upright size, `spare` says by what factor the caller can let the pixels shrink.
    """
    picture = open_picture(source)
    return picture.shrunk(picture.shrink_within(spare(picture.width, picture.height)))


def open_picture(source: PhotoSource) -> Picture:
    """For a caller that needs one photo at several scales."""
    if isinstance(source, np.ndarray):
        return from_array(source)
    if isinstance(source, Image.Image):
        return from_image(source)
    return from_file(_read_bytes(source))


def _read_bytes(source: str | os.PathLike[str] | bytes | IO[bytes]) -> bytes:
    if isinstance(source, str | os.PathLike):
        check_file_size(os.path.getsize(source))
        return Path(source).read_bytes()
    data = source if isinstance(source, bytes | bytearray | memoryview) else _read_open_file(source)
    check_file_size(len(data))
    return bytes(data)


def _read_open_file(file: IO[bytes]) -> bytes:
    """From its start, as Pillow reads one, so that a buffer that was just written needs no rewinding."""
    if not hasattr(file, "read") or isinstance(file, io.TextIOBase):
        kinds = "a path, bytes, a file open in binary mode, a Pillow image or an RGB array"
        raise BadInput(f"a photo is {kinds}, not {type(file).__name__}")
    if hasattr(file, "seekable") and file.seekable():
        file.seek(0)
    data = bytearray()
    while len(data) <= MAX_FILE_BYTES and (block := file.read(1 << 20)):  # a stream may have no end
        data += block
    return bytes(data)


def practice_photo() -> bytes:
    """A small JPEG on which to load models and compiled code before real work is timed."""
    buffer = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)).save(buffer, "JPEG")
    return buffer.getvalue()
