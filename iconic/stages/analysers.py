"""What the stages do to one photo's bytes."""

from dataclasses import dataclass

import numpy as np

from iconic.picking import appearance, copies
from iconic.ranking.saliency import SaliencyModel
from imagebatch.cells import Row
from imagebatch.vision.box import Box
from imagebatch.vision.decode import decode, practice_photo
from imagebatch.vision.view import View, spare_for_cues


@dataclass(frozen=True)
class Ranker:
    model: SaliencyModel

    def warm_up(self) -> None:
        self(practice_photo(), [])

    def __call__(self, data: bytes, rows: list[Row]) -> list[Row]:
        photo = decode(data, spare_for_cues)
        box, probability = self.model.find(View(photo))
        return [photo.size_columns | box._asdict() | {"probability": probability}] * len(rows)


@dataclass(frozen=True)
class Describer:
    cues: tuple[str, ...]

    def warm_up(self) -> None:
        self(practice_photo(), [Box(0, 0, 8, 8)._asdict()])

    def __call__(self, data: bytes, rows: list[Row]) -> list[Row]:
        view = View(photo := decode(data, spare_for_cues))
        # Clamped, in case the photo has been replaced by a smaller one since it was ranked.
        ranked = Box(*(rows[0][name] for name in "xywh")).fractions(photo.width, photo.height)
        descriptor = appearance.describe(view, Box.from_fractions(ranked, photo.width, photo.height), self.cues)
        described = {"descriptor": descriptor.tobytes(), "signature": copies.signature(view).tobytes()}
        return [photo.size_columns | described] * len(rows)


def describe_unranked(model: SaliencyModel, cues: tuple[str, ...], view: View, rows: list[Row]) -> np.ndarray:
    return appearance.describe(view, model.find(view).box, cues)
