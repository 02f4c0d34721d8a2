"""The SVR that predicts a box's overlap with a person's crop."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np

from crop.energy import CUES
from imagebatch.model_file import ModelFile, model_path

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
    def _products(self) -> tuple[np.ndarray, np.ndarray]:
        return np.ascontiguousarray(2 * self.landmarks.T), (self.landmarks**2).sum(1)

    def predict(self, features: np.ndarray) -> np.ndarray:
        doubled, squares = self._products
        scores = np.empty(len(features))
        for start in range(0, len(features), CHUNK):
            scaled = (features[start : start + CHUNK] - self.mean) * self.scale
            exponents = scaled @ doubled
            exponents -= squares
            exponents -= (scaled**2).sum(1, keepdims=True)
            scores[start : start + CHUNK] = np.exp(exponents, out=exponents) @ self.weights
        return scores + self.intercept


@dataclass(frozen=True)
class CropModel:
    cues: tuple[str, ...]
    statistics: int
    regressors: dict[str, Regressor]  # by category, in lower case; GENERAL serves the rest

    @property
    def is_guarded(self) -> bool:
        """Whether the model runs the network, whose maps can then also keep subjects and faces from being cut."""
        return "subject" in self.cues

    @classmethod
    def from_file(cls, file: ModelFile) -> "CropModel":
        regressors = {
            category: Regressor(**{part.name: file.arrays[f"{part.name}_{index}"] for part in fields(Regressor)})
            for index, category in enumerate(file.header["categories"])
        }
        return cls(tuple(file.header["cues"]), file.header["statistics"], regressors)

    def to_file(self, training: dict[str, object]) -> ModelFile:
        header = {"cues": self.cues, "statistics": self.statistics, "categories": list(self.regressors)}
        arrays = {
            f"{part.name}_{index}": getattr(regressor, part.name)
            for index, regressor in enumerate(self.regressors.values())
            for part in fields(Regressor)
        }
        return ModelFile(KIND, header | {"training": training}, arrays)


def load_file(cues: str, path: str = "", data: bytes | None = None) -> ModelFile:
    return ModelFile.load(path or model_path(Path(__file__).parent, KIND, cues), KIND, CUES, data)
