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
PAD_MARGIN = 0.04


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
        wanted, suggestion = self.settings.candidates, None
        if is_in_shape(self.width, self.height, aspect):  # the paper's hybrid rule
            whole = window_around(self.width, self.height, largest_window(self.width, self.height, aspect))
            suggestion = Suggestion(whole, 1.0, "whole", (Candidate(whole, 1.0),))
            if wanted == 1:
                return suggestion
        scores = self.score(aspect, least_width)
        totals, chosen = scores.total, list(suggestion.candidates if suggestion else ())
        while len(chosen) < wanted:
            if chosen:
                totals[overlap(scores.boxes, chosen[-1].box) > DISTINCT] = -np.inf
            best = totals.argmax()
            if totals[best] == -np.inf:
                break
            chosen.append(Candidate(Box(*map(int, scores.boxes[best])), float(totals[best])))
        suggestion = (suggestion or Suggestion(*chosen[0], "model"))._replace(candidates=tuple(chosen))
        return (
            self._pad(suggestion, aspect) if self.settings.fit == "pad" and suggestion.method == "model" else suggestion
        )

    def _pad(self, suggestion: Suggestion, aspect: tuple[float, float]) -> Suggestion:
        """Where the box cuts the essentials, the least of the photo that holds them."""
        essentials = self.guard.essentials()
        if essentials is None:
            return suggestion
        x, y, w, h = essentials
        if intersection(essentials, suggestion.box.fractions(self.width, self.height)) >= FITS * w * h:
            return suggestion
        full = largest_window(self.width, self.height, aspect)
        needed = (
            min(round(share * (1 + PAD_MARGIN) * side), side) for share, side in ((w, self.width), (h, self.height))
        )
        across, down = map(max, needed, full)
        box = window_around(self.width, self.height, (across, down), x + w / 2, y + h / 2)
        return suggestion._replace(box=box, method="model" if (across, down) == full else "padded")
