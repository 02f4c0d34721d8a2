"""Model-labelled maps for the cue network to learn from: python -m training.teacher DATA FOLDER

DINOv2 is fifty times too slow to ship, but small heads on its frozen features learn much from few labels.
They give every training photo a subject map, and a map of what people keep in their crops.
"""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as entropy
from transformers import AutoModel

from imagebatch.vision.box import overlap
from training.augment import MAP_SIDE, TAUGHT, cover, read, square
from training.data import training_labels
from training.network import normalise, overlap_loss

BACKBONE, SIDE, GRID, FEATURES = "facebook/dinov2-small", 224, 16, 384
WIDTH, BATCH = 64, 32
FOLDS = 8
PLACES = 21  # of a window along the photo
RESHAPED = 1.12
CHOICE_WEIGHT, CHOICE_SHARPNESS = 20, 100
Loss = Callable[[Tensor, np.ndarray], Tensor]


class Head(nn.Module):
    """From (n, 16, 16, 384) patch features to the logits of one map, `zoom` times finer."""

    def __init__(self, zoom: int, dropout: float) -> None:
        super().__init__()
        self.narrow = nn.Sequential(nn.Dropout(dropout), nn.Linear(FEATURES, WIDTH), nn.GELU())
        spread = [nn.Conv2d(WIDTH, WIDTH, 7, padding=3, groups=WIDTH) for _ in range(2)]
        self.context = nn.Sequential(spread[0], nn.Conv2d(WIDTH, WIDTH, 1), nn.GELU(), spread[1], nn.GELU())
        self.map = nn.Sequential(nn.Conv2d(WIDTH, zoom**2, 1), nn.PixelShuffle(zoom))

    def forward(self, patches: Tensor) -> Tensor:
        narrow = self.narrow(patches.float() / 2).permute(0, 3, 1, 2)
        return self.map(narrow + self.context(narrow))[:, 0]

    @torch.no_grad()
    def label(self, patches: Tensor) -> Tensor:
        return torch.cat([self.eval()(part).sigmoid() for part in patches.split(BATCH)])


@torch.no_grad()
def patch_features(paths: Sequence[Path]) -> Tensor:
    backbone = AutoModel.from_pretrained(BACKBONE).eval()
    features = torch.empty(len(paths), GRID, GRID, FEATURES, dtype=torch.float16)
    for index, path in enumerate(paths):
        pixels = normalise(torch.from_numpy(square(read(path), SIDE))[None])
        features[index] = backbone(pixels).last_hidden_state[0, 1:].view(GRID, GRID, -1)
    return features


def fit(head: Head, patches: Tensor, photos: np.ndarray, epochs: int, loss: Loss) -> Head:
    steps, random = epochs * len(photos) // BATCH, np.random.default_rng(0)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps)
    for step in range(steps):
        batch = random.choice(photos, BATCH)
        optimiser.zero_grad()
        loss(head(patches[batch].flip(2)).flip(2) if step % 2 else head(patches[batch]), batch).backward()
        optimiser.step()
        schedule.step()
    return head


def subject_maps(data: Path, names: list[str], patches: Tensor) -> Tensor:
    labels, masks = training_labels(data / "subjects").query("~held_out"), torch.zeros(len(names), MAP_SIDE, MAP_SIDE)
    photos = np.searchsorted(names, [f"subjects/{image}" for image in labels["image"]])
    for photo, mask in zip(photos, labels["mask"].fillna("")):
        if mask:
            masks[photo] = torch.from_numpy(square(read(data / "subjects" / mask), MAP_SIDE)[..., 0] / 255)

    def loss(logits: Tensor, batch: np.ndarray) -> Tensor:
        shown = masks[batch].any((1, 2))
        return entropy(logits, masks[batch]) + overlap_loss(logits[shown], masks[batch][shown])

    found = fit(Head(MAP_SIDE // GRID, 0.1), patches, photos, 8, loss).label(patches)
    found[photos] = masks[photos]
    return found


def interest_maps(data: Path, names: list[str], patches: Tensor) -> Tensor:
    """A cropped photo is labelled by the head that never saw its crops, so the SVR meets no map that knows them."""
    crops, random = {}, np.random.default_rng(0)
    for image, rows in training_labels(data / "crops").groupby("image"):
        size = Image.open(data / "crops" / str(image)).size
        crops[np.searchsorted(names, f"crops/{image}")] = rows[list("xywh")].to_numpy() / (size * 2)
    kept = {photo: np.mean([cover(box[None], GRID) for box in boxes], 0) for photo, boxes in crops.items()}
    choices = {
        photo: [_choice(box) for box in boxes if box[2:].max() > RESHAPED * box[2:].min()]
        for photo, boxes in crops.items()
    }

    def loss(logits: Tensor, batch: np.ndarray) -> Tensor:
        """The map is near the share of crops that hold each cell, and its fullest window is a person's."""
        slots, chosen = zip(*((n, one[random.integers(len(one))]) for n, p in enumerate(batch) if (one := choices[p])))
        windows, overlaps = map(torch.stack, zip(*chosen))
        held = (windows * logits.sigmoid()[list(slots), None]).mean((2, 3))
        expected = ((held * CHOICE_SHARPNESS).softmax(1) * overlaps).sum(1).mean()
        return entropy(logits, torch.tensor(np.array([kept[p] for p in batch])).float()) - CHOICE_WEIGHT * expected

    # A photo that many people cropped teaches more.
    photos = np.array([photo for photo, boxes in crops.items() for _ in range(3 if len(boxes) > 3 else 1)])
    heads = (fit(Head(1, 0.5), patches, photos[photos % FOLDS != fold], 3, loss) for fold in range(FOLDS))
    maps = torch.stack([head.label(patches) for head in heads])
    interest = maps.mean(0)
    interest[photos] = maps[photos % FOLDS, photos]
    return interest


def _choice(crop: np.ndarray) -> tuple[Tensor, Tensor]:
    """The largest windows in a crop's shape, as maps, and their overlaps with it."""
    size = crop[2:] / crop[2:].max()
    windows = np.c_[np.linspace(0, 1, PLACES)[:, None] * (1 - size), np.tile(size, (PLACES, 1))]
    maps = np.array([cover(window[None], GRID) for window in windows])
    return torch.tensor(maps).float(), torch.tensor(overlap(windows, crop)).float()


def teach(data: Path, folder: Path) -> None:
    torch.manual_seed(0)
    labelled = {name: training_labels(data / name) for name in ("crops", "faces", "subjects")}
    held_out = {
        f"{name}/{image}": held for name, rows in labelled.items() for image, held in rows[["image", "held_out"]].values
    }
    others = (
        str(path.relative_to(data)) for name in ("background", "classes") for path in (data / name).rglob("*.jpg")
    )
    names = sorted([*held_out, *others])
    patches = patch_features([data / name for name in names])
    maps = {"subject": subject_maps(data, names, patches), "interest": interest_maps(data, names, patches)}
    folder.mkdir(parents=True, exist_ok=True)
    as_bytes = {name: (values * 255).round().byte().numpy() for name, values in maps.items()}
    np.savez_compressed(
        folder / TAUGHT, names=names, held_out=[held_out.get(name, False) for name in names], **as_bytes
    )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    teach(Path(sys.argv[1]), Path(sys.argv[2]))
