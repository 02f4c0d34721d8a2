"""The labelled folders that the shipped models are trained on."""

import zlib
from pathlib import Path

import pandas as pd

HELD_OUT_ONE_IN = 8


def training_labels(folder: Path) -> pd.DataFrame:
    """The `train` rows of a folder's labels, with `held_out` set on the photos that the network never sees."""
    labels = pd.read_csv(folder / "labels.csv").query("split == 'train'")
    return labels.assign(held_out=[zlib.crc32(name.encode()) % HELD_OUT_ONE_IN == 0 for name in labels["image"]])
