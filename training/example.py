"""A labelled picture, and the changes of frame that carry its labels along."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from imagebatch.vision.network import MAP_SIDE, SIDE
from training.data import square
from training.targets import NO_HEADS, centres, cover, placed_in, seen_through

SUBJECT, EXTENT = range(2)  # the layers of `Example.maps`
UNKNOWN = -1.0
SAME_FRAME = 0.75  # of each side; what people keep depends on the frame, so a tighter trim leaves it unknown
THINNEST_MARGIN = 8  # pixels; mirroring a thinner one gives stripes


@dataclass(frozen=True)
class Example:
    pixels: np.ndarray  # (height, width, 3) uint8
    subject: np.ndarray | None = None  # a uint8 map of any size that spans the picture, like `interest`
    has_subject: float = UNKNOWN  # 1 only where people drew the subject
    heads: np.ndarray = field(default_factory=lambda: NO_HEADS)  # (n, 6): see `targets`
    interest: np.ndarray | None = None  # how much people keep each place in their crops
    text: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))  # (n, 4) boxes, in fractions

    @property
    def size(self) -> np.ndarray:
        """Width and height."""
        return np.array(self.pixels.shape[1::-1])

    @property
    def mask(self) -> np.ndarray:
        """The subject, at the picture's size."""
        return self._spanning(self.subject if self.subject is not None else np.zeros((1, 1), np.uint8))

    @property
    def maps(self) -> np.ndarray:
        """(2, 48, 48): the subject, and its bounding box."""
        mask = self.mask
        extent = np.array([cv2.boundingRect((mask > 127).view(np.uint8))]) / np.tile(self.size, 2)
        return np.array([square(mask, MAP_SIDE) / 255, cover(extent)], np.float32)

    def squared(self) -> "Example":
        return replace(self, pixels=square(self.pixels))

    def mirrored(self) -> "Example":
        pixels, subject, interest = (
            None if layer is None else cv2.flip(layer, 1) for layer in (self.pixels, self.subject, self.interest)
        )
        assert pixels is not None
        heads = np.c_[1 - self.heads[:, 0] - self.heads[:, 2], self.heads[:, 1:]]
        return Example(pixels, subject, self.has_subject, heads, interest)

    def trimmed(self, margins: np.ndarray) -> "Example":
        """Less its left, top, right and bottom margins, given in fractions."""
        start, end = (margins[:2] * self.size).astype(int), self.size - (margins[2:] * self.size).astype(int)
        kept, window = np.s_[start[1] : end[1], start[0] : end[0]], np.r_[start, end - start] / np.tile(self.size, 2)
        subject, interest = (
            None if layer is None else self._spanning(layer)[kept]
            for layer in (self.subject, self.interest if window[2:].min() > SAME_FRAME else None)
        )
        return Example(self.pixels[kept], subject, self.has_subject, seen_through(self.heads, window), interest)

    def viewed(self, window: np.ndarray, degrees: float) -> "Example":
        """Through a window, in fractions, that may cross the frame, with the picture turned about its middle."""
        size, middle = self.size, (window[:2] + window[2:] / 2) * self.size
        turn = np.r_[cv2.getRotationMatrix2D(middle.tolist(), degrees, 1), [[0, 0, 1]]]
        into_window = np.c_[np.diag(1 / (window[2:] * size)), -window[:2] / window[2:]]
        move = into_window @ turn @ np.diag([*size, 1])  # from fractions of the picture to fractions of the window
        # Heads are roundish, so a box turns like the ellipse in it.
        sides = np.sqrt(self.heads[:, 2:4] ** 2 @ move[:, :2].T ** 2)
        heads = np.c_[centres(self.heads) @ move[:, :2].T + move[:, 2] - sides / 2, sides, self.heads[:, 4:]]
        # Warping only interpolates, so what must shrink is averaged first.
        shrunk = np.minimum(size, np.rint(SIDE / window[2:])).astype(int).tolist()
        pixels = _warped(cv2.resize(self.pixels, shrunk, interpolation=cv2.INTER_AREA), move)
        return Example(pixels, None if self.subject is None else _warped(self.subject, move), heads=heads)

    def widened(self, box: np.ndarray, growth: float, random: np.random.Generator) -> "Example":
        """As if from further away: the margins around a box, in pixels, are mirrored outwards.

        Each side grows by up to `growth` times itself.
        """
        pixels, mask, place = self.pixels, self.mask, np.empty(4)
        for axis, (start, end, size) in enumerate(zip(box[:2], box[:2] + box[2:], self.size)):
            before = int(size * growth * random.random()) if start >= THINNEST_MARGIN else 0
            after = int(size * growth) - before if size - end >= THINNEST_MARGIN else 0
            # For each new column or row, the old one that it copies.
            index = np.r_[
                np.pad(np.arange(start), (before, 0), "reflect"),
                np.arange(start, end),
                np.pad(np.arange(end, size), (0, after), "reflect"),
            ]
            pixels, mask = pixels.take(index, 1 - axis), mask.take(index, 1 - axis)
            place[axis::2] = before / len(index), size / len(index)  # of the old picture in the new, as x, y, w, h
        return Example(pixels, mask, self.has_subject, placed_in(self.heads, place))

    def pasted(self, backdrop: np.ndarray, share: float, random: np.random.Generator) -> "Example":
        """The subject cut out, and put anywhere on a backdrop, filling this share of its width or height."""
        mask, room = self.mask, np.array(backdrop.shape[1::-1])
        # Where the subject is, and where it goes, in pixels.
        x, y, w, h = box = np.array(cv2.boundingRect(mask))
        size = np.maximum(box[2:] * share * (room / box[2:]).min(), 2).astype(int)
        left, top = corner = random.integers(0, room - size + 1)
        place = np.s_[top : top + size[1], left : left + size[0]]
        # Its mask is resized with it, and serves both to blend it in and as the new label.
        pasted, placed = backdrop.copy(), np.zeros(backdrop.shape[:2], np.uint8)
        cutout, placed[place] = (
            cv2.resize(layer[y : y + h, x : x + w], size.tolist(), interpolation=cv2.INTER_AREA)
            for layer in (self.pixels, mask)
        )
        alpha = placed[place] / np.float32(255)
        pasted[place] = cv2.blendLinear(cutout, pasted[place], alpha, 1 - alpha)
        heads = seen_through(self.heads[self.heads_on_subject()], box / np.tile(self.size, 2))
        return Example(pasted, placed, self.has_subject, placed_in(heads, np.r_[corner, size] / np.tile(room, 2)))

    def heads_on_subject(self) -> np.ndarray:
        """(heads,): whether the middle of each lies on the subject."""
        columns, rows = np.clip(centres(self.heads) * self.size, 0, self.size - 1).astype(int).T
        return self.mask[rows, columns] > 127

    def _spanning(self, layer: np.ndarray) -> np.ndarray:
        """A map, at the picture's size."""
        return layer if layer.shape == self.pixels.shape[:2] else cv2.resize(layer, self.size.tolist())


def _warped(layer: np.ndarray, move: np.ndarray) -> np.ndarray:
    """`move` takes fractions to fractions; OpenCV counts from the centre of the first pixel."""
    matrix = move * SIDE / (*layer.shape[1::-1], 1)
    matrix[:, 2] += matrix[:, :2].sum(1) / 2 - 0.5
    return cv2.warpAffine(layer, matrix, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
