"""Model-labelled maps and heads for the cue network to learn from: python -m training.teacher DATA FOLDER

DINOv2 is fifty times too slow to ship, but small probes on its frozen features learn much from few labels.
They give every training photo a subject map, a map of what people keep in their crops, and its heads, whatever
the species.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as entropy

from imagebatch.vision.box import intersection, overlap
from imagebatch.vision.network import MAP_SIDE
from imagebatch.vision.votes import boxes_by_vote
from training.data import TAUGHT, is_held_out, labelled_boxes, read, square, training_labels
from training.depthwise import speed_up
from training.layers import cells_reached, head_loss, overlap_loss, reach_loss
from training.patches import FEATURES, GRID, PATCHES
from training.targets import EDGES, FACE, HEAD, IS_HEAD, NO_HEADS, SHARE, cover, head_maps

BATCH = 32
FOLDS = 8  # probes for the interest map, each trained without a different part of the photos
PLACES = 21  # at which a window is tried along the photo
RESHAPED = 1.12  # a crop nearer to its photo's shape shows no choice
CHOICE_WEIGHT, CHOICE_SHARPNESS = 20, 100  # make the choice of a window count about as much as the map's entropy
FOREHEAD = 0.3  # in heights of a box from brows to chin; it makes a portrait's box one from the hairline, like a face's
UNBOXED_TRUST = 0.5  # that a place has no head, in a photo where only one head was boxed
FAINTEST_HEAD = 0.35  # the teacher's heads that are less sure are mostly paws and patterns
SURE_HEAD = 0.85  # a box's mean is under one even for a certain head, since its fringe fades
SAME_HEAD = 0.3  # a box of the teacher's that shares this much of the smaller with a labelled box is that head
MIRRORED_LAYERS = [HEAD, FACE, 4, 3, 2, 5]  # in a mirror, the left and right edges swap
Loss = Callable[[Tensor, np.ndarray], Tensor]


class Probe(nn.Module):
    """From (n, 16, 16, 384) patch features to the logits of some maps, `zoom` times finer."""

    def __init__(self, zoom: int, dropout: float, layers: int = 1, width: int = 64) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.narrow = nn.Sequential(nn.Linear(FEATURES, width), nn.GELU())
        spread = [nn.Conv2d(width, width, 7, padding=3, groups=width, bias=False) for _ in range(2)]
        self.context = nn.Sequential(spread[0], nn.Conv2d(width, width, 1), nn.GELU(), spread[1], nn.GELU())
        self.maps = nn.Sequential(nn.Conv2d(width, layers * zoom**2, 1), nn.PixelShuffle(zoom))
        speed_up(self)

    @torch.autocast("cpu")
    def forward(self, patches: Tensor) -> Tensor:
        # One mask serves the batch: drawing one a photo would take longer than the probe does.
        kept = self.dropout(torch.full_like(patches[0], 0.5))
        narrow = self.narrow(patches * kept).permute(0, 3, 1, 2)
        return self.maps(narrow + self.context(narrow)).float()

    def mirrored(self, patches: Tensor) -> Tensor:
        """The logits for the mirrored patches, turned back so that they fit the same labels."""
        maps = self(patches.flip(2)).flip(3)
        return maps[:, MIRRORED_LAYERS] if maps.shape[1] > 1 else maps

    @torch.no_grad()
    def label(self, patches: Tensor) -> Tensor:
        return torch.cat([self.eval()(part) for part in patches.split(BATCH)])


def fit(probe: Probe, patches: Tensor, photos: np.ndarray, epochs: int, loss: Loss) -> Probe:
    """Train on the `photos`, which are places in `patches`. `loss` gets a batch's logits and its places."""
    steps, random = epochs * len(photos) // BATCH, np.random.default_rng(0)
    optimiser = torch.optim.AdamW(probe.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps)
    for step in range(steps):
        batch = random.choice(photos, BATCH)
        optimiser.zero_grad()
        loss((probe.mirrored if step % 2 else probe)(patches[batch]), batch).backward()
        optimiser.step()
        schedule.step()
    return probe


def subject_maps(data: Path, names: dict[str, int], patches: Tensor) -> Tensor:
    """(photos, 48, 48), from a probe trained on the subjects that people drew. `names` gives each photo's place."""
    masks, photos = torch.zeros(len(names), MAP_SIDE, MAP_SIDE), []
    for image, mask in training_labels(data / "subjects").query("~held_out")[["image", "mask"]].fillna("").to_numpy():
        if (photo := names.get(f"subjects/{image}")) is not None:
            photos.append(photo)
            if mask:
                masks[photo] = torch.from_numpy(square(read(data / "subjects" / mask), MAP_SIDE)[..., 0] / 255)

    def loss(logits: Tensor, batch: np.ndarray) -> Tensor:
        shown = masks[batch].any((1, 2))
        return entropy(logits[:, 0], masks[batch]) + overlap_loss(logits[shown, 0], masks[batch][shown])

    return fit(Probe(MAP_SIDE // GRID, 0.1), patches, np.array(photos), 8, loss).label(patches)[:, 0].sigmoid()


def interest_maps(data: Path, names: dict[str, int], patches: Tensor) -> Tensor:
    """(photos, 16, 16): how much people keep each place in their crops.

    A cropped photo is labelled by the probe that never saw its crops, so the SVR meets no map that knows them. Any
    other gets the mean of all the probes.
    """
    crops, random = {names[name]: boxes for name, _, boxes in labelled_boxes(data, "crops")}, np.random.default_rng(0)
    kept = {photo: np.mean([cover(box[None], GRID) for box in boxes], 0) for photo, boxes in crops.items()}
    choices = {
        photo: [_choice(box) for box in boxes if box[2:].max() > RESHAPED * box[2:].min()]
        for photo, boxes in crops.items()
    }

    def loss(logits: Tensor, batch: np.ndarray) -> Tensor:
        """The map is near the share of crops that hold each cell, and its fullest window is a person's."""
        # One crop in another shape, at random, for each photo of the batch that has any.
        slots, chosen = zip(
            *((slot, own[random.integers(len(own))]) for slot, photo in enumerate(batch) if (own := choices[photo]))
        )
        windows, overlaps = map(torch.stack, zip(*chosen))
        held = (windows * logits.sigmoid()[list(slots)]).mean((2, 3))  # (slots, places): the interest in each window
        expected_overlap = ((held * CHOICE_SHARPNESS).softmax(1) * overlaps).sum(1).mean()
        wanted = torch.tensor(np.array([kept[photo] for photo in batch])).float()
        return entropy(logits[:, 0], wanted) - CHOICE_WEIGHT * expected_overlap

    # A photo that many people cropped teaches more.
    photos = np.array([photo for photo, boxes in crops.items() for _ in range(3 if len(boxes) > 3 else 1)])
    probes = (fit(Probe(1, 0.5), patches, photos[photos % FOLDS != fold], 3, loss) for fold in range(FOLDS))
    maps = torch.stack([probe.label(patches)[:, 0].sigmoid() for probe in probes])
    interest = maps.mean(0)
    interest[photos] = maps[photos % FOLDS, photos]
    return interest


def _choice(crop: np.ndarray) -> tuple[Tensor, Tensor]:
    """The largest windows in a crop's shape, as maps, and their overlaps with it."""
    size = crop[2:] / crop[2:].max()
    windows = np.c_[np.linspace(0, 1, PLACES)[:, None] * (1 - size), np.tile(size, (PLACES, 1))]
    maps = np.array([cover(window[None], GRID) for window in windows])
    return torch.tensor(maps).float(), torch.tensor(overlap(windows, crop)).float()


def labelled_heads(data: Path) -> dict[str, np.ndarray]:
    """By photo. A person's box runs from hairline to chin, and an animal's holds its whole head."""
    heads = {name: np.c_[boxes, np.ones((len(boxes), 2))] for name, _, boxes in labelled_boxes(data, "faces")}
    for name, rows, ((x, y, w, h),) in labelled_boxes(data, "heads"):
        kind = rows["kind"].iloc[0]
        above = FOREHEAD * h if kind == "portrait" else 0
        heads[name] = np.array([[x, y - above, w, h + above, 1, kind in ("portrait", "person")]])
    return heads


def all_heads(data: Path, names: dict[str, int], patches: Tensor) -> list[np.ndarray]:
    """Each photo's labelled heads, and the others that the teacher finds."""
    labelled = labelled_heads(data)
    scenes = [f"subjects/{image}" for image in training_labels(data / "subjects").query("x.isna()")["image"]]
    studied = [name for name in [*labelled, *scenes] if name in names and not is_held_out(name.partition("/")[2])]
    targets = {names[name]: torch.from_numpy(head_maps(labelled.get(name, NO_HEADS))) for name in studied}
    is_partly_boxed = torch.tensor([name.startswith("heads/") for name in names])

    def loss(logits: Tensor, batch: np.ndarray) -> Tensor:
        wanted = torch.stack([targets[photo] for photo in batch])
        shares, unboxed = wanted[:, SHARE], is_partly_boxed[batch, None, None] & (wanted[:, HEAD] == 0)
        of_heads = head_loss(logits[:, HEAD], wanted[:, HEAD], shares, torch.where(unboxed, UNBOXED_TRUST, 1))
        # Of faces, the probe says only whether a head is human.
        of_faces = (shares * entropy(logits[:, FACE], (wanted[:, FACE] > 0).float(), reduction="none")).sum()
        return of_heads + of_faces / shares.sum() / 4 + reach_loss(logits[:, EDGES], wanted[:, EDGES], shares)

    probe = fit(Probe(MAP_SIDE // GRID, 0.1, len(MIRRORED_LAYERS), 128), patches, np.array(list(targets)), 12, loss)
    found = map(_heads_in, probe.label(patches))
    return [_joined(labelled.get(name, NO_HEADS), its_own) for name, its_own in zip(names, found)]


def _heads_in(logits: Tensor) -> np.ndarray:
    """(n, 6) heads, from the probe's maps of one photo."""
    head, is_human = logits[HEAD].sigmoid().numpy(), logits[FACE].sigmoid().numpy()
    boxes, sureness = boxes_by_vote(head, cells_reached(logits[EDGES]).contiguous().numpy())
    chances = np.minimum(sureness / SURE_HEAD, 1)
    human = [np.average(is_human, weights=cover(box[None]) * head + 1e-9) for box in boxes]
    return np.c_[boxes, chances, chances * human][sureness > FAINTEST_HEAD]


def _joined(labelled: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The labelled heads, and then those found that are not one of them."""
    smaller = np.minimum(found[:, None, 2:4].prod(2), labelled[:, 2:4].prod(1))
    is_known = (intersection(found[:, None, :IS_HEAD], labelled[:, :IS_HEAD]) > SAME_HEAD * smaller).any(1)
    return np.r_[labelled, found[~is_known]]


def teach(data: Path, folder: Path) -> None:
    torch.manual_seed(0)
    stored = torch.load(folder / PATCHES, mmap=True)
    names, patches = {name: index for index, name in enumerate(stored["names"])}, stored["patches"]
    heads = all_heads(data, names, patches)
    maps = {"subject": subject_maps(data, names, patches), "interest": interest_maps(data, names, patches)}
    as_bytes = {name: (values * 255).round().byte().numpy() for name, values in maps.items()}
    counts = [len(its_own) for its_own in heads]
    np.savez(folder / TAUGHT, names=list(names), heads=np.concatenate(heads), head_counts=counts, **as_bytes)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    torch.set_flush_denormal(True)
    teach(Path(sys.argv[1]), Path(sys.argv[2]))
