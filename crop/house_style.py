"""Learning one publisher's way of cropping from a few hundred of their crops.

People's crops at large agree only on where, so `fit.py` keeps to large windows. A house style also says how close,
and may cut what the guard would keep.
"""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crop import fit
from crop.candidates import deep_sweep, nudged
from crop.energy import CUE_SETS, energy_maps
from crop.features import BoxFeatures
from crop.guard import Guard
from crop.model import CropModel, Style
from crop.placement import placements
from crop.settings import LEAST_WINDOW, category_of
from imagebatch.cells import Row
from imagebatch.labels import labelled_boxes, labelled_category
from imagebatch.vision.box import overlap
from imagebatch.vision.view import View

NEAR_BOXES, FAR_BOXES = 70, 20  # of a photo: the first teach where the best box is, the others that it is best
NEARNESS = 0.12  # the spread of the near boxes, as a share of the label
LANDMARKS = 384
MAP_WEIGHTS = (0.1, 0.4)  # beside the placements, which say more for their number
GAMMAS = (0.5, 2.0)
PENALTY = 3.0

RARE = 0.03  # the share of labels that may be slips
PAST_THE_SMALLEST = 0.85  # new photos call for somewhat smaller windows than any label
NO_ZOOM = 0.95  # a style whose usual window is this share of the largest leaves a photo in its shape whole
RIVALS = 0.7  # a label is charged beside the windows down to this share of the largest
NOTICED_COST = 0.1  # in overlap; a cost of more would move the box
ON_PURPOSE = 0.25  # the share of labels that must pay a cost for it to be ignored


class Example(NamedTuple):
    """One labelled photo."""

    samples: fit.Samples
    closeness: float  # its crop's share of the largest window
    costs: dict[str, float]  # what the guard would charge its crop


def study_photo(cue_set: str, view: View, rows: list[Row]) -> Example | None:
    width, height, crops = view.photo.width, view.photo.height, labelled_boxes(view, rows)
    if not len(crops):
        return None
    random, frame = np.random.default_rng(zlib.crc32(rows[0]["image_id"].encode())), (width, height) * 2
    boxes, overlaps = [], []
    for crop, slots in zip(crops, np.array_split(np.arange(NEAR_BOXES + FAR_BOXES), len(crops))):
        boxes.append(random.permutation(_boxes_around(crop, width, height, random))[: len(slots)])
        overlaps.append(overlap(boxes[-1], crop))
    fractions, label, costs = np.concatenate(boxes) / frame, crops[0] / frame, {}
    features = BoxFeatures(energy_maps(view, CUE_SETS[cue_set]), fit.STATISTIC_COUNTS[cue_set])(fractions)
    if cue_set == "learned":
        guard, rivals = Guard(view), deep_sweep(width, height, tuple(crops[0, 2:]), RIVALS) / frame
        features = np.hstack([features, placements(fractions, view, guard)])
        costs = {name: float(cost[0]) for name, cost in guard.costs(np.vstack([label.clip(0, 1), rivals])).items()}
    category = category_of(labelled_category(rows))
    return Example(fit.Samples(features, np.concatenate(overlaps), category), float(label[2:].max()), costs)


def _boxes_around(crop: np.ndarray, width: int, height: int, random: np.random.Generator) -> np.ndarray:
    aspect = crop[2], crop[3]
    everywhere = deep_sweep(width, height, aspect, LEAST_WINDOW)
    _, level, counts = np.unique(everywhere[:, 2], return_inverse=True, return_counts=True)
    far = random.choice(everywhere, FAR_BOXES, p=1 / counts[level] / len(counts))  # each size as often
    return np.vstack([nudged(crop, random.normal(0, NEARNESS, (NEAR_BOXES, 3)), width, height, aspect), far])


def fit_style(examples: Sequence[Example], cue_set: str, by_category: bool) -> tuple[CropModel, fit.Choice]:
    choices = [
        fit.Choice(gamma, PENALTY, LANDMARKS, weight)
        for gamma in GAMMAS
        for weight in (MAP_WEIGHTS if cue_set == "learned" else (1,))
    ]
    model, choice = fit.fit_model([example.samples for example in examples], cue_set, by_category, choices)
    return replace(model, style=_style_of(examples)), choice


def _style_of(examples: Sequence[Example]) -> Style:
    closeness = [example.closeness for example in examples]
    paying = {name: np.mean([one.costs[name] > NOTICED_COST for one in examples]) for name in examples[0].costs}
    return Style(
        smallest=float(np.clip(PAST_THE_SMALLEST * np.quantile(closeness, RARE), LEAST_WINDOW, 1)),
        keeps_whole=bool(np.median(closeness) >= NO_ZOOM),
        ignored_costs=tuple(name for name, share in paying.items() if share >= ON_PURPOSE),
    )
