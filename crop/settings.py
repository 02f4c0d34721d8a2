"""Settings for choosing and rendering crops."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from crop.formats import FORMATS
from imagebatch.errors import BadInput
from imagebatch.limits import MAX_THUMBNAIL_SIDE
from imagebatch.settings import NOT_IN_RECIPE, Cues, Settings

GENERAL = ""  # the category of the model that serves every other
AUTO_FILL = "auto"
Size = tuple[int, int]
Candidates = Annotated[int, Meta(ge=1, le=20, description="how many distinct boxes to list for an editor")]


def parse_size(text: str) -> Size:
    found = re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", text)
    if not found:
        raise BadInput(f"a size is WIDTHxHEIGHT, such as 256x256, not {text!r}")
    size = int(found[1]), int(found[2])
    if not all(1 <= side <= MAX_THUMBNAIL_SIDE for side in size):
        raise BadInput(f"each side of a size must be from 1 to {MAX_THUMBNAIL_SIDE}, not {text!r}")
    return size


def category_of(name: str | None, known: Collection[str] | None = None) -> str:
    """A category's key, or GENERAL for one that is not `known`."""
    key = (name or "").strip().casefold()
    return key if known is None or key in known else GENERAL


def size_name(size: Size) -> str:
    return "x".join(map(str, size))


@dataclass(frozen=True, kw_only=True)
class CropSettings(Settings):
    cues: Cues = "learned"
    crop_model: Annotated[
        str, Meta(description="a trained crop model, in place of the one that --cues selects", extra=NOT_IN_RECIPE)
    ] = ""
    step: Annotated[float, Meta(ge=0.02, le=0.5, description="the sweep's step, as a share of the short side")] = 0.1
    smallest: Annotated[
        float, Meta(ge=0.2, le=1, description="the smallest window to try, as a share of the largest")
    ] = 0.8
    candidates: Candidates = 1
    fit: Annotated[Literal["crop", "pad"], Meta(description="pad, rather than cut, a subject that cannot fit")] = "crop"
    format: Annotated[str, Meta(description=", ".join(FORMATS))] = "jpeg"
    quality: Annotated[int, Meta(ge=0, le=100, description="JPEG, WebP or AVIF quality; 0 is the format's own")] = 0
    fill: Annotated[
        str,
        Meta(description="the colour behind transparency and padding; auto is white, unless that hides the picture"),
    ] = AUTO_FILL

    def __post_init__(self) -> None:
        from PIL import ImageColor

        super().__post_init__()
        object.__setattr__(self, "format", self.format.lower().replace("jpg", "jpeg"))
        if self.format not in FORMATS:
            raise BadInput(f"format must be one of {', '.join(FORMATS)}, not {self.format!r}")
        try:
            if self.fill != AUTO_FILL:
                ImageColor.getrgb(self.fill)
        except ValueError:
            raise BadInput(f"fill must be auto or a colour, such as white or #202020, not {self.fill!r}") from None


@dataclass(frozen=True, kw_only=True)
class ThumbnailSettings(CropSettings):
    size: Annotated[
        tuple[str, ...], Meta(min_length=1, description="a thumbnail size, WIDTHxHEIGHT", extra=NOT_IN_RECIPE)
    ] = ("256x256",)
    candidates: Candidates = 3
    store: Annotated[
        Literal["files", "packed", "none"], Meta(description="a file each, bytes in the manifest, or boxes only")
    ] = "files"
    thumbnail_root: Annotated[
        str, Meta(description="where the files go, in place of OUTPUT/files", extra=NOT_IN_RECIPE)
    ] = ""
    base_url: Annotated[
        str, Meta(description="the public address of that root, for the manifest's url column", extra=NOT_IN_RECIPE)
    ] = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "size", tuple(dict.fromkeys(size_name(parse_size(size)) for size in self.size)))


@dataclass(frozen=True, kw_only=True)
class CropTraining(Settings):
    cues: Cues = "learned"
    by_category: Annotated[bool, Meta(description="also fit one model for each category")] = False
