"""One photo and its thumbnails.

A box depends on the photo, the shape and the settings alone, and a thumbnail's bytes on those and its size. So the
scale at which we analyse follows from the photo, and the scale from which we render from one box and one size.
"""

from typing import NamedTuple

import numpy as np
from PIL import ImageColor

from crop.candidates import is_in_shape, largest_window, window_around
from crop.choose import Chooser
from crop.encode import encode
from crop.formats import FORMATS
from crop.model import CropModel
from crop.placeholder import Placeholder, placeholder_of
from crop.render import finished, part_filled
from crop.settings import AUTO_FILL, CropSettings
from crop.sizes import FREE, Size, Variant, pixel_size
from crop.suggestion import Candidate, Suggestion
from imagebatch.vision.box import Box, intersection
from imagebatch.vision.decode import PhotoSource, open_picture
from imagebatch.vision.picture import Picture
from imagebatch.vision.view import View

# We analyse the pixels that would also serve a thumbnail of this size. The cues need far fewer, but decoding a JPEG
# again costs nearly as much at any scale. A small photo is soon decoded again, so it need serve less.
SERVED, SERVED_BY_SMALL_PHOTO = (320, 320), (320, 256)
SMALL_PHOTO_PIXELS = 1_500_000


class Rendition(NamedTuple):
    data: bytes
    width: int
    height: int


class Cropper:
    """Chooses and renders one photo's thumbnails. It keeps what it has decoded, so threads must not share one."""

    def __init__(
        self, source: PhotoSource, model: CropModel, settings: CropSettings, category: str | None = None
    ) -> None:
        self._picture, self.settings = open_picture(source), settings
        self.photo = self._picture.shrunk(_working_shrink(self._picture))
        self._by_shrink = {self.photo.shrink: self.photo}
        self.view = View(self.photo)
        self.chooser = Chooser(self.view, model, settings, category)
        self._last_pixels: dict[tuple[Box, Size], np.ndarray] = {}  # which the next format may want too

    def choose(self, size: Size) -> Suggestion:
        if FREE in size:
            return Suggestion(self.photo.frame, 1.0, "whole", (Candidate(self.photo.frame, 1.0),))
        return self.chooser.choose(size)

    def focused(self, size: Size, x: float, y: float) -> Suggestion:
        """The largest window around an editor's focal point, which is in fractions."""
        frame = self.photo.width, self.photo.height
        return Suggestion(window_around(*frame, largest_window(*frame, size), x, y), 1.0, "focus")

    def boxed(self, size: Size, box: Box) -> Suggestion:
        """An editor's box, trimmed about its centre to the size's shape."""
        if not is_in_shape(box.w, box.h, size):
            box = window_around(box.w, box.h, largest_window(box.w, box.h, size)).moved(box.x, box.y)
        return Suggestion(box, 1.0, "box")

    def pixel_size(self, size: Size, suggestion: Suggestion, variant: Variant) -> Size:
        return pixel_size(size, variant.density, suggestion.canvas, self.settings.never_enlarge)

    def render(self, size: Size, suggestion: Suggestion, variant: Variant) -> Rendition:
        """Its only metadata is the photo's author and copyright."""
        size, kind = self.pixel_size(size, suggestion, variant), FORMATS[variant.format]
        key = suggestion.box, part_filled(size, suggestion)
        if key not in self._last_pixels:
            self._last_pixels = {key: self._resampled(*key)}
        pixels = finished(self._last_pixels[key], size, self._fill(suggestion), kind.has_alpha)
        data = encode(pixels, variant.format, self.settings.quality or kind.default_quality, self.photo.credit)
        return Rendition(data, *size)

    def placeholder(self, suggestion: Suggestion) -> Placeholder:
        """From the small copy that analysis has made already."""
        squeezed, box = self.view.squeezed, suggestion.box
        x, y, w, h = Box.from_fractions(box.fractions(self.photo.width, self.photo.height), *squeezed.shape[1::-1])
        padded = round(w * suggestion.canvas[0] / box.w), round(h * suggestion.canvas[1] / box.h)
        pixels = finished(squeezed[y : y + h, x : x + w], padded, self._fill(suggestion), keeps_alpha=False)
        return placeholder_of(pixels)

    def _resampled(self, box: Box, size: Size) -> np.ndarray:
        content, reduction = self.chooser.content, max(box.w / size[0], box.h / size[1])
        shrink = min(self._picture.shrink_for_thumbnail(reduction), self.photo.shrink)
        if shrink not in self._by_shrink:
            self._by_shrink[shrink] = self._picture.shrunk(shrink)
        photo = self._by_shrink[shrink]
        if content != photo.frame and intersection(box, content) == box.w * box.h:  # or a bar would tint the edge
            photo, box = photo.part(content), box.moved(-content.x, -content.y)
        return photo.region(box, size)

    def _fill(self, suggestion: Suggestion) -> tuple[int, ...]:
        if self.settings.fill != AUTO_FILL:
            return ImageColor.getrgb(self.settings.fill)[:3]
        return (suggestion.padding and suggestion.padding.ground) or self.view.backdrop


def _working_shrink(picture: Picture) -> int:
    is_small = picture.width * picture.height < SMALL_PHOTO_PIXELS
    width, height = SERVED_BY_SMALL_PHOTO if is_small else SERVED
    return picture.shrink_for_thumbnail(min(picture.width / width, picture.height / height))
