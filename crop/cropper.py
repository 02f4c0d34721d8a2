"""One photo and its thumbnails.

A box depends on the photo, the shape and the settings alone, and a thumbnail's bytes on those and its size. So the
scale at which we analyse follows from the photo, and the scale from which we render from one box and one size.
"""

from collections.abc import Sequence

from PIL import ImageColor

from crop.candidates import is_in_shape, largest_window, window_around
from crop.choose import Chooser, Suggestion
from crop.model import CropModel
from crop.render import render
from crop.settings import AUTO_FILL, CropSettings, Size
from imagebatch.vision.box import Box, intersection
from imagebatch.vision.decode import PhotoSource, open_picture
from imagebatch.vision.picture import LEFT_TO_LANCZOS, fixed_shrink
from imagebatch.vision.view import View

# The least short side at which we analyse. The cues need far less, but these pixels then also serve thumbnails of
# up to about 320 pixels, and decoding a JPEG again costs nearly as much at any scale.
WORKING_SIDE = 640


class Cropper:
    """It is for one thread. `sizes` changes nothing: any size can be asked for later, with the same result."""

    def __init__(
        self,
        source: PhotoSource,
        sizes: Sequence[Size],
        model: CropModel,
        settings: CropSettings,
        category: str | None = None,
    ) -> None:
        self._picture, self.settings = open_picture(source), settings
        self.photo = self._picture.shrunk(fixed_shrink(min(self._picture.width, self._picture.height) / WORKING_SIDE))
        self._by_shrink = {self.photo.shrink: self.photo}
        self.view = View(self.photo)
        self.chooser = Chooser(self.view, model, settings, category)

    def choose(self, size: Size) -> Suggestion:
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

    def render(self, size: Size, suggestion: Suggestion) -> bytes:
        box, content = suggestion.box, self.chooser.content
        reduction = max(box.w / size[0], box.h / size[1])
        shrink = min(fixed_shrink(reduction / LEFT_TO_LANCZOS), self.photo.shrink)
        if shrink not in self._by_shrink:
            self._by_shrink[shrink] = self._picture.shrunk(shrink)
        photo = self._by_shrink[shrink]
        if content != photo.frame and intersection(box, content) == box.w * box.h:  # or a bar would tint the edge
            photo, box = photo.part(content), box.moved(-content.x, -content.y)
        return render(photo, box, size, self.settings, self._fill(), suggestion.method == "padded")

    def _fill(self) -> tuple[int, ...]:
        return self.view.backdrop if self.settings.fill == AUTO_FILL else ImageColor.getrgb(self.settings.fill)[:3]
