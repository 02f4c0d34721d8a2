"""The labelled folders that the shipped models are trained on."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from imagebatch.vision.network import SIDE

HELD_OUT_ONE_IN = 8
TAUGHT = "taught.npz"  # the teacher's labels


def training_labels(folder: Path) -> pd.DataFrame:
    """The `train` rows of a folder's labels, with `held_out` set on the photos that the network never sees."""
    labels = pd.read_csv(folder / "labels.csv").query("split == 'train'")
    return labels.assign(held_out=[is_held_out(name) for name in labels["image"]])


def is_held_out(image: str) -> bool:
    return zlib.crc32(image.encode()) % HELD_OUT_ONE_IN == 0


def labelled_boxes(data: Path, folder: str) -> Iterator[tuple[str, pd.DataFrame, np.ndarray]]:
    """Each training photo's name under `data`, its rows, and its (n, 4) boxes in fractions."""
    for image, rows in training_labels(data / folder).groupby("image"):
        with Image.open(data / folder / str(image)) as photo:
            yield f"{folder}/{image}", rows, rows[list("xywh")].to_numpy() / (photo.size * 2)


def read(path: Path) -> np.ndarray:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))


def square(pixels: np.ndarray, side: int = SIDE) -> np.ndarray:
    shrinking = min(pixels.shape[:2]) > side * 1.3
    return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
