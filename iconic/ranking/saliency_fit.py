"""Fitting the naive Bayes tables.

The poster counts each table on its own. The cues are far from independent, so that ranks at chance; here the
same tables are fitted together, to maximise the likelihood of the labels.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage, optimize, special

from iconic.ranking.layout_cues import layout_features
from iconic.ranking.layouts import LAYOUTS
from iconic.ranking.saliency import PLACE_BINS, SaliencyModel, log_odds, place_coordinates
from imagebatch.cells import Row
from imagebatch.labels import labelled_boxes, photo_random
from imagebatch.vision.box import enclosing, overlap
from imagebatch.vision.compiled import compiled
from imagebatch.vision.view import View

KNOTS = 12  # of each table, evenly spaced from 0 to 1
SAMPLED_LAYOUTS = 192  # of a photo's 14,399, so that thousands of photos fit in the driver's memory
TARGET_SOFTNESS = 0.05  # a layout that overlaps the label this much less is e times less likely
SAMPLING_SOFTNESS = 0.12  # likewise for being sampled: softer, so that near misses are seen too
PLACE_BLUR = 0.7  # in bins: the histogram has about as many bins as there are labels
UNSEEN_PLACE = 1e-5  # the share of labels that an empty bin counts as
# Penalties on bent tables. The subject tables have one example a photo, and so need more.
LAYOUT_STIFFNESS, SUBJECT_STIFFNESS = 2, 8
STEEPNESS_PENALTY = 0.05  # against that on bends: enough to keep a table level where it has no examples
MOST_STEPS = 200

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]  # from log odds, a value and its gradient


class LayoutSample(NamedTuple):
    """What one labelled photo gives to train on."""

    box: np.ndarray  # the label, in fractions
    layouts: np.ndarray  # (samples,) numbers of layouts
    features: np.ndarray  # (features, samples)
    sampling: np.ndarray  # (samples,) log chances of being drawn, for which the fit corrects
    targets: np.ndarray  # (samples,) how likely each should come out; they sum to one


def fit_places(boxes: np.ndarray) -> np.ndarray:
    """The size and location histogram of (n, 4) labelled boxes, in fractions."""
    counts, _ = np.histogramdd(place_coordinates(boxes).clip(0, 1), PLACE_BINS, [(0, 1 + 1e-9)] * 4)
    with_mirrored = counts + counts[::-1]
    smooth = np.log(ndimage.gaussian_filter(with_mirrored, PLACE_BLUR) / len(boxes) + UNSEEN_PLACE)
    return ((smooth - smooth.min()) / np.ptp(smooth)).astype(np.float32)


def sample_photo(cues: Sequence[str], view: View, rows: list[Row]) -> LayoutSample | None:
    """Layouts to train on, half of them near the labelled box. None if the photo has no subject."""
    if (box := labelled_subject(view, rows)) is None:
        return None
    random = photo_random(rows)
    overlaps = overlap(LAYOUTS, box)
    chances = (special.softmax(overlaps / SAMPLING_SOFTNESS) + 1 / len(LAYOUTS)) / 2
    chosen = random.choice(len(LAYOUTS), SAMPLED_LAYOUTS, p=chances)
    sampling = np.log(chances[chosen])
    targets = special.softmax(overlaps[chosen] / TARGET_SOFTNESS - sampling)
    return LayoutSample(box, chosen, layout_features(view, cues)[:, chosen], sampling, targets)


def measure_photo(model: SaliencyModel, view: View, rows: list[Row]) -> tuple[np.ndarray, bool]:
    """The features of the likely layouts, and whether the label has a subject."""
    return model.likely_layout(view)[1], labelled_subject(view, rows) is not None


def labelled_subject(view: View, rows: list[Row]) -> np.ndarray | None:
    """In fractions. Several boxes for one photo count as the box around them all."""
    boxes = labelled_boxes(view, rows) / np.tile(view.photo.frame[2:], 2)
    return enclosing(boxes) if len(boxes) else None


def fit_layout_tables(features: np.ndarray, sampling: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """From (photos, features, samples) features, and (photos, samples) values from `sample_photo`."""

    def loss(odds: np.ndarray) -> tuple[float, np.ndarray]:
        log_chances = special.log_softmax(odds.reshape(targets.shape) - sampling, axis=1)
        return -(targets * log_chances).sum(), np.exp(log_chances) - targets

    return _fit(np.concatenate(list(features), axis=1), loss, LAYOUT_STIFFNESS)


def fit_subject_tables(features: np.ndarray, has_subject: np.ndarray) -> np.ndarray:
    """From (photos, features) features. The probability is calibrated for an even mix of the two kinds."""
    weights = 0.5 / np.where(has_subject, has_subject.mean(), 1 - has_subject.mean())

    def loss(odds: np.ndarray) -> tuple[float, np.ndarray]:
        cross_entropy = np.logaddexp(0, odds) - has_subject * odds
        return weights @ cross_entropy, weights * (special.expit(odds) - has_subject)

    return _fit(features.T, loss, SUBJECT_STIFFNESS)


def _fit(features: np.ndarray, loss: Loss, stiffness: float) -> np.ndarray:
    """The (features, knots) tables that minimise `loss` on (features, n) values, plus a penalty on rough tables."""
    features = np.ascontiguousarray(features.clip(0, 1), np.float32)
    slope, bend = (np.diff(np.eye(KNOTS), order, axis=0) for order in (1, 2))
    roughness = stiffness * (bend.T @ bend + STEEPNESS_PENALTY * slope.T @ slope)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        tables = flat.reshape(len(features), KNOTS)
        value, gradient = loss(log_odds(features, tables.astype(np.float32)).astype(float))
        penalty_gradient = tables @ roughness
        penalty = (penalty_gradient * tables).sum() / 2
        return value + penalty, (_table_gradient(features, gradient.ravel()) + penalty_gradient).ravel()

    start = np.zeros(len(features) * KNOTS)
    fitted = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": MOST_STEPS})
    return fitted.x.reshape(len(features), KNOTS).astype(np.float32)


@compiled
def _table_gradient(features: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """From the (n,) gradient by log odds, that by the (features, knots) tables: `log_odds` run backwards."""
    tables = np.zeros((len(features), KNOTS))
    for feature in range(len(features)):
        for index in range(len(gradient)):
            place = features[feature, index] * (KNOTS - 1)
            knot = min(int(place), KNOTS - 2)
            tables[feature, knot] += gradient[index] * (knot + 1 - place)
            tables[feature, knot + 1] += gradient[index] * (place - knot)
    return tables
