"""Sizes as users name them, and the files that are made of each."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from imagebatch.errors import BadInput

Size = tuple[int, int]
FREE = 0  # a side that follows from the photo's shape
MAX_SIDE = 8192


class Variant(NamedTuple):
    """One of the files of a size."""

    format: str
    density: float

    @property
    def name(self) -> str:
        return f"{self.format}@{self.density:g}x"


@lru_cache(maxsize=256)
def parse_size(text: str) -> Size:
    found = re.fullmatch(r"\s*(\d{0,9})\s*[xX×]\s*(\d{0,9})\s*", text)
    if not found or not any(found.groups()):
        raise BadInput(f"a size is WIDTHxHEIGHT, such as 256x256, or 320x to keep the photo's shape; not {text!r}")
    if not all(1 <= int(side) <= MAX_SIDE for side in found.groups() if side):
        raise BadInput(f"each side of a size must be from 1 to {MAX_SIDE}, not {text!r}")
    return int(found[1] or FREE), int(found[2] or FREE)


def size_name(size: Size) -> str:
    return "x".join(str(side) if side else "" for side in size)


def check_density(sizes: Sequence[Size], densities: Sequence[float]) -> None:
    if sizes and (longest := max(map(max, sizes)) * max(densities)) > MAX_SIDE:
        raise BadInput(f"at a density of {max(densities):g}, a side would be {longest:g} pixels, over {MAX_SIDE}")


def pixel_size(size: Size, density: float, box: tuple[float, float], never_enlarge: bool) -> Size:
    """The thumbnail's own width and height, for a box with these sides, its padding included."""
    width, height = size[0] * density, size[1] * density
    if FREE in size:
        width, height = width or height * box[0] / box[1], height or width * box[1] / box[0]
    enlargement = min(width / box[0], height / box[1])
    excess = max(enlargement if never_enlarge else 1, max(width, height) / MAX_SIDE, 1)
    return max(round(width / excess), 1), max(round(height / excess), 1)
