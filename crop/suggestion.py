"""A chosen box, and how it was chosen."""

from typing import TYPE_CHECKING, NamedTuple

from imagebatch.vision.box import Box

if TYPE_CHECKING:  # so that a process which only receives suggestions does not load the compiler
    from imagebatch.vision.backdrop import Colour

Aspect = tuple[float, float]


class Candidate(NamedTuple):
    box: Box
    score: float


class Padding(NamedTuple):
    """For a box that has not the thumbnail's shape, and goes in its middle."""

    canvas: tuple[float, float]  # the thumbnail's width and height, in the photo's pixels
    ground: "Colour | None" = None  # the photo's own, if that is what to pad with


class Suggestion(NamedTuple):
    box: Box
    score: float  # the predicted overlap with a person's crop, less what the box cuts
    method: str  # as in the manifest
    candidates: tuple[Candidate, ...] = ()  # distinct boxes, best first
    padding: Padding | None = None

    @property
    def canvas(self) -> tuple[float, float]:
        return self.padding.canvas if self.padding else (self.box.w, self.box.h)
