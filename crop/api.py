"""Crops of one photo, without Spark. They are safe to call from threads.

A photo is a path, bytes, an open file, a Pillow image or an RGB array. Keyword options are `CropSettings`' fields.
"""

import math
import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from crop.contents import Contents
from crop.cropper import Cropper
from crop.model import CropModel, load_file
from crop.placeholder import Placeholder, placeholder_of
from crop.settings import CropSettings
from crop.sizes import parse_size
from crop.suggestion import Candidate, Suggestion
from imagebatch.errors import BadInput
from imagebatch.model_file import modified_at
from imagebatch.vision.box import Box
from imagebatch.vision.decode import PhotoSource, decode
from imagebatch.vision.photo import flatten


class Thumbnail(NamedTuple):
    data: bytes
    box: Box
    width: int
    height: int
    score: float
    method: str
    candidates: tuple[Candidate, ...]
    format: str
    density: float

    @property
    def placeholder(self) -> Placeholder:
        """Worked out when it is asked for."""
        return placeholder_of(flatten(decode(self.data).pixels))


def suggest(
    photo: PhotoSource, aspect: tuple[float, float] = (1, 1), *, category: str | None = None, **options: Any
) -> Suggestion:
    """The best box of a shape. `candidates=3` also lists the next best."""
    if len(aspect) != 2 or not all(0 < side < math.inf for side in aspect):
        raise BadInput(f"aspect must be two positive numbers, such as (16, 9), not {aspect!r}")
    return open_photo(photo, category, **options).chooser.choose((aspect[0], aspect[1]))


def find_contents(photo: PhotoSource) -> Contents:
    """The main heads, and the subject's box."""
    return open_photo(photo).chooser.contents


def thumbnails(
    photo: PhotoSource,
    sizes: Sequence[tuple[int | None, int | None]] = ((256, 256),),
    *,
    category: str | None = None,
    **options: Any,
) -> list[Thumbnail]:
    """An encoded thumbnail for each (width, height), density and format. A side of None keeps the photo's shape."""
    if not all(isinstance(size, tuple | list) for size in sizes):
        raise BadInput(f"sizes must be pairs, such as [(256, 256)], not {sizes!r}")
    wanted = [parse_size("x".join("" if side is None else str(side) for side in size)) for size in sizes]
    cropper, made = open_photo(photo, category, **options), []
    cropper.settings.check_sizes(wanted)
    for size in wanted:
        chosen = cropper.choose(size)
        for variant in cropper.settings.variants:
            file = cropper.render(size, chosen, variant)
            how = chosen.score, chosen.method, chosen.candidates
            made.append(Thumbnail(file.data, chosen.box, file.width, file.height, *how, *variant))
    return made


def open_photo(photo: PhotoSource, category: str | None = None, **options: Any) -> Cropper:
    path = os.fspath(options.pop("crop_model", ""))
    hashable = {name: tuple(value) if isinstance(value, list) else value for name, value in options.items()}
    settings, model = _prepared(modified_at(path), crop_model=path, **hashable)
    return Cropper(photo, model, settings, category)


@lru_cache(maxsize=32)
def _prepared(model_modified: int, **options: Any) -> tuple[CropSettings, CropModel]:
    settings = CropSettings(**options)
    return settings, CropModel.from_file(load_file(settings.cues, settings.crop_model))
