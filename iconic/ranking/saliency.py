"""Naive Bayes over layouts: whether a photo has a subject, and where.

As in the poster, a layout's log odds are a sum of one term for each feature. Each term is a table, read with
linear interpolation. One set of tables weighs a photo's layouts against each other, and a second turns the
features of the likely ones into the probability that there is a subject at all.
"""

import os
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from iconic.ranking.layout_cues import CUES, layout_features
from iconic.ranking.layouts import LAYOUTS
from iconic.ranking.outline import outline
from imagebatch.model_file import ModelFile, model_path, modified_at
from imagebatch.vision.box import Box, overlap
from imagebatch.vision.compiled import compiled
from imagebatch.vision.decode import PhotoSource, decode
from imagebatch.vision.view import View, spare_for_cues

KIND = "saliency"
PLACE_BINS = 8  # along each axis of the size and location histogram
NEGLIGIBLE = 7  # layouts this far below the best in log odds are left out of the means
SAME_SUBJECT = 0.2  # layouts that overlap the best one less are another reading of the photo
_LAYOUT_COLUMNS = LAYOUTS.T.copy()  # NumPy is slow along rows of four
WORTH_A_LOOK = 0.2  # the probability from which the box is worth a second pass of the network


class Subject(NamedTuple):
    box: Box
    probability: float


@dataclass(frozen=True)
class SaliencyModel:
    cues: tuple[str, ...]
    places: np.ndarray  # the 4-d size and location histogram: log counts, scaled to run from 0 to 1
    layout_tables: np.ndarray  # (features, knots): the log odds that a layout is the right one
    subject_tables: np.ndarray  # likewise, that the photo has a subject

    @classmethod
    def from_file(cls, file: ModelFile) -> "SaliencyModel":
        return cls(tuple(file.header["cues"]), **file.arrays)

    def to_file(self, training: dict[str, object]) -> ModelFile:
        arrays = {"places": self.places, "layout_tables": self.layout_tables, "subject_tables": self.subject_tables}
        return ModelFile(KIND, {"cues": self.cues, "training": training}, arrays)

    @cached_property
    def _place_feature(self) -> np.ndarray:
        return place_feature(self.places)

    def likely_layout(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean box, in fractions, and the posterior mean of the features."""
        features = np.concatenate([layout_features(view, self.cues), self._place_feature])
        odds = log_odds(features, self.layout_tables)
        best = odds.argmax()
        likely = np.flatnonzero(odds > odds[best] - NEGLIGIBLE)
        weights = np.exp(odds[likely] - odds[best])
        mean_features = features.take(likely, axis=1) @ weights / weights.sum()

        boxes = _LAYOUT_COLUMNS.take(likely, axis=1).T
        box_weights = weights * (overlap(boxes, LAYOUTS[best]) > SAME_SUBJECT)
        return box_weights @ boxes / box_weights.sum(), mean_features

    def find(self, view: View) -> Subject:
        box, features = self.likely_layout(view)
        subject_odds = float(log_odds(features[:, None], self.subject_tables)[0])
        probability = 1 / (1 + np.exp(-subject_odds))
        if "subject" in self.cues:  # only then has the network made a map
            box = outline(view, box, look_closer=probability > WORTH_A_LOOK)
        return Subject(Box.from_fractions(box, view.photo.width, view.photo.height), float(probability))


def place_coordinates(boxes: np.ndarray) -> np.ndarray:
    """Centre x, centre y, width and height of boxes in fractions."""
    return np.c_[boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]]


def place_feature(places: np.ndarray) -> np.ndarray:
    """(1, layouts): each layout's entry in the size and location histogram."""
    bins = np.minimum((place_coordinates(LAYOUTS) * PLACE_BINS).astype(int), PLACE_BINS - 1)
    return places[tuple(bins.T)][None]


@compiled
def log_odds(features: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """(n,): the sum, over (features, n) values, of what each reads in its row of the (features, knots) tables.

    The casts keep the loop in 32 bits and free of checks for negative indices, so that it is vectorised.
    """
    last = tables.shape[1] - 1
    total = np.zeros(features.shape[1], np.float32)
    for feature in range(len(features)):
        table = tables[feature]
        for index in range(len(total)):
            place = min(max(features[feature, index], np.float32(0)), np.float32(1)) * np.float32(last)
            knot = np.uint32(min(np.int32(place), last - 1))
            below, above = table[knot], table[knot + np.uint32(1)]
            total[index] += below + (place - np.float32(knot)) * (above - below)
    return total


def load_file(cues: str, path: str = "", data: bytes | None = None) -> ModelFile:
    return ModelFile.load(path or model_path(Path(__file__).parents[1], KIND, cues), KIND, CUES, data)


def load_model(cues: str, path: str = "") -> SaliencyModel:
    return _cached_model(cues, path, modified_at(path))


@lru_cache(maxsize=8)
def _cached_model(cues: str, path: str, modified: int) -> SaliencyModel:
    return SaliencyModel.from_file(load_file(cues, path))


def find_subject(photo: PhotoSource, *, cues: str = "learned", model: str | os.PathLike[str] = "") -> Subject:
    """The subject's box in a path, bytes or an RGB array, and the probability that there is a subject."""
    return load_model(cues, os.fspath(model)).find(View(decode(photo, spare_for_cues)))
