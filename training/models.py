"""Rebuild every shipped model but the network: python -m training.models DATA"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import crop
import iconic
from crop.settings import CropTraining
from crop.stages.train import train_crop
from iconic.picking import appearance, bank, geometric_blur
from iconic.ranking.saliency import load_model
from iconic.settings import SaliencyTraining
from iconic.stages.train import train_saliency
from imagebatch.engine.job import Job
from imagebatch.hashing import fingerprint
from imagebatch.model_file import ModelFile
from imagebatch.vision.box import Box
from imagebatch.vision.decode import decode
from imagebatch.vision.network import MAP_SIDE
from imagebatch.vision.view import View
from training.augment import Examples
from training.data import training_labels
from training.example import EXTENT

HARDER_PHOTOS = 3000
BANK_PHOTOS = {"background": 600, "subjects/train": 1300, "crops/train": 900, "faces/train": 200}
PAPER_BANK_ONE_IN = 2  # geometric blur is four times the bytes, and far slower to match


def held_out_subjects(data: Path, folder: Path) -> Path:
    """A label table of photos that the network never saw, and of harder ones made from them.

    On its own training photos the network is too sure of itself for the probability to come out calibrated.
    """
    real = training_labels(data / "subjects").query("held_out")
    rows = real.assign(image=[str(data / "subjects" / name) for name in real["image"]])[
        ["image", *"xywh"]
    ].values.tolist()
    examples = Examples(data, held_out=True, seed=1)
    for index in range(HARDER_PHOTOS):
        # Two in three have a subject, and are left out if its box has vanished. A scene's box is blank.
        example = examples.subject() if index % 3 else examples.scene()
        cv2.imwrite(str(folder / f"{index}.png"), example.pixels[..., ::-1])
        box = np.array(cv2.boundingRect((example.maps[EXTENT] > 0.5).view(np.uint8))) * len(example.pixels) / MAP_SIDE
        rows += [[f"{index}.png", *(box if index % 3 else [None] * 4)]] if box.any() or not index % 3 else []
    table = pd.DataFrame(rows, columns=["image", *"xywh"])
    table.assign(id=range(len(table))).to_csv(folder / "labels.csv", index=False)
    return folder / "labels.csv"


def general_photos(data: Path, cues: str) -> Iterator[tuple[View, Box]]:
    """The photos of the background bank, each with its subject's box."""
    photos = [
        path
        for folder, count in BANK_PHOTOS.items()
        for path in sorted((data / folder).iterdir(), key=lambda path: fingerprint(path.name))[:count]
    ]
    for path in photos[:: PAPER_BANK_ONE_IN if cues == "paper" else 1]:
        view = View(decode(path))
        yield view, load_model(cues).find(view).box


def save(package: object, cues: str, model: ModelFile, trained_on: str) -> None:
    model.header.setdefault("training", {})["data"] = trained_on
    path = Path(package.__path__[0], "models", f"{model.kind}-{cues}.npz")  # type: ignore[attr-defined]
    path.write_bytes(model.to_bytes())
    print("wrote", path.name, model.header["training"], flush=True)


def rebuild_bank(data: Path, cues: str) -> None:
    # Users' banks are stored in these projections, so one is fitted only if it has been deleted.
    if cues == "paper" and not geometric_blur.BASIS_PATH.exists():
        full = np.array([appearance.full_geometric_blur(*photo) for photo in general_photos(data, cues)])
        np.save(geometric_blur.BASIS_PATH, geometric_blur.fit_basis(full))
    if cues == "learned" and not appearance.PROJECTION_PATH.exists():
        full = np.array([appearance.full_photo_embedding(*photo) for photo in general_photos(data, cues)])
        np.save(appearance.PROJECTION_PATH, appearance.fit_projection(full))
    described = [appearance.describe(*photo, appearance.CUE_SETS[cues]) for photo in general_photos(data, cues)]
    sources = "ImageNet, NUS-WIDE, DUTS-TR, MIT 8 Scenes, SUN, DTD, FCDB, CUHK-ICD, FLMS, WIDER FACE"
    save(iconic, cues, bank.to_file(cues, np.stack(described), ""), sources)


def main(data: Path, cue_sets: list[str]) -> None:
    for cues in cue_sets:
        with tempfile.TemporaryDirectory() as folder:
            labels = held_out_subjects(data, Path(folder)) if cues == "learned" else data / "subjects" / "labels.csv"
            model = train_saliency(Job(str(labels), folder), SaliencyTraining(cues=cues))  # type: ignore[arg-type]
            save(iconic, cues, model, "DUTS-TR, MIT 8 Scenes, SUN, DTD")
            training = CropTraining(cues=cues, where_only=True)  # type: ignore[arg-type]
            model = train_crop(Job(str(data / "crops" / "labels.csv"), folder), training)
            save(crop, cues, model, "FCDB, CUHK-ICD, FLMS")
        rebuild_bank(data, cues)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] or ["learned", "paper"])
