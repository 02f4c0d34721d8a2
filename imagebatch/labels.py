"""One labelled photo: its boxes, and the analyser that measures it."""

import pickle
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from imagebatch.analyser import Analyser
from imagebatch.cells import Row, number, text
from imagebatch.errors import BadInput
from imagebatch.vision.box import intersection
from imagebatch.vision.decode import decode
from imagebatch.vision.view import View, spare_for_cues

Measure = Callable[[View, list[Row]], Any]


@dataclass(frozen=True)
class Labels:
    rows: list[Row]  # all of one photo, with the user's own columns


@dataclass(frozen=True)
class Measured:
    pickled: bytes


@dataclass(frozen=True)
class Measurer(Analyser[Labels, Measured]):
    measure: Measure
    request_type = Labels

    def __call__(self, data: bytes, requests: Sequence[Labels]) -> list[Measured]:
        view = View(decode(data, spare_for_cues))
        return [Measured(pickle.dumps(self.measure(view, labels.rows))) for labels in requests]


def labelled_boxes(view: View, rows: list[Row]) -> np.ndarray:
    """A photo's (n, 4) boxes in pixels, sorted so that the rows' order does not matter. Blank boxes give none."""
    boxes, frame = [], view.photo.frame
    for row in rows:
        cells = [text(row[name]) for name in "xywh"]
        if any(cells):
            try:
                box = [number(cell, name) for cell, name in zip(cells, "xywh")]
            except ValueError as error:
                raise BadInput(f"the label of {row['image_id']}: {error}") from None
            is_in_pixels = min(box[2:]) >= 1 and max(box) > 1  # and not in fractions of the photo
            if not is_in_pixels or intersection(box, frame) < 0.8 * box[2] * box[3]:
                raise BadInput(
                    f"the label of {row['image_id']}, {', '.join(map(str, cells))}, is not an x, y, w, h box "
                    f"in the pixels of its {frame.w}x{frame.h} photo"
                )
            boxes.append(box)
    return np.array(sorted(boxes)).reshape(-1, 4)


def labelled_category(rows: list[Row]) -> str:
    """One for the photo, whatever its rows' order. It is blank only if all of theirs are."""
    return max(row["category"] or "" for row in rows)


def photo_random(rows: list[Row]) -> np.random.Generator:
    """Seeded by a labelled photo's id, so that it gives the same samples in any task."""
    return np.random.default_rng(zlib.crc32(rows[0]["image_id"].encode()))
