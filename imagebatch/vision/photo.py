"""A decoded photo."""

import math
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from imagebatch.vision.box import Box
from imagebatch.vision.resample import LANCZOS, resample

WHITE = (255, 255, 255)


@dataclass(frozen=True)
class Photo:
    """Upright sRGB pixels, perhaps shrunk, of a photo that is `width` by `height` at full size."""

    pixels: np.ndarray  # uint8 RGB, or RGBA with premultiplied alpha so that resampling leaves no dark fringe
    width: int
    height: int
    shrink: int = 1
    origin: tuple[float, float] = (0, 0)  # where the photo starts in the first of the shrunk pixels
    credit: dict[int, bytes] = field(default_factory=dict)  # EXIF author and copyright

    @property
    def frame(self) -> Box:
        return Box(0, 0, self.width, self.height)

    @property
    def has_alpha(self) -> bool:
        return self.pixels.shape[2] == 4

    def region(self, box: Box, size: tuple[int, int], kernel: np.ndarray = LANCZOS) -> np.ndarray:
        """The pixels of a box, which is in full-size pixels, resampled to `size`."""
        x, y, w, h = (value / self.shrink for value in box)
        return resample(self.pixels, (x + self.origin[0], y + self.origin[1], w, h), size, kernel)

    def part(self, box: Box) -> "Photo":
        """A box as a photo of its own, so that nothing outside it bleeds into a region at its edge."""
        x, y = box.x / self.shrink + self.origin[0], box.y / self.shrink + self.origin[1]
        left, top = int(x), int(y)
        pixels = self.pixels[top : math.ceil(y + box.h / self.shrink), left : math.ceil(x + box.w / self.shrink)]
        return replace(self, pixels=pixels.copy(), width=box.w, height=box.h, origin=(x - left, y - top))


def flatten(pixels: np.ndarray, background: tuple[int, ...] = WHITE) -> np.ndarray:
    """Lay premultiplied RGBA on a colour. RGB comes back as it is."""
    if pixels.shape[2] == 3:
        return pixels
    colour = np.array(background[:3], float)
    return cv2.transform(pixels, np.c_[np.eye(3), -colour / 255, colour])
