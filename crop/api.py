"""Crops of one photo, without Spark. They are safe to call from threads.

A photo is a path, bytes, an open file, a Pillow image or an RGB array. Keyword options are `CropSettings`' fields.
"""

import math
import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from crop.choose import Candidate, Suggestion
from crop.cropper import Cropper
from crop.model import CropModel, load_file
from crop.settings import CropSettings, Size, parse_size, size_name
from imagebatch.errors import BadInput
from imagebatch.model_file import modified_at
from imagebatch.vision.box import Box
from imagebatch.vision.decode import PhotoSource


class Thumbnail(NamedTuple):
    data: bytes
    box: Box
    width: int
    height: int
    score: float
    method: str
    candidates: tuple[Candidate, ...]


def suggest(
    photo: PhotoSource, aspect: tuple[float, float] = (1, 1), *, category: str | None = None, **options: Any
) -> Suggestion:
    """The best box of a shape. `candidates=3` also lists the next best."""
    if len(aspect) != 2 or not all(0 < side < math.inf for side in aspect):
        raise BadInput(f"aspect must be two positive numbers, such as (16, 9), not {aspect!r}")
    return open_photo(photo, [], category, **options).chooser.choose((aspect[0], aspect[1]))


def thumbnails(
    photo: PhotoSource, sizes: Sequence[Size] = ((256, 256),), *, category: str | None = None, **options: Any
) -> list[Thumbnail]:
    """An encoded thumbnail for each (width, height). None depends on the others."""
    if not all(isinstance(size, tuple | list) for size in sizes):
        raise BadInput(f"sizes must be pairs, such as [(256, 256)], not {sizes!r}")
    sizes = [parse_size(size_name(size)) for size in sizes]
    cropper = open_photo(photo, sizes, category, **options)
    chosen = [(size, cropper.choose(size)) for size in sizes]
    return [
        Thumbnail(cropper.render(size, found), width=size[0], height=size[1], **found._asdict())
        for size, found in chosen
    ]


def open_photo(photo: PhotoSource, sizes: Sequence[Size], category: str | None = None, **options: Any) -> Cropper:
    path = os.fspath(options.pop("crop_model", ""))
    settings, model = _prepared(modified_at(path), crop_model=path, **options)
    return Cropper(photo, sizes, model, settings, category)


@lru_cache(maxsize=32)
def _prepared(model_modified: int, **options: Any) -> tuple[CropSettings, CropModel]:
    settings = CropSettings(**options)
    return settings, CropModel.from_file(load_file(settings.cues, settings.crop_model))
