"""The SVR that predicts a box's overlap with a person's crop."""

from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path

import msgspec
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
