"""Fitting the SVR: 30 boxes a photo, standardised columns, and a grid search on a 67/33 split by photo."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.svm import LinearSVR

from crop.candidates import is_in_shape, sweep
from crop.energy import energy_maps
from crop.features import MOMENTS, STATISTICS, box_features
from crop.model import Regressor
from imagebatch.vision.box import overlap
from imagebatch.vision.view import View

BOXES_A_PHOTO = 30
LANDMARKS = {"paper": 256, "learned": 128}
STATISTIC_COUNTS = {"paper": len(STATISTICS), "learned": MOMENTS}  # beside the network, sorting gains nothing
GAMMAS = (0.05, 0.15, 0.45)  # over the number of features
PENALTIES = (0.1, 1.0, 10.0)
EPSILON = 0.02


class Samples(NamedTuple):
    """Boxes of one photo, in the shape of one person's crop."""

    features: np.ndarray
    overlaps: np.ndarray


def sample_boxes(view: View, crops: np.ndarray, cues: Sequence[str], statistics: int, seed: int) -> Samples:
    """30 boxes from the sweeps in the shapes of a photo's (n, 4) labelled crops, and their overlaps."""
    width, height = view.photo.width, view.photo.height
    random = np.random.default_rng(seed)
    # The hybrid rule keeps a photo that is already in shape, so only the other crops teach anything.
    reshaped = [crop for crop in crops if not is_in_shape(width, height, crop[2:])] or list(crops)
    boxes, overlaps = [], []
    for crop, slots in zip(reshaped, np.array_split(np.arange(BOXES_A_PHOTO), len(reshaped))):
        candidates = sweep(width, height, (crop[2], crop[3]), 0.1, 0.6)
        _, level, counts = np.unique(candidates[:, 2], return_inverse=True, return_counts=True)
        chances = (level + 1) / counts[level]  # small boxes outnumber the large ones, which matter most
        boxes.append(random.choice(candidates, len(slots), p=chances / chances.sum()))
        overlaps.append(overlap(boxes[-1], crop))
    fractions = np.concatenate(boxes) / (width, height, width, height)
    return Samples(box_features(energy_maps(view, cues), fractions, statistics), np.concatenate(overlaps))


def fit(features: np.ndarray, overlaps: np.ndarray, gamma: float, penalty: float, landmarks: int) -> Regressor:
    """From (photos, 30, features) features and (photos, 30) overlaps."""
    flat = features.reshape(-1, features.shape[2]).astype(float)
    mean, deviation = flat.mean(0), flat.std(0)
    scale = np.sqrt(gamma / flat.shape[1]) / np.where(deviation > 1e-14, deviation, np.inf)
    kernel = Nystroem(gamma=1, n_components=min(landmarks, len(flat)), random_state=0)
    mapped = kernel.fit_transform((flat - mean) * scale)
    svr = LinearSVR(epsilon=EPSILON, C=penalty, loss="squared_epsilon_insensitive", dual=False)
    svr.fit(mapped, overlaps.ravel() - overlaps.mean())
    parts = mean, scale, kernel.components_, kernel.normalization_.T @ svr.coef_, svr.intercept_ + overlaps.mean()
    return Regressor(*(part.astype(np.float32) for part in parts))


def search(features: np.ndarray, overlaps: np.ndarray, landmarks: int) -> tuple[float, float]:
    """The gamma and penalty with the least squared error on a held-out third of the photos."""
    learn, check = np.split(np.random.default_rng(0).permutation(len(features)), [round(len(features) * 0.67)])

    def error(choice: tuple[float, float]) -> float:
        predicted = fit(features[learn], overlaps[learn], *choice, landmarks).predict(np.concatenate(features[check]))
        return float(((predicted - overlaps[check].ravel()) ** 2).mean())

    return min(product(GAMMAS, PENALTIES), key=error)
