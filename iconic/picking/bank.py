"""The background bank: descriptors of general photos, on no one subject.

They are the other side of the junk vote: a photo that is more like them than like the rest of its tag is junk.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from iconic.picking.appearance import CUE_SETS, CUES, Appearances
from imagebatch.errors import BadInput
from imagebatch.model_file import ModelFile, model_path

KIND = "background"
MOST_PHOTOS = 5000
FEWEST_PHOTOS = 20


@dataclass(frozen=True)
class Bank:
    cue_set: str  # the value of --cues that it serves
    cues: tuple[str, ...]  # of `appearance.CUES`, in the order in which a descriptor holds them
    descriptors: np.ndarray  # (photos, length) int8
    fingerprint: str

    @classmethod
    def from_file(cls, file: ModelFile) -> "Bank":
        return cls(file.header["cue_set"], tuple(file.header["cues"]), file.arrays["descriptors"], file.fingerprint)

    @cached_property
    def appearances(self) -> Appearances:
        """Unpacked once, since that takes longer than all the rest of a small tag's picking."""
        return Appearances.of(self.descriptors, self.cues)


def to_file(cue_set: str, descriptors: np.ndarray, made_from: str) -> ModelFile:
    """`made_from` is a fingerprint of the photos and models, which tells a later run whether the bank still holds."""
    header = {"cue_set": cue_set, "cues": list(CUE_SETS[cue_set]), "made_from": made_from}
    return ModelFile(KIND, header, {"descriptors": descriptors})


def load_file(cues: str, path: str = "", data: bytes | None = None) -> ModelFile:
    """The bank at `path`, or with no path the shipped one. `data` is its content, if that has been read already."""
    file = ModelFile.load(path or model_path(Path(__file__).parents[1], KIND, cues), KIND, CUES, data)
    if file.header["cue_set"] != cues:
        raise BadInput(f"the bank {path} was made with --cues {file.header['cue_set']}, not {cues}")
    return file
