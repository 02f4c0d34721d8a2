"""Settings for choosing and rendering crops."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal

from msgspec import Meta

from crop.formats import FORMATS
from crop.sizes import Size, Variant, check_density, parse_size, size_name
from imagebatch.errors import BadInput
from imagebatch.settings import NOT_IN_RECIPE, Cues, Settings

GENERAL = ""  # the category of the model that serves every other
AUTO_FILL = "auto"
LEAST_WINDOW = 0.1  # of the largest: under five cells of the network's maps
MOST_DENSITY = 4  # that of any screen
Candidates = Annotated[int, Meta(ge=1, le=20, description="how many distinct boxes to list for an editor")]


def category_of(name: str | None, known: Collection[str] | None = None) -> str:
    """A category's key, or GENERAL for one that is not `known`."""
    key = (name or "").strip().casefold()
    return key if known is None or key in known else GENERAL


@dataclass(frozen=True, kw_only=True)
class CropSettings(Settings):
    cues: Cues = "learned"
    crop_model: Annotated[
        str, Meta(description="your own crop model, in place of the one that --cues selects", extra=NOT_IN_RECIPE)
    ] = ""
    step: Annotated[
        float,
        Meta(
            ge=0.02,
            le=0.5,
            description="the gap between the crops that are tried, as a share of the photo's short side",
        ),
    ] = 0.1
    smallest: Annotated[
        float,
        Meta(ge=0, le=1, description="the smallest crop to try, as a share of the largest; with 0 the model decides"),
    ] = 0
    candidates: Candidates = 1
    fit: Annotated[
        Literal["crop", "pad"],
        Meta(description="for a subject that cannot fit the shape: crop cuts it, and pad keeps it whole"),
    ] = "crop"
    zoom: Annotated[
        Literal["none", "head", "subject"],
        Meta(description="frame more closely: a head with its shoulders, or the subject with an even margin"),
    ] = "none"
    format: Annotated[
        tuple[str, ...], Meta(min_length=1, description=f"a file format: {', '.join(FORMATS)}", extra=NOT_IN_RECIPE)
    ] = ("jpeg",)
    density: Annotated[
        tuple[str, ...],
        Meta(
            min_length=1,
            description="a screen density, from 1x to 4x; at 2x, the size 320x180 is a file of 640x360 pixels",
            extra=NOT_IN_RECIPE,
        ),
    ] = ("1x",)
    never_enlarge: Annotated[
        bool, Meta(description="where a crop has fewer pixels than the size, make a smaller file of the same shape")
    ] = False
    quality: Annotated[
        int, Meta(ge=0, le=100, description="JPEG, WebP or AVIF quality; 0 uses each format's default")
    ] = 0
    fill: Annotated[
        str,
        Meta(
            description="the colour behind transparency and padding, by name or as #rrggbb; "
            "auto is white, unless that hides the picture"
        ),
    ] = AUTO_FILL

    def __post_init__(self) -> None:
        from PIL import ImageColor

        densities = self.density if isinstance(self.density, list | tuple) else [self.density]
        object.__setattr__(self, "density", tuple(f"{value:g}x" for value in sorted(set(map(_density, densities)))))
        super().__post_init__()
        if 0 < self.smallest < LEAST_WINDOW:
            raise BadInput(f"smallest must be from {LEAST_WINDOW} to 1, or 0 for the model's own, not {self.smallest}")
        formats = {name.lower().replace("jpg", "jpeg") for name in self.format}
        if unknown := formats - FORMATS.keys():
            raise BadInput(f"format must be one of {', '.join(FORMATS)}, not {min(unknown)!r}")
        object.__setattr__(self, "format", tuple(name for name in FORMATS if name in formats))
        try:
            if self.fill != AUTO_FILL:
                ImageColor.getrgb(self.fill)
        except ValueError:
            raise BadInput(f"fill must be auto or a colour, such as white or #202020, not {self.fill!r}") from None

    @property
    def variants(self) -> tuple[Variant, ...]:
        """The files of each size. The first is the main one: the commonest format, at the lowest density."""
        return _variants(self.format, self.density)

    def check_sizes(self, sizes: Sequence[Size]) -> None:
        check_density(sizes, [variant.density for variant in self.variants])


@lru_cache(maxsize=32)
def _variants(formats: tuple[str, ...], densities: tuple[str, ...]) -> tuple[Variant, ...]:
    return tuple(Variant(name, float(density.removesuffix("x"))) for density in densities for name in formats)


def _density(typed: object) -> float:
    found = re.fullmatch(r"\s*(\d(?:[.,]\d{1,2})?)\s*[xX×]?\s*", str(typed))
    if not found or not 1 <= (density := float(found[1].replace(",", "."))) <= MOST_DENSITY:
        raise BadInput(f"a density is from 1x to {MOST_DENSITY}x, such as 2x, not {typed!r}")
    return density


@dataclass(frozen=True, kw_only=True)
class ThumbnailSettings(CropSettings):
    size: Annotated[
        tuple[str, ...],
        Meta(
            min_length=1,
            description="WIDTHxHEIGHT, or WIDTHx or xHEIGHT to keep the photo's shape",
            extra=NOT_IN_RECIPE,
        ),
    ] = ("256x256",)
    candidates: Candidates = 3
    store: Annotated[
        Literal["files", "packed", "none"],
        Meta(
            description="where thumbnails go: files writes a file each, packed puts the bytes in the manifest, "
            "and none records only the crop boxes"
        ),
    ] = "files"
    thumbnail_root: Annotated[
        str, Meta(description="the folder that thumbnail files go to, in place of OUTPUT/files", extra=NOT_IN_RECIPE)
    ] = ""
    base_url: Annotated[
        str,
        Meta(
            description="the public address of the thumbnails' folder, for the manifest's url column",
            extra=NOT_IN_RECIPE,
        ),
    ] = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "size", tuple(dict.fromkeys(size_name(parse_size(size)) for size in self.size)))
        self.check_sizes(list(map(parse_size, self.size)))


@dataclass(frozen=True, kw_only=True)
class CropTraining(Settings):
    cues: Cues = "learned"
    by_category: Annotated[bool, Meta(description="also fit one model for each category")] = False
    where_only: Annotated[
        bool,
        Meta(
            description="learn only where to put a large crop, as the shipped models do, and not how tightly you frame"
        ),
    ] = False
