"""A tag's shortlist: the photos that are clustered, and all that picking knows of them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Shortlist:
    """One entry a photo, in an order that does not depend on the listing."""

    descriptors: np.ndarray  # (photos, length) int8, from `appearance.describe`
    signatures: np.ndarray  # (photos, length) uint8, from `copies.signature`
    probability: np.ndarray  # that the photo has a clear subject
    pixels: np.ndarray  # its width times its height
    eligible: np.ndarray  # whether it may be a pick
    pinned: np.ndarray  # whether it must be one
    was_pick: np.ndarray  # in the last run
    flaw: np.ndarray | None = None  # `Flaws.score`, where it is known
    owner: np.ndarray | None = None  # a number for each owner
    boost: np.ndarray | None = None  # higher is better, on any scale

    def __len__(self) -> int:
        return len(self.descriptors)

    @property
    def flaw_or_zero(self) -> np.ndarray:
        return np.zeros(len(self)) if self.flaw is None else self.flaw

    def take(self, photos: np.ndarray) -> "Shortlist":
        return Shortlist(**{name: values[photos] for name, values in vars(self).items() if values is not None})
