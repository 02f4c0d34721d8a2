"""The cue network, on onnxruntime."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from imagebatch.hashing import digest

SIDE = 192
MAP_SIDE = 48
PATH = Path(__file__).with_name("cues.onnx")


class Seen(NamedTuple):
    """One pass. The maps are (48, 48) probabilities that span the picture, whatever its shape."""

    subject: np.ndarray
    extent: np.ndarray  # inside the subject's bounding box
    face: np.ndarray
    text: np.ndarray
    face_reach: np.ndarray  # (4, 48, 48): from a cell in a face, the cells to its left, top, right and bottom
    presence: float  # log odds that there is a subject at all
    embedding: np.ndarray  # (1280,), or empty unless asked for


def look(pixels: np.ndarray, embed: bool = False) -> Seen:
    """Run on (192, 192, 3) uint8 RGB. The embedding takes most of the time, so it is computed on request."""
    maps, presence, reach, embedding = _session().run(None, {"pixels": pixels[None], "embed": np.array(embed)})
    return Seen(maps[0, 0], maps[0, 1], maps[0, 2], maps[0, 3], reach[0], float(presence[0]), embedding[0])


@cache
def network_fingerprint() -> str:
    return digest(PATH.read_bytes())


@cache
def _session() -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(PATH, options, providers=["CPUExecutionProvider"])
