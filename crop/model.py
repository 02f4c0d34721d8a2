"""The SVR that predicts a box's overlap with a person's crop."""

from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from crop.energy import CUES
from imagebatch.model_file import ModelFile, model_path
from imagebatch.vision.compiled import compiled

KIND = "crop"
CHUNK = 4096  # boxes scored at a time, which bounds memory at a fine step


@dataclass(frozen=True)
class Regressor:
    """An RBF SVR in low-rank form: a weighted sum of kernels at a few landmarks, not at every support vector."""

    mean: np.ndarray
    scale: np.ndarray  # one over the deviation, times the root of the kernel's gamma
    landmarks: np.ndarray  # (landmarks, features), already scaled
    weights: np.ndarray
    intercept: np.ndarray

    @cached_property
    def _landmark_terms(self) -> np.ndarray:
        """A kernel's exponent is -|x - l|² = 2 l·x - |l|² - |x|². That is a column of this times `_box_terms`."""
        squares = (self.landmarks**2).sum(1)
        return np.vstack([2 * self.landmarks.T, -squares, -np.ones_like(squares)])

    def predict(self, features: np.ndarray) -> np.ndarray:
        scores = np.empty(len(features))
        for start in range(0, len(features), CHUNK):
            exponents = _box_terms(features[start : start + CHUNK], self.mean, self.scale) @ self._landmark_terms
            scores[start : start + CHUNK] = np.exp(exponents, out=exponents) @ self.weights
        return scores + self.intercept


@compiled
def _box_terms(features: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """For each box: its scaled features x, then 1, then |x|²."""
    boxes, count = features.shape
    terms = np.empty((boxes, count + 2), np.float32)
    for box in range(boxes):
        square = np.float32(0)
        for feature in range(count):
            terms[box, feature] = (features[box, feature] - mean[feature]) * scale[feature]
            square += terms[box, feature] ** 2
        terms[box, count], terms[box, count + 1] = 1, square
    return terms


@dataclass(frozen=True)
class Style:
    """What one publisher's crops say of the rules around the SVR."""

    smallest: float  # how far the sweep must reach, as a share of the largest window
    keeps_whole: bool  # a photo that already has the shape
    ignored_costs: tuple[str, ...]  # of the guard's: what the crops cut on purpose


@dataclass(frozen=True)
class CropModel:
    cues: tuple[str, ...]
    statistics: int
    regressors: dict[str, Regressor]  # by category, in lower case; GENERAL serves the rest
    style: Style | None = None  # with one, and the network, the regressors also read `placements`

    @property
    def runs_network(self) -> bool:
        """If so, its maps can also keep subjects and heads from being cut."""
        return "subject" in self.cues

    @classmethod
    def from_file(cls, file: ModelFile) -> "CropModel":
        regressors = {
            category: Regressor(**{part.name: file.arrays[f"{part.name}_{index}"] for part in fields(Regressor)})
            for index, category in enumerate(file.header["categories"])
        }
        style = msgspec.convert(file.header.get("style"), Style | None)
        return cls(tuple(file.header["cues"]), file.header["statistics"], regressors, style)

    def to_file(self, training: dict[str, object]) -> ModelFile:
        header = {"cues": self.cues, "statistics": self.statistics, "categories": list(self.regressors)}
        header |= {"style": asdict(self.style)} if self.style else {}
        arrays = {
            f"{part.name}_{index}": getattr(regressor, part.name)
            for index, regressor in enumerate(self.regressors.values())
            for part in fields(Regressor)
        }
        return ModelFile(KIND, header | {"training": training}, arrays)


def load_file(cues: str, path: str = "", data: bytes | None = None) -> ModelFile:
    return ModelFile.load(path or model_path(Path(__file__).parent, KIND, cues), KIND, CUES, data)
