"""One photo, decoded once, and its thumbnails."""

from collections.abc import Sequence

import numpy as np

from crop.candidates import is_in_shape, largest_window, window_around
from crop.choose import Chooser, Suggestion
from crop.model import CropModel
from crop.render import render
from crop.settings import CropSettings, Size
from imagebatch.vision.box import Box
from imagebatch.vision.decode import PhotoSource, decode, read_bytes
from imagebatch.vision.view import View, spare_for_cues

HEADROOM = 1.15  # most boxes are the largest window or nearly; a smaller one may cost a second decode


class Cropper:
    def __init__(
        self,
        source: PhotoSource,
        sizes: Sequence[Size],
        model: CropModel,
        settings: CropSettings,
        category: str | None = None,
    ) -> None:
        def spare(width: int, height: int) -> float:
            to_spare = [min(width / w, height / h) / HEADROOM for w, h in sizes]
            return min([spare_for_cues(width, height), *to_spare])

        self.source = source if isinstance(source, np.ndarray) else read_bytes(source)
        self.photo, self.settings = decode(self.source, spare), settings
        self.chooser = Chooser(View(self.photo), model, settings, category)

    def choose(self, size: Size) -> Suggestion:
        return self.chooser.choose(size, least_width=size[0])

    def focused(self, size: Size, x: float, y: float) -> Suggestion:
        """The largest window around an editor's focal point, which is in fractions."""
        frame = self.photo.width, self.photo.height
        return Suggestion(window_around(*frame, largest_window(*frame, size), x, y), 1.0, "focus")

    def boxed(self, size: Size, box: Box) -> Suggestion:
        """An editor's box, trimmed about its centre to the size's shape."""
        if not is_in_shape(box.w, box.h, size):
            inner = window_around(box.w, box.h, largest_window(box.w, box.h, size))
            box = inner._replace(x=box.x + inner.x, y=box.y + inner.y)
        return Suggestion(box, 1.0, "box")

    def render(self, size: Size, suggestion: Suggestion) -> bytes:
        to_spare = max(suggestion.box.w / size[0], suggestion.box.h / size[1], 1)
        if self.photo.shrink > to_spare:
            self.photo = decode(self.source, lambda width, height: to_spare)
        return render(self.photo, suggestion.box, size, self.settings, suggestion.method == "padded")
