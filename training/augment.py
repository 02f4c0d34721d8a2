"""Training examples for the cue network, made harder than the labelled photos are.

The labelled subjects are large and central, and the empty scenes come from other collections. Each trick
that shrinks a subject is therefore also played on empty scenes, so that its traces give nothing away.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from imagebatch.vision.box import inside_frame
from imagebatch.vision.network import SIDE
from training import tones
from training.data import is_held_out, read, training_labels
from training.example import Example
from training.lettering import Lettering
from training.targets import IS_FACE, NO_HEADS, centres, placed_in

# How often a photo is drawn. Whole people and birds have the smallest heads, and take longest to learn.
TIMES_BY_KIND = {"person": 3, "bird": 3, "portrait": 2, "pet": 2}
# Crops are wanted of photos like those that people cropped.
TIMES_BY_FOLDER = {"crops": 3, "background": 2, "faces": 1}
CLOSE = 0.15  # a head this tall has the pixels for a close-up
THINNEST_STRIP = 64  # pixels; less is a texture, not a scene


class Mix(NamedTuple):
    """How many examples of each kind a batch holds."""

    subjects: int  # photos whose subject people drew
    scenes: int  # photos with no subject
    heads: int  # photos with one boxed head, of a person or an animal
    faces: int  # photos with their faces boxed
    lessons: int  # general photos, with the teacher's labels
    collages: int  # several close-ups side by side
    line_ups: int = 0  # collages of people alone


class Examples:
    """An endless, seeded stream. Without the teacher's labels, it gives only subjects and scenes."""

    def __init__(self, data: Path, held_out: bool = False, seed: int = 0, taught: Path | None = None) -> None:
        """`taught` is the file of the teacher's labels. A photo that is in a list twice is drawn twice as often."""
        self.random = np.random.default_rng(seed)
        self.lettering = Lettering()
        lessons = _lessons(data, taught, held_out) if taught else {}
        self.subjects: list[Example] = []
        self.scenes: list[Example] = []
        labels = training_labels(data / "subjects").query("held_out == @held_out")
        for image, mask, source in labels[["image", "mask", "source"]].fillna("").to_numpy():
            photo = lessons.get(f"subjects/{image}") or Example(read(data / "subjects" / image))
            if mask:
                drawn = read(data / "subjects" / mask)[..., 0].copy()
                self.subjects.append(replace(photo, subject=drawn, has_subject=1))
            else:  # clutter is the hard case, so rooms are drawn twice as often
                self.scenes += [Example(photo.pixels, None, 0, interest=photo.interest)] * (
                    1 + (source == "sun-indoor")
                )
        kinds = {f"heads/{row.image}": str(row.kind) for row in training_labels(data / "heads").itertuples()}
        self.heads: list[Example] = []
        self.faces: list[Example] = []
        self.lessons: list[Example] = []
        for name, photo in lessons.items():
            self.heads += [photo] * TIMES_BY_KIND.get(kinds.get(name, ""), 0)
            self.faces += [photo] * name.startswith("faces/")
            self.lessons += [photo] * TIMES_BY_FOLDER.get(name.partition("/")[0], 0)
        # With each face photo drawn three times, people are as common here as animals.
        self.close_ups = [photo for photo in self.heads + 3 * self.faces if photo.heads[:, 3].max() > CLOSE]
        self.people = [photo for photo in self.close_ups if photo.heads[0, IS_FACE] == 1]

    def batch(self, mix: Mix) -> list[Example]:
        makers = (self.subject, self.scene, self.head, self.face, self.lesson, self.collage, self.line_up)
        return [self._varied(make()) for make, count in zip(makers, mix) for _ in range(count)]

    def subject(self) -> Example:
        """A drawn subject: stepped back from, pasted on a backdrop, trimmed, or as it is."""
        photo, trick = self._one_of(self.subjects), self.random.random()
        if trick < 0.22 and photo.heads_on_subject().all():  # a mirrored bystander would have no box
            photo = self._widened(photo, np.array(cv2.boundingRect(photo.mask)))
        elif trick < 0.35:
            photo = self._pasted(photo, self._backdrop())
        elif trick < 0.82:
            trimmed = self._trimmed(photo)
            photo = trimmed if trimmed.mask.sum() > photo.mask.sum() / 2 else photo
        return photo.squared()

    def scene(self) -> Example:
        """A picture with no subject, often with the traces of the tricks that `subject` plays."""
        photo, trick = self._scene(), self.random.random()
        if trick < 0.2:
            corner = (self.random.uniform(0.1, 0.4, 2) * photo.size).astype(int)
            photo = Example(self._widened(photo, np.r_[corner, photo.size // 2]).pixels)
        elif trick < 0.3:
            photo = Example(self._beside_a_subject())
        elif trick < 0.33:
            photo = Example(self._backdrop())
        elif trick < 0.4:  # a piece of the scene itself, in a subject's shape
            shape = self._one_of(self.subjects).subject
            photo = Example(self._pasted(Example(photo.pixels, shape), photo.pixels).pixels)
        return replace(photo, has_subject=0).squared()

    def head(self) -> Example:
        """A photo with a boxed head: trimmed a little, or zoomed and turned."""
        photo = self._one_of(self.heads)
        if self.random.random() < 0.25:
            return self._trimmed(photo, most=0.12).squared()
        # A small head is mostly brought closer, and a large one moved away.
        log_sides = (-0.7, 0.2) if photo.heads[0, 3] < CLOSE else (-0.3, 0.6)
        most_degrees = self.random.choice([0, 30, 180], p=[0.5, 0.4, 0.1])
        return self._around(photo, photo.heads[0], log_sides, self.random.uniform(-most_degrees, most_degrees))

    def face(self) -> Example:
        """A window around one of a photo's faces."""
        photo = self._one_of(self.faces)
        chosen = photo.heads[self.random.integers(len(photo.heads))]
        # Which of a group is the subject depends on the frame.
        return self._around(replace(photo, subject=None), chosen, (-0.9, 0.45), self.random.normal(0, 6))

    def lesson(self) -> Example:
        """A photo that the teacher labelled. It is trimmed only a little, as what people keep depends on the frame."""
        return self._trimmed(self._one_of(self.lessons), most=0.12).squared()

    def collage(self) -> Example:
        """Close-ups side by side, as on a banner or a team's page. They bring many heads, in squeezed shapes."""
        return self._tiled(lambda: self._one_of(self.close_ups))

    def line_up(self) -> Example:
        """A collage of people, each in a light and skin tone of their own, so that a dark face meets a light one."""

        def person() -> Example:
            photo = self._one_of(self.people)
            return replace(photo, pixels=tones.varied(photo.pixels, True, self.random))

        return self._tiled(person)

    def _tiled(self, draw: Callable[[], Example]) -> Example:
        """A backdrop with a grid of slots, each holding a close-up from a photo that `draw` gives."""
        backdrop = self._backdrop(plain_share=0.5)
        pixels, heads = cv2.resize(backdrop, (SIDE, SIDE)), [NO_HEADS]
        grid = self.random.permutation([self.random.integers(2, 5), self.random.integers(1, 3)])
        for slot in np.ndindex(*grid):
            photo = draw()
            # Cut a window around its tallest head, in fractions.
            tallest = photo.heads[photo.heads[:, 3].argmax()]
            sides = np.minimum(tallest[2:4] * np.exp(self.random.uniform(0, 1.2)), 1)
            start = np.clip(centres(tallest[None])[0] - sides / 2, 0, 1 - sides)
            tile = photo.trimmed(np.r_[start, 1 - start - sides])
            # Squeeze that into a part of the slot, in pixels.
            w, h = size = (SIDE // grid * self.random.uniform(0.55, 1)).astype(int)
            x, y = corner = SIDE // grid * slot + self.random.integers(0, SIDE // grid - size + 1)
            pixels[y : y + h, x : x + w] = cv2.resize(tile.pixels, (w, h), interpolation=cv2.INTER_AREA)
            heads.append(placed_in(_clipped(tile.heads), np.r_[corner, size] / SIDE))
        return Example(pixels, heads=np.concatenate(heads))

    def _one_of(self, photos: Sequence[Example]) -> Example:
        return photos[int(self.random.integers(len(photos)))]

    def _scene(self) -> Example:
        photo = self._one_of(self.scenes)
        return self._trimmed(photo) if self.random.random() < 0.7 else photo

    def _backdrop(self, plain_share: float = 0.15) -> np.ndarray:
        """An empty scene or, for `plain_share` of them, one colour."""
        if self.random.random() > plain_share:
            return self._scene().pixels
        colour = 255 if self.random.random() < 0.5 else self.random.integers(0, 256, 3)
        return np.full((SIDE * 3 // 4, SIDE, 3), colour, np.uint8)

    def _trimmed(self, photo: Example, most: float = 0.25) -> Example:
        return photo.trimmed(self.random.random(4) ** 2 * most)

    def _widened(self, photo: Example, box: np.ndarray) -> Example:
        return photo.widened(box, self.random.uniform(0.3, 1.8), self.random)

    def _pasted(self, photo: Example, backdrop: np.ndarray) -> Example:
        return photo.pasted(backdrop, self.random.uniform(0.22, 0.7), self.random)

    def _around(self, photo: Example, head: np.ndarray, log_zooms: tuple[float, float], degrees: float) -> Example:
        """The photo through a window that has the head anywhere in it, and shows as much of the photo as it can.

        `log_zooms` is the range of the logarithm of the window's side, as a share of the photo's.
        """
        sides = np.exp(self.random.uniform(*log_zooms) + self.random.uniform(-0.25, 0.25, 2))
        corner = centres(head[None])[0] - sides * self.random.uniform(0.1, 0.9, 2)
        corner = np.clip(corner, np.minimum(0, 1 - sides), np.maximum(0, 1 - sides))
        return photo.viewed(np.r_[corner, sides], degrees)

    def _beside_a_subject(self) -> np.ndarray:
        """The widest strip of a subject photo that misses the subject: an empty scene from the same collection."""
        while True:
            photo = self._one_of(self.subjects)
            pixels, (x, y, w, h) = photo.pixels, cv2.boundingRect(photo.mask)
            strip = max(pixels[:y], pixels[y + h :], pixels[:, :x], pixels[:, x + w :], key=lambda s: min(s.shape[:2]))
            if min(strip.shape[:2]) >= THINNEST_STRIP and photo.heads_on_subject().all():
                return strip

    def _varied(self, example: Example) -> Example:
        """What any example may get: a mirror, other tones, and made-up text."""
        example = example.mirrored() if self.random.random() < 0.5 else example
        pixels = tones.varied(example.pixels, bool((example.heads[:, IS_FACE] > 0.5).any()), self.random)
        if self.random.random() < 0.17:
            pixels, text = self.lettering.write_on(pixels, self.random)
            example = replace(example, text=text)
        return replace(example, pixels=pixels)


def _lessons(data: Path, taught: Path, held_out: bool) -> dict[str, Example]:
    """The photos that the teacher labelled, by name."""
    with np.load(taught) as stored:
        heads = np.split(stored["heads"], stored["head_counts"].cumsum())
        return {
            name: Example(read(data / name), subject, heads=its_heads, interest=interest)
            for name, subject, interest, its_heads in zip(stored["names"], stored["subject"], stored["interest"], heads)
            if is_held_out(name.partition("/")[2]) == held_out
        }


def _clipped(heads: np.ndarray) -> np.ndarray:
    """The part of each head that is in the frame, for those whose middle is."""
    heads = heads[(np.abs(centres(heads) - 0.5) < 0.5).all(1)]
    return np.c_[inside_frame(heads[:, :4]), heads[:, 4:]]
