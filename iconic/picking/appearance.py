"""The cues by which photos look alike. To add one, add it to `CUES`; a background bank names those that it has."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from iconic.picking import geometric_blur
from iconic.picking.geometric_blur import unit
from imagebatch.vision import network
from imagebatch.vision.box import Box
from imagebatch.vision.photo import flatten
from imagebatch.vision.view import View

EMBEDDING_LENGTH = 384
PROJECTION_PATH = Path(__file__).parents[1] / "models" / "embedding-projection.npy"
WHOLE_PHOTO_WEIGHT = 1.5
CONTEXT = 0.1  # of the subject box, added on each side


class Cue(NamedTuple):
    describe: Callable[[View, Box], np.ndarray]
    shape: tuple[int, ...]  # unit vectors along the last axis
    similarity: Callable[[np.ndarray, np.ndarray], np.ndarray]


def full_geometric_blur(view: View, subject: Box) -> np.ndarray:
    return geometric_blur.descriptors(cv2.cvtColor(view.square(geometric_blur.SIDE, subject), cv2.COLOR_RGB2GRAY))


def full_embedding(view: View, subject: Box) -> np.ndarray:
    """The whole photo and its mirrored subject, which gives a second opinion for the price of the pass."""
    size = view.photo.width, view.photo.height
    x, y, w, h = subject.fractions(*size)
    near = Box.from_fractions((x - CONTEXT * w, y - CONTEXT * h, w + 2 * CONTEXT * w, h + 2 * CONTEXT * h), *size)
    whole = network.embed(flatten(view.squeezed))
    close = network.embed(cv2.flip(view.square(network.SIDE, near), 1))
    return WHOLE_PHOTO_WEIGHT * unit(whole) + unit(close)


def fit_projection(embeddings: np.ndarray) -> np.ndarray:
    """The mean of general photos, then their principal components, partly whitened, as rows."""
    variances, components = np.linalg.eigh(np.cov(embeddings.T))
    scaled = components / (1 + variances / variances.mean()) ** 0.25
    return np.vstack([embeddings.mean(0), scaled.T[::-1][:EMBEDDING_LENGTH]]).astype(np.float16)


@cache
def _projection() -> np.ndarray:
    return np.load(PROJECTION_PATH).astype(np.float32)


CUES = {
    "geometric_blur": Cue(
        lambda view, subject: geometric_blur.compress(full_geometric_blur(view, subject)),
        (geometric_blur.GRID**2, geometric_blur.COMPONENTS),
        geometric_blur.similarity,
    ),
    "embedding": Cue(
        lambda view, subject: _projection()[1:] @ (full_embedding(view, subject) - _projection()[0]),
        (EMBEDDING_LENGTH,),
        lambda first, second: first @ second.T,
    ),
}
CUE_SETS = {"paper": ("geometric_blur",), "learned": ("embedding",)}


def describe(view: View, subject: Box, cues: Sequence[str]) -> np.ndarray:
    """One int8 vector that holds every cue. Only directions matter, so each part is scaled to fill its bytes."""
    parts = [CUES[name].describe(view, subject) for name in cues]
    scaled = [part * 127 / (np.abs(part).max(-1, keepdims=True) + 1e-9) for part in parts]
    return np.rint(np.concatenate([part.ravel() for part in scaled])).astype(np.int8)


def similarity(first: np.ndarray, second: np.ndarray, cues: Sequence[str]) -> np.ndarray:
    """(n, m): the mean over the cues, between two stacks of `describe`'s vectors."""
    total, start = np.zeros((len(first), len(second)), np.float32), 0
    for cue in (CUES[name] for name in cues):
        end = start + int(np.prod(cue.shape))
        parts = (unit(stack[:, start:end].astype(np.float32).reshape(-1, *cue.shape)) for stack in (first, second))
        total += cue.similarity(*parts)
        start = end
    return total / np.float32(len(cues))
