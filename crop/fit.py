"""Fitting the support vector regression (SVR) that predicts how well a box overlaps a person's crop.

Each labelled photo gives a few sampled boxes, with their features and overlaps. The RBF kernel is approximated by
its values at some of those boxes, called landmarks (Nyström's method), so that the fit is a linear one. Its settings
are chosen by a grid search, on photos that are held out.
"""

import math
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
from imagebatch.labels import labelled_boxes, labelled_category, photo_random
from imagebatch.vision.box import overlap
from imagebatch.vision.view import View

BOXES_A_PHOTO = 30
FEWEST_PHOTOS = 10  # for a model, and for a category to get its own
MOST_KERNELS = 92_000_000  # that one fit holds: one for each box and landmark
LANDMARKS = {"paper": 256, "learned": 128}
STATISTIC_COUNTS = {"paper": len(STATISTICS), "learned": MOMENTS}  # beside the network, sorting gains nothing
GAMMAS = (0.05, 0.15, 0.45)  # tried for `Choice.gamma`
PENALTIES = (0.3, 3.0, 30.0)  # tried for `Choice.penalty`
LEARNING_SHARE = 0.67  # of the photos, in the search; the rest are held out
EPSILON = 0.02  # an error in overlap up to this costs nothing
RESHAPED = 1.15  # a crop is in another shape than its photo if their aspect ratios differ by more than this factor
SWEEP_STEP, SWEEP_SMALLEST = 0.1, 0.6  # of the sweep from which boxes are sampled
NO_DEVIATION = 1e-14  # a feature that varies by no more is constant, and is left out


class Samples(NamedTuple):
    """Boxes of one photo, and their overlaps with a person's crop of the same shape."""

    features: np.ndarray  # (boxes, features)
    overlaps: np.ndarray  # (boxes,)
    category: str = GENERAL


class Choice(NamedTuple):
    """The settings of one fit."""

    gamma: float  # of the RBF kernel, before it is divided by the number of features
    penalty: float  # the SVR's C: what errors cost, against large weights
    landmarks: int
    map_weight: float = 1.0  # of the maps' statistics, beside any features after them


def sample_photo(cue_set: str, view: View, rows: list[Row]) -> Samples | None:
    """Boxes to train on, shared out among the photo's labelled crops. None if it has none."""
    width, height, crops = view.photo.width, view.photo.height, labelled_boxes(view, rows)
    if not len(crops):
        return None
    random = photo_random(rows)
    # A photo that is already in shape is kept whole, so crops in another shape teach the most.
    reshaped = [crop for crop in crops if not is_in_shape(width, height, crop[2:], RESHAPED)] or list(crops)
    boxes, overlaps = [], []
    for crop, count in zip(reshaped, even_shares(BOXES_A_PHOTO, len(reshaped))):
        candidates = sweep(width, height, (crop[2], crop[3]), SWEEP_STEP, SWEEP_SMALLEST)
        # A size's chance grows with its rank: small boxes outnumber the large ones, which matter most.
        _, size_rank, boxes_of_size = np.unique(candidates[:, 2], return_inverse=True, return_counts=True)
        chances = (size_rank + 1) ** 2 / boxes_of_size[size_rank]
        drawn = random.choice(candidates, count, p=chances / chances.sum())
        boxes.append(drawn)
        overlaps.append(overlap(drawn, crop))
    fractions = np.concatenate(boxes) / (width, height, width, height)
    features = map_features(cue_set, view, fractions)
    return Samples(features, np.concatenate(overlaps), category_of(labelled_category(rows)))


def even_shares(total: int, parts: int) -> list[int]:
    """Counts that add up to `total`, and differ by one at most."""
    return [len(share) for share in np.array_split(np.arange(total), parts)]


def map_features(cue_set: str, view: View, boxes: np.ndarray) -> np.ndarray:
    """(boxes, features): the statistics of the photo's maps in (boxes, 4) fractions."""
    return BoxFeatures(energy_maps(view, CUE_SETS[cue_set]), STATISTIC_COUNTS[cue_set])(boxes)


def fit(samples: Sequence[Samples], cue_set: str, choice: Choice, columns: np.ndarray | bool = True) -> Regressor:
    """One regressor. Where `columns` is a (features,) mask, the features outside it are left out."""
    from sklearn.kernel_approximation import Nystroem  # slow to import, and workers only sample
    from sklearn.svm import LinearSVR

    kernels = len(samples) * len(samples[0].overlaps) * choice.landmarks
    samples = samples[:: math.ceil(kernels / MOST_KERNELS)]
    features = np.concatenate([photo.features for photo in samples], dtype=float)  # (photos * boxes, features)
    overlaps = np.array([photo.overlaps for photo in samples])  # (photos, boxes)
    mean, scale = features.mean(0), _feature_scales(features, cue_set, choice, columns)

    # Gamma is already in the scales.
    kernel = Nystroem(gamma=1, n_components=min(choice.landmarks, len(features)), random_state=0)
    mapped = kernel.fit_transform((features - mean) * scale)  # (photos * boxes, landmarks)
    svr = LinearSVR(
        epsilon=EPSILON, C=choice.penalty, loss="squared_epsilon_insensitive", dual=False, fit_intercept=False
    )
    svr.fit(_within_photo(mapped.reshape(*overlaps.shape, -1)), _within_photo(overlaps))

    # The two linear steps fold into one weight for each landmark, and the intercept puts the mean overlap back.
    weights = kernel.normalization_.T @ svr.coef_
    intercept = overlaps.mean() - mapped.mean(0) @ svr.coef_
    return Regressor(*(np.asarray(part, np.float32) for part in (mean, scale, kernel.components_, weights, intercept)))


def _feature_scales(features: np.ndarray, cue_set: str, choice: Choice, columns: np.ndarray | bool) -> np.ndarray:
    """(features,) factors that standardise and weigh each one, and take in gamma. One that is left out gets zero."""
    maps = sum(len(CUES[name].names) for name in CUE_SETS[cue_set])
    weights = np.ones(features.shape[1])
    weights[: maps * STATISTIC_COUNTS[cue_set]] = choice.map_weight
    deviation = features.std(0)
    is_used = (deviation > NO_DEVIATION) & columns
    return weights * np.sqrt(choice.gamma / (weights**2).sum()) / np.where(is_used, deviation, np.inf)


def search(samples: Sequence[Samples], cue_set: str, choices: Sequence[Choice]) -> Choice:
    """The choice with the least squared error on a held-out third of the photos."""
    shuffled = [samples[index] for index in np.random.default_rng(0).permutation(len(samples))]
    cut = round(len(shuffled) * LEARNING_SHARE)
    to_learn, held_out = shuffled[:cut], shuffled[cut:]

    def squared_error(choice: Choice) -> float:
        regressor = fit(to_learn, cue_set, choice)
        errors = np.array([regressor.predict(photo.features) - photo.overlaps for photo in held_out])
        return float((_within_photo(errors) ** 2).mean())

    return min(choices, key=squared_error)


def fit_model(
    samples: Sequence[Samples], cue_set: str, by_category: bool, choices: Sequence[Choice] = ()
) -> tuple[CropModel, Choice]:
    """A general regressor and, `by_category`, one for each category with enough photos. All share the best choice."""
    if len(samples) < FEWEST_PHOTOS:
        raise BadInput(f"training needs {FEWEST_PHOTOS} photos with a crop, and the labels have {len(samples)}")
    choices = choices or [Choice(gamma, penalty, LANDMARKS[cue_set]) for gamma, penalty in product(GAMMAS, PENALTIES)]
    choice = search(samples, cue_set, choices)
    groups = {GENERAL: samples}
    if by_category:
        for name in sorted({photo.category for photo in samples} - {GENERAL}):
            groups[name] = [photo for photo in samples if photo.category == name]
    regressors = {name: fit(group, cue_set, choice) for name, group in groups.items() if len(group) >= FEWEST_PHOTOS}
    return CropModel(CUE_SETS[cue_set], STATISTIC_COUNTS[cue_set], regressors), choice


def _within_photo(values: np.ndarray) -> np.ndarray:
    """(photos * boxes, ...) from (photos, boxes, ...) values, with each photo's mean taken out.

    That mean tells how tightly a person crops, which says nothing of which box is best.
    """
    return np.concatenate(values - values.mean(1, keepdims=True))
