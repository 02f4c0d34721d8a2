"""DINOv2's features of the training photos, for the teacher: python -m training.patches DATA FOLDER"""

import sys
from pathlib import Path

import cv2
import torch
from torch import Tensor
from transformers import AutoModel

from training.data import read, square, training_labels
from training.layers import normalise, save_whole

BACKBONE, SIDE, GRID, FEATURES = "facebook/dinov2-small", 224, 16, 384
PATCHES = "patches.pt"
BATCH = 4  # more would not stay in the cache
SCENES_ONE_IN = 3  # an empty scene needs no labels, and serves the teacher only as a contrast


def photo_names(data: Path) -> list[str]:
    """Sorted, and relative to `data`."""
    subjects = training_labels(data / "subjects")
    scenes = subjects[subjects["mask"].isna()]
    labels = {name: training_labels(data / name) for name in ("crops", "faces", "heads")}
    labels["subjects"] = subjects.drop(scenes.index.difference(scenes.index[::SCENES_ONE_IN]))
    labelled = {f"{folder}/{image}" for folder, rows in labels.items() for image in rows["image"]}
    return sorted([*labelled, *(f"background/{path.name}" for path in (data / "background").glob("*.jpg"))])


@torch.no_grad()
def patch_features(paths: list[Path]) -> Tensor:
    """(photos, 16, 16, 384). bfloat16 halves the time and the memory."""
    backbone = AutoModel.from_pretrained(BACKBONE).eval().bfloat16()
    features = torch.empty(len(paths), GRID, GRID, FEATURES, dtype=torch.bfloat16)
    for start in range(0, len(paths), BATCH):
        pixels = torch.stack([torch.from_numpy(square(read(path), SIDE)) for path in paths[start : start + BATCH]])
        tokens = backbone(normalise(pixels).bfloat16()).last_hidden_state
        features[start : start + BATCH] = tokens[:, 1:].unflatten(1, (GRID, GRID))  # the first is the class token
    return features


def main(data: Path, folder: Path) -> None:
    names = photo_names(data)
    save_whole({"names": names, "patches": patch_features([data / name for name in names])}, folder / PATCHES)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
