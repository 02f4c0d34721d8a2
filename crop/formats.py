"""The output formats. To add one that Pillow writes, add a line."""

from typing import NamedTuple


class Format(NamedTuple):
    extension: str
    content_type: str
    has_alpha: bool


FORMATS = {
    "jpeg": Format("jpg", "image/jpeg", False),
    "webp": Format("webp", "image/webp", True),
    "png": Format("png", "image/png", True),
}
