"""A safetensors file, mapped and not read: a machine's workers share one copy, and only the rows in use are loaded."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from imagebatch.errors import BadInput
from imagebatch.hashing import digest

LENGTH_BYTES = 8  # the file starts with the length of its JSON header
TYPES = {"F32": "<f4", "F16": "<f2"}
SAMPLED_VALUES = 256  # of each tensor: training moves them all, and hashing gigabytes would slow every run


def map_weights(path: Path) -> dict[str, np.ndarray]:
    """The file's tensors, by name. The safetensors library is not used, since it would copy them into each process."""
    try:
        content = np.asarray(np.memmap(path, np.uint8, "r"))
        start = LENGTH_BYTES + int.from_bytes(content[:LENGTH_BYTES].tobytes(), "little")
        if start > len(content):
            raise ValueError("it ends within its header")
        header = json.loads(content[LENGTH_BYTES:start].tobytes())
        header.pop("__metadata__", None)
        if others := {about["dtype"] for about in header.values()} - TYPES.keys():
            raise ValueError(f"it holds {', '.join(sorted(others))}, and only {' and '.join(TYPES)} can be read")
        tensors = {}
        for name, about in header.items():
            count, offset = math.prod(about["shape"]), start + about["data_offsets"][0]
            tensors[name] = np.frombuffer(content, TYPES[about["dtype"]], count, offset).reshape(about["shape"])
        return tensors
    except (OSError, ValueError, KeyError) as error:
        raise BadInput(f"cannot read the weights in {path}: {error}") from None


def weights_fingerprint(weights: Mapping[str, np.ndarray]) -> str:
    return digest(b"".join(weights[name].ravel()[:SAMPLED_VALUES].tobytes() for name in sorted(weights)))
