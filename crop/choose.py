"""Choosing a box."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from crop.candidates import is_in_shape, largest_window, sweep, window_around
from crop.energy import energy_maps
from crop.features import BoxFeatures
from crop.guard import Guard
from crop.model import CropModel
from crop.settings import CropSettings, category_of
from imagebatch.vision.box import Box, intersection, overlap
from imagebatch.vision.view import View

DISTINCT = 0.8  # candidates for an editor overlap each other by less
FITS = 0.97  # a box that holds this share of the essentials needs no padding
PAD_MARGIN = 0.04  # about a cell of the maps on each side, which is how exactly the essentials are known


class Candidate(NamedTuple):
    box: Box
    score: float


class Suggestion(NamedTuple):
    box: Box
    score: float  # the predicted overlap with a person's crop, less what the box cuts
    method: str  # "model", "whole", "padded", or an editor's "box" or "focus"
    candidates: tuple[Candidate, ...] = ()  # distinct boxes, best first


class Scores(NamedTuple):
    boxes: np.ndarray
    features: np.ndarray
    predicted: np.ndarray
    costs: dict[str, np.ndarray]

    @property
    def total(self) -> np.ndarray:
        return self.predicted - sum(self.costs.values())


class Chooser:
    """Chooses boxes in one photo. Its maps are made on first use and shared between sizes."""

    def __init__(self, view: View, model: CropModel, settings: CropSettings, category: str | None = None) -> None:
        self.view, self.model, self.settings = view, model, settings
        self.regressor = model.regressors[category_of(category, model.regressors)]
        self.width, self.height = view.photo.width, view.photo.height

    @cached_property
    def features(self) -> BoxFeatures:
        return BoxFeatures(energy_maps(self.view, self.model.cues), self.model.statistics)

    @cached_property
    def guard(self) -> Guard:
        return Guard(self.view)

    def score(self, aspect: tuple[float, float], least_width: int = 0) -> Scores:
        """Every candidate of the sweep that is at least `least_width` wide, and the largest ones in any case."""
        boxes = sweep(self.width, self.height, aspect, self.settings.step, self.settings.smallest)
        boxes = boxes[boxes[:, 2] >= min(least_width, boxes[0, 2])]
        fractions = boxes / (self.width, self.height, self.width, self.height)
        features = self.features(fractions)
        costs = self.guard.costs(fractions) if self.model.is_guarded else {}
        return Scores(boxes, features, self.regressor.predict(features), costs)

    def choose(self, aspect: tuple[float, float], least_width: int = 0) -> Suggestion:
        if is_in_shape(self.width, self.height, aspect):  # the paper's hybrid rule
            whole = window_around(self.width, self.height, largest_window(self.width, self.height, aspect))
            return self._by_rule(whole, "whole", aspect, least_width)
        candidates = _distinct_best(self.score(aspect, least_width), self.settings.candidates)
        best = Suggestion(candidates[0].box, candidates[0].score, "model", candidates)
        return self._padded(best, aspect) if self.settings.fit == "pad" else best

    def _by_rule(self, box: Box, method: str, aspect: tuple[float, float], least_width: int) -> Suggestion:
        """A box that needs no model. The model runs only if an editor wants others beside it."""
        candidates: tuple[Candidate, ...] = (Candidate(box, 1.0),)
        if self.settings.candidates > 1:
            candidates = _distinct_best(self.score(aspect, least_width), self.settings.candidates, candidates)
        return Suggestion(box, 1.0, method, candidates)

    def _padded(self, suggestion: Suggestion, aspect: tuple[float, float]) -> Suggestion:
        """Where the box cuts the essentials, the least of the photo that holds them."""
        essentials = self.guard.essentials()
        if essentials is None:
            return suggestion
        x, y, w, h = essentials
        if intersection(essentials, suggestion.box.fractions(self.width, self.height)) >= FITS * w * h:
            return suggestion
        window = largest_window(self.width, self.height, aspect)
        across = max(window[0], min(round(w * (1 + PAD_MARGIN) * self.width), self.width))
        down = max(window[1], min(round(h * (1 + PAD_MARGIN) * self.height), self.height))
        box = window_around(self.width, self.height, (across, down), x + w / 2, y + h / 2)
        return suggestion._replace(box=box, method="model" if (across, down) == window else "padded")


def _distinct_best(scores: Scores, count: int, first: tuple[Candidate, ...] = ()) -> tuple[Candidate, ...]:
    """Up to `count` boxes, best first after those given, none of them much like an earlier one."""
    totals, chosen = scores.total, list(first)
    while len(chosen) < count:
        if chosen:
            totals[overlap(scores.boxes, chosen[-1].box) > DISTINCT] = -np.inf
        best = totals.argmax()
        if totals[best] == -np.inf:
            break
        chosen.append(Candidate(Box(*map(int, scores.boxes[best])), float(totals[best])))
    return tuple(chosen)
