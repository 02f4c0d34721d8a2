"""Fitting the SVR: 30 boxes a photo, standardised columns, and a grid search on a 67/33 split by photo."""

import math
import zlib
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from crop.candidates import is_in_shape, sweep
from crop.energy import CUE_SETS, CUES, energy_maps
from crop.features import MOMENTS, STATISTICS, BoxFeatures
from crop.model import CropModel, Regressor
from crop.settings import GENERAL, category_of
from imagebatch.cells import Row
from imagebatch.errors import BadInput
from imagebatch.labels import labelled_boxes, labelled_category
from imagebatch.vision.box import overlap
from imagebatch.vision.view import View

BOXES_A_PHOTO = 30
FEWEST_PHOTOS = 10  # for a model, and for a category to get its own
MOST_KERNELS = 92_000_000  # that one fit holds: one for each box and landmark
LANDMARKS = {"paper": 256, "learned": 128}
STATISTIC_COUNTS = {"paper": len(STATISTICS), "learned": MOMENTS}  # beside the network, sorting gains nothing
GAMMAS = (0.05, 0.15, 0.45)  # over the number of features
PENALTIES = (0.3, 3.0, 30.0)
EPSILON = 0.02
RESHAPED = 1.15


class Samples(NamedTuple):
    """Boxes of one photo, and their overlaps with a person's crop of the same shape."""

    features: np.ndarray
    overlaps: np.ndarray
    category: str = GENERAL


class Choice(NamedTuple):
    gamma: float
    penalty: float
    landmarks: int
    map_weight: float = 1.0  # of the maps' statistics, beside any features after them


def sample_photo(cue_set: str, view: View, rows: list[Row]) -> Samples | None:
    width, height, crops = view.photo.width, view.photo.height, labelled_boxes(view, rows)
    if not len(crops):
        return None
    random = np.random.default_rng(zlib.crc32(rows[0]["image_id"].encode()))
    # The hybrid rule keeps a photo that is already in shape, so crops in another shape teach the most.
    reshaped = [crop for crop in crops if not is_in_shape(width, height, crop[2:], RESHAPED)] or list(crops)
    boxes, overlaps = [], []
    for crop, slots in zip(reshaped, np.array_split(np.arange(BOXES_A_PHOTO), len(reshaped))):
        candidates = sweep(width, height, (crop[2], crop[3]), 0.1, 0.6)
        _, level, counts = np.unique(candidates[:, 2], return_inverse=True, return_counts=True)
        chances = (level + 1) ** 2 / counts[level]  # small boxes outnumber the large ones, which matter most
        boxes.append(random.choice(candidates, len(slots), p=chances / chances.sum()))
        overlaps.append(overlap(boxes[-1], crop))
    fractions = np.concatenate(boxes) / (width, height, width, height)
    features = BoxFeatures(energy_maps(view, CUE_SETS[cue_set]), STATISTIC_COUNTS[cue_set])(fractions)
    return Samples(features, np.concatenate(overlaps), category_of(labelled_category(rows)))


def fit(samples: Sequence[Samples], cue_set: str, choice: Choice, columns: np.ndarray | bool = True) -> Regressor:
    """A mask of `columns` leaves the other features out."""
    from sklearn.kernel_approximation import Nystroem  # slow to import, and workers only sample
    from sklearn.svm import LinearSVR

    samples = samples[:: math.ceil(len(samples) * len(samples[0].overlaps) * choice.landmarks / MOST_KERNELS)]
    features = np.concatenate([photo.features for photo in samples], dtype=float)
    overlaps = np.array([photo.overlaps for photo in samples])
    mean, deviation = features.mean(0), features.std(0)
    weights = np.ones(features.shape[1])
    weights[: sum(len(CUES[name].names) for name in CUE_SETS[cue_set]) * STATISTIC_COUNTS[cue_set]] = choice.map_weight
    scale = (
        weights
        * np.sqrt(choice.gamma / (weights**2).sum())
        / np.where((deviation > 1e-14) & columns, deviation, np.inf)
    )
    kernel = Nystroem(gamma=1, n_components=min(choice.landmarks, len(features)), random_state=0)
    mapped = kernel.fit_transform((features - mean) * scale)
    svr = LinearSVR(
        epsilon=EPSILON, C=choice.penalty, loss="squared_epsilon_insensitive", dual=False, fit_intercept=False
    )
    svr.fit(_within_photo(mapped.reshape(*overlaps.shape, -1)), _within_photo(overlaps))
    intercept = overlaps.mean() - mapped.mean(0) @ svr.coef_
    parts = mean, scale, kernel.components_, kernel.normalization_.T @ svr.coef_, intercept
    return Regressor(*(np.asarray(part, np.float32) for part in parts))


def search(samples: Sequence[Samples], cue_set: str, choices: Sequence[Choice]) -> Choice:
    """The choice with the least squared error on a held-out third of the photos."""
    order = np.random.default_rng(0).permutation(len(samples))
    learn, check = ([samples[index] for index in part] for part in np.split(order, [round(len(order) * 0.67)]))

    def error(choice: Choice) -> float:
        regressor = fit(learn, cue_set, choice)
        return float((_within_photo(np.array([regressor.predict(p.features) - p.overlaps for p in check])) ** 2).mean())

    return min(choices, key=error)


def fit_model(
    samples: Sequence[Samples], cue_set: str, by_category: bool, choices: Sequence[Choice] = ()
) -> tuple[CropModel, Choice]:
    if len(samples) < FEWEST_PHOTOS:
        raise BadInput(f"training needs {FEWEST_PHOTOS} photos with a crop, and the labels have {len(samples)}")
    choices = choices or [Choice(gamma, penalty, LANDMARKS[cue_set]) for gamma, penalty in product(GAMMAS, PENALTIES)]
    choice, groups = search(samples, cue_set, choices), {GENERAL: samples}
    for name in sorted({photo.category for photo in samples} - {GENERAL}) if by_category else ():
        groups[name] = [photo for photo in samples if photo.category == name]
    regressors = {name: fit(group, cue_set, choice) for name, group in groups.items() if len(group) >= FEWEST_PHOTOS}
    return CropModel(CUE_SETS[cue_set], STATISTIC_COUNTS[cue_set], regressors), choice


def _within_photo(values: np.ndarray) -> np.ndarray:
    """Less each photo's mean, one row a box. How tightly a person crops says nothing of which box is best."""
    return np.concatenate(values - values.mean(1, keepdims=True))
