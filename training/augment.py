"""Training examples for the cue network, made harder than the labelled photos are.

The labelled subjects are large and central, and the empty scenes come from other collections. Each trick
that shrinks a subject is therefore also played on empty scenes, so that its traces give nothing away.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from imagebatch.vision.network import INTEREST_SIDE, MAP_SIDE, SIDE
from training.data import training_labels
from training.lettering import Lettering

SUBJECT, EXTENT, FACE, TEXT = range(4)
TAUGHT = "taught.npz"  # the teacher's maps
UNKNOWN = -1.0
SMALLEST_FACE = 0.035


@dataclass(frozen=True)
class Example:
    pixels: np.ndarray  # (SIDE, SIDE, 3) uint8
    maps: np.ndarray  # (maps, MAP_SIDE, MAP_SIDE); UNKNOWN where nobody labelled them
    has_subject: float
    faces: np.ndarray = field(default_factory=lambda: np.zeros((0, 4)))  # in fractions of the side
    interest: np.ndarray = field(default_factory=lambda: np.full((INTEREST_SIDE, INTEREST_SIDE), UNKNOWN, np.float32))

    def face_reach(self) -> np.ndarray:
        """Five maps: the cells from each cell to its face's four edges, and a weight that sums to one a face."""
        reach = np.zeros((5, MAP_SIDE, MAP_SIDE), np.float32)
        y, x = np.indices(reach.shape[1:]) + 0.5
        boxes = self.faces[(self.faces[:, 3] > SMALLEST_FACE)] * MAP_SIDE
        for left, top, w, h in boxes[np.argsort(-boxes[:, 3])[:30]]:
            edges = np.array([x - left, y - top, left + w - x, top + h - y])
            inside = (edges > 0).all(0)
            reach[:4, inside], reach[4, inside] = edges[:, inside], 1 / max(inside.sum(), 1)
        return reach


class Examples:
    """An endless, seeded stream drawn from the subject and face photos, and from those that the teacher labelled."""

    def __init__(self, data: Path, held_out: bool = False, seed: int = 0, taught: Path | None = None) -> None:
        self.random = np.random.default_rng(seed)
        self.lettering = Lettering(self.random)
        subjects = training_labels(data / "subjects").query("held_out == @held_out")
        faces = training_labels(data / "faces").query("held_out == @held_out")
        self.subjects = [
            (read(data / "subjects" / image), read(data / "subjects" / mask)[..., 0].copy())
            for image, mask in subjects.dropna(subset="mask")[["image", "mask"]].to_numpy()
        ]
        empty = subjects[subjects["mask"].isna()]
        rooms = empty[empty["source"] == "sun-indoor"]  # clutter is the hard case, so it is drawn twice as often
        self.scenes = [read(data / "subjects" / image) for image in [*empty["image"], *rooms["image"]]]
        self.faces = [
            (read(data / "faces" / str(image)), rows[["x", "y", "w", "h"]].to_numpy(float))
            for image, rows in faces.groupby("image")
        ]
        self.lessons = []
        if taught:
            columns = (np.load(taught)[name] for name in ("names", "held_out", "subject", "interest"))
            for name, is_held_out, subject, interest in zip(*columns):
                if is_held_out == held_out:  # crops are wanted of photos like those that people cropped
                    times = {"subjects": 1, "crops": 4}.get(name.partition("/")[0], 2)
                    self.lessons += [(data / name, subject, interest)] * times

    def batch(self, subjects: int, scenes: int, faces: int, lessons: int = 0) -> list[Example]:
        makers = [self.subject] * subjects + [self.scene] * scenes + [self.face] * faces + [self.lesson] * lessons
        return [self._letter(self._vary(make())) for make in makers]

    def subject(self) -> Example:
        pixels, mask = self.subjects[self.random.integers(len(self.subjects))]
        trick = self.random.random()
        if trick < 0.25:
            pixels, mask = self._widen(pixels, mask, cv2.boundingRect(mask))
        elif trick < 0.40:
            pixels, mask = self._paste(pixels, mask, self._backdrop())
        elif trick < 0.85:
            pixels, mask = self._trim(pixels, mask)
        mask = cv2.resize(mask, (SIDE, SIDE), interpolation=cv2.INTER_LINEAR)
        extent = np.array([cv2.boundingRect((mask > 127).view(np.uint8))], float) / SIDE
        subject = square(mask, MAP_SIDE).astype(np.float32) / 255
        face = np.where(subject > 0, UNKNOWN, 0)
        return Example(square(pixels), np.stack([subject, cover(extent), face]), 1.0)

    def scene(self) -> Example:
        pixels = self._scene()
        trick = self.random.random()
        if trick < 0.2:
            height, width = pixels.shape[:2]
            x, y = (self.random.uniform(0.1, 0.4, 2) * (width, height)).astype(int)
            pixels, _ = self._widen(pixels, pixels[..., 0], (x, y, width // 2, height // 2))
        elif trick < 0.3:
            pixels = self._beside_a_subject()
        elif trick < 0.33:
            pixels = self._backdrop()
        elif trick < 0.4:
            _, shape = self.subjects[self.random.integers(len(self.subjects))]
            pixels, _ = self._paste(cv2.resize(pixels, shape.shape[::-1]), shape, pixels)
        return Example(square(pixels), np.zeros((3, MAP_SIDE, MAP_SIDE)), 0.0)

    def face(self) -> Example:
        pixels, boxes = self.faces[self.random.integers(len(self.faces))]
        size = np.array(pixels.shape[1::-1], float)
        zoom = np.exp(self.random.uniform(-0.9, 0.55) + self.random.uniform(-0.2, 0.2, 2))
        window = size * zoom
        chosen = boxes[self.random.integers(len(boxes))]
        corner = chosen[:2] + chosen[2:] / 2 - window * self.random.uniform(0.05, 0.95, 2)
        corner = np.clip(corner, np.minimum(0, size - window), np.maximum(0, size - window))
        scaled = cv2.resize(pixels, np.rint(SIDE / zoom).astype(int).tolist(), interpolation=cv2.INTER_AREA)
        shift = np.rint(corner / window * SIDE)
        moved = cv2.warpAffine(scaled, np.c_[np.eye(2), -shift], (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
        maps = np.full((3, MAP_SIDE, MAP_SIDE), UNKNOWN)
        faces = np.c_[boxes[:, :2] / window - shift / SIDE, boxes[:, 2:] / window]
        maps[FACE] = cover(faces)
        return Example(moved, maps, UNKNOWN, faces)

    def lesson(self) -> Example:
        """Trimmed only a little, because what people keep depends on the frame."""
        path, subject, interest = self.lessons[self.random.integers(len(self.lessons))]
        left, right, top, bottom = (self.random.uniform(0, 0.35, 4) ** 2 * SIDE).astype(int)
        pixels, subject, interest = (
            square(whole)[top : SIDE - bottom, left : SIDE - right] for whole in (read(path), subject, interest)
        )
        maps = np.full((3, MAP_SIDE, MAP_SIDE), UNKNOWN)
        maps[SUBJECT] = square(subject, MAP_SIDE) / 255
        return Example(square(pixels), maps, UNKNOWN, interest=square(interest, INTEREST_SIDE) / np.float32(255))

    def _scene(self) -> np.ndarray:
        pixels = self.scenes[self.random.integers(len(self.scenes))]
        return self._trim(pixels, pixels[..., 0])[0] if self.random.random() < 0.7 else pixels

    def _backdrop(self) -> np.ndarray:
        if self.random.random() < 0.85:
            return self._scene()
        colour = 255 if self.random.random() < 0.6 else self.random.integers(0, 256, 3)
        return np.full((SIDE * 3 // 4, SIDE, 3), colour, np.uint8)

    def _trim(self, pixels: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        height, width = mask.shape
        left, right, top, bottom = (self.random.uniform(0, 0.5, 4) ** 2 * (width, width, height, height)).astype(int)
        kept = np.s_[top : height - bottom, left : width - right]
        return (pixels[kept], mask[kept]) if mask[kept].sum() > mask.sum() / 2 else (pixels, mask)

    def _widen(self, pixels: np.ndarray, mask: np.ndarray, box: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Step back from the subject, by mirroring the margins around it."""
        growth = self.random.uniform(0.3, 1.8)
        for axis, start, length in ((1, box[0], box[2]), (0, box[1], box[3])):
            size = mask.shape[axis]
            before = int(size * growth * self.random.random())
            after, end = int(size * growth) - before, start + length
            index = np.r_[
                np.pad(np.arange(start), (before, 0), "reflect") if start > 7 else np.arange(start),
                np.arange(start, end),
                np.pad(np.arange(end, size), (0, after), "reflect") if size - end > 7 else np.arange(end, size),
            ]
            pixels, mask = pixels.take(index, axis), mask.take(index, axis)
        return pixels, mask

    def _paste(self, pixels: np.ndarray, mask: np.ndarray, backdrop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, y, w, h = cv2.boundingRect(mask)
        height, width = backdrop.shape[:2]
        scale = self.random.uniform(0.22, 0.7) * min(width / w, height / h)
        size = max(2, int(w * scale)), max(2, int(h * scale))
        left, top = self.random.integers(0, (width - size[0] + 1, height - size[1] + 1))
        place = np.s_[top : top + size[1], left : left + size[0]]
        pasted, placed = backdrop.copy(), np.zeros((height, width), np.uint8)
        placed[place] = cv2.resize(mask[y : y + h, x : x + w], size, interpolation=cv2.INTER_AREA)
        cutout = cv2.resize(pixels[y : y + h, x : x + w], size, interpolation=cv2.INTER_AREA)
        alpha = placed[place][..., None] / 255
        pasted[place] = cutout * alpha + pasted[place] * (1 - alpha)
        return pasted, placed

    def _beside_a_subject(self) -> np.ndarray:
        """The widest strip of a subject photo that misses the subject: an empty scene from the same collection."""
        while True:
            pixels, mask = self.subjects[self.random.integers(len(self.subjects))]
            x, y, w, h = cv2.boundingRect(mask)
            strip = max(pixels[:y], pixels[y + h :], pixels[:, :x], pixels[:, x + w :], key=lambda s: min(s.shape[:2]))
            if min(strip.shape[:2]) >= 64:
                return strip

    def _letter(self, example: Example) -> Example:
        pixels, boxes = example.pixels, np.zeros((0, 4))
        if self.random.random() < 0.17:
            pixels, boxes = self.lettering.write_on(pixels)
        return replace(example, pixels=pixels, maps=np.concatenate([example.maps, [cover(boxes)]], dtype=np.float32))

    def _vary(self, example: Example) -> Example:
        pixels, maps, faces, interest = example.pixels, example.maps, example.faces, example.interest
        if self.random.random() < 0.5:
            pixels, maps, interest = cv2.flip(pixels, 1), maps[..., ::-1], interest[:, ::-1]
            faces = np.c_[1 - faces[:, 0] - faces[:, 2], faces[:, 1:]]
        if self.random.random() < 0.25:
            pixels = square(square(pixels, int(self.random.integers(80, 170))))
        saturation = 0 if self.random.random() < 0.08 else self.random.uniform(0.6, 1.3)
        mix = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11])
        gain = self.random.uniform(0.65, 1.2) * self.random.uniform(0.92, 1.08, (3, 1))
        pixels = cv2.transform(pixels, np.c_[mix * gain, np.full(3, self.random.uniform(-20, 30))])
        return Example(pixels, maps, example.has_subject, faces, interest)


def read(path: Path) -> np.ndarray:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))


def square(pixels: np.ndarray, side: int = SIDE) -> np.ndarray:
    shrinking = min(pixels.shape[:2]) > side * 1.3
    return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def cover(boxes: np.ndarray, side: int = MAP_SIDE) -> np.ndarray:
    """How much of each map cell the boxes cover. Boxes are (n, 4) x, y, w, h in fractions of the side."""
    cells = np.arange(side)
    start, end = boxes[:, :2, None] * side, (boxes[:, :2] + boxes[:, 2:])[..., None] * side
    covered = np.clip(np.minimum(end, cells + 1) - np.maximum(start, cells), 0, 1)
    return np.minimum(covered[:, 1].T @ covered[:, 0], 1)
