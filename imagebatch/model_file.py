"""Model files: arrays and one JSON header in a NumPy `.npz` archive, never a pickle."""

import io
import json
import zipfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from imagebatch.errors import BadInput
from imagebatch.hashing import digest, fingerprint

FORMAT_VERSION = 1  # of the archive's layout
FEATURE_VERSION = 1  # of the features that a model's arrays were fitted to
_NOT_A_MODEL = (OSError, ValueError, KeyError, TypeError, AttributeError, EOFError, zipfile.BadZipFile)


@dataclass(frozen=True)
class ModelFile:
    kind: str
    header: dict[str, Any]  # has "cues", and whatever else the kind needs
    arrays: dict[str, np.ndarray]

    @cached_property
    def fingerprint(self) -> str:
        arrays = {name: digest(array.tobytes()) for name, array in self.arrays.items()}
        return fingerprint(self.kind, self.header, arrays)

    def to_bytes(self) -> bytes:
        versions = {"kind": self.kind, "format_version": FORMAT_VERSION, "feature_version": FEATURE_VERSION}
        buffer = io.BytesIO()
        np.savez_compressed(buffer, header=np.array(json.dumps(self.header | versions)), **self.arrays)  # type: ignore[arg-type]
        return buffer.getvalue()

    @classmethod
    def load(cls, path: str | Path, kind: str, known_cues: Collection[str], data: bytes | None = None) -> "ModelFile":
        """Read `data`, or else the local file at `path`."""
        try:
            with np.load(path if data is None else io.BytesIO(data), allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(str(arrays.pop("header")))
            found, version, features = (header.pop(key) for key in ("kind", "format_version", "feature_version"))
        except FileNotFoundError:
            raise BadInput(f"there is no model at {path}") from None
        except _NOT_A_MODEL:
            raise BadInput(f"{path} is not an iconic-crop model file") from None
        if version > FORMAT_VERSION or features > FEATURE_VERSION:
            raise BadInput(f"{path} has a newer format version than this release reads; upgrade iconic-crop")
        if found != kind:
            raise BadInput(f"{path} is a {found} model, where a {kind} model is needed")
        if unknown := set(header["cues"]) - set(known_cues):
            raise BadInput(f"{path} needs cues that this release lacks: {', '.join(sorted(unknown))}")
        return cls(kind, header, arrays)


def is_model(data: bytes) -> bool:
    """Whether some release wrote this as a model."""
    with suppress(*_NOT_A_MODEL), np.load(io.BytesIO(data), allow_pickle=False) as archive:
        return {"kind", "format_version", "feature_version"} <= json.loads(str(archive["header"])).keys()
    return False


def model_path(package: Path, kind: str, cues: str) -> Path:
    """Where a package keeps its own model for a cue set."""
    path = package / "models" / f"{kind}-{cues}.npz"
    if not path.exists():
        raise BadInput(f"cues must be learned or paper, not {cues!r}")
    return path


def modified_at(path: str) -> int:
    """For cache keys, so that a model retrained in place is loaded again."""
    return Path(path).stat().st_mtime_ns if path and Path(path).exists() else 0
