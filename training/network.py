"""Train the cue network's map branch: python -m training.network DATA FOLDER"""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.augment import FACE, SUBJECT, TAUGHT, TEXT, UNKNOWN, Example, Examples

MAP_BACKBONE = "mobilenetv3_small_100.lamb_in1k"
WIDTH = 32


class Cycle(NamedTuple):
    steps: int
    batch: tuple[int, int, int, int]  # subjects, empty scenes, faces, the teacher's photos
    reach_weight: float
    keeps_filters: bool = False  # the backbone's depthwise ones, whose gradients take a fifth of the time


# The second cycle adds the faces' edges, once the network can find the faces. The third adds the teacher's maps.
CYCLES = (
    Cycle(16_000, (13, 4, 7, 0), 0),
    Cycle(12_000, (11, 4, 9, 0), 1.5),
    Cycle(11_000, (9, 3, 8, 10), 1.5, keeps_filters=True),
)


def normalise(pixels: Tensor) -> Tensor:
    """(n, side, side, 3) uint8 to the (n, 3, side, side) floats that ImageNet backbones expect."""
    mean, deviation = (torch.tensor(v).view(3, 1, 1) * 255 for v in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
    return (pixels.permute(0, 3, 1, 2).float() - mean) * (1 / deviation)


def _convolution(inputs: int, outputs: int, size: int = 1, groups: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, size, padding=size // 2, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


def _separable(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(_convolution(inputs, inputs, 5, inputs), _convolution(inputs, outputs))


class MapBranch(nn.Module):
    """Logits of four maps (subject, extent, face, text) and of having a subject, each cell's reach, and interest.

    A cell's reach is the log of its distance to the four edges of the face that it lies in. Interest is a
    coarser map of logits: how likely people are to keep a place in their crops.
    """

    def __init__(self) -> None:
        super().__init__()
        self.backbone = timm.create_model(MAP_BACKBONE, pretrained=True, features_only=True, out_indices=(2, 3, 4))
        fine, middle, coarse = self.backbone.feature_info.channels()
        self.coarse, self.context = _convolution(coarse, 3 * WIDTH), nn.Conv2d(coarse, 3 * WIDTH, 1)
        self.middle, self.fine = _convolution(middle, 2 * WIDTH), _convolution(fine, WIDTH)
        self.up_coarse = _separable(3 * WIDTH, 2 * WIDTH)
        self.up_middle = nn.Sequential(_separable(2 * WIDTH, 2 * WIDTH), _separable(2 * WIDTH, WIDTH))
        self.maps = nn.Sequential(
            _separable(WIDTH, WIDTH), _separable(WIDTH, WIDTH), nn.Conv2d(WIDTH, 4 * 4, 1), nn.PixelShuffle(2)
        )
        self.reach = nn.Sequential(
            _separable(WIDTH, WIDTH), _separable(WIDTH, WIDTH), nn.Conv2d(WIDTH, 4 * 4, 1), nn.PixelShuffle(2)
        )
        self.interest = nn.Sequential(
            _separable(2 * WIDTH, 2 * WIDTH), _separable(2 * WIDTH, WIDTH), nn.Conv2d(WIDTH, 1, 1)
        )
        self.presence = nn.Sequential(nn.Dropout(0.2), nn.Linear(coarse + WIDTH, 1))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        fine, middle, coarse = self.backbone(images)
        pooled = functional.adaptive_avg_pool2d(coarse, 1)
        decoded = self.up_coarse(self.coarse(coarse) + self.context(pooled))
        joined = self.middle(middle) + functional.interpolate(decoded, scale_factor=2)
        decoded = self.up_middle(joined)
        peaks = functional.adaptive_max_pool2d(decoded, 1)  # a small subject is lost in the mean
        decoded = self.fine(fine) + functional.interpolate(decoded, scale_factor=2)
        presence = self.presence(torch.cat([pooled, peaks], 1).flatten(1))[:, 0]
        return self.maps(decoded), presence, self.reach(decoded), self.interest(joined)[:, 0]


def map_loss(maps: Tensor, presence: Tensor, wanted: Tensor, has_subject: Tensor) -> Tensor:
    entropy = functional.binary_cross_entropy_with_logits
    subject, scene, faces = has_subject == 1, has_subject == 0, wanted[:, SUBJECT, 0, 0] == UNKNOWN
    outline = np.s_[:, SUBJECT:FACE]
    total = 2 * entropy(maps[subject][outline], wanted[subject][outline])
    total += 2 * overlap_loss(maps[subject][outline], wanted[subject][outline])
    total += 0.15 * entropy(maps[scene][outline], wanted[scene][outline])
    total += 0.5 * entropy(presence[subject | scene], has_subject[subject | scene] * 0.98 + 0.01)
    total += 6 * entropy(maps[faces, FACE], wanted[faces, FACE], pos_weight=torch.tensor(2.0))
    total += 1.5 * overlap_loss(maps[faces, FACE], wanted[faces, FACE])
    total += 3 * entropy(maps[:, TEXT], wanted[:, TEXT], pos_weight=torch.tensor(3.0))
    # Nobody boxed the faces on subjects: there the network keeps those that it is sure of, and drops the rest.
    others, unboxed = maps[subject | scene, FACE], wanted[subject | scene, FACE]
    return total + 1.5 * entropy(others, torch.where(unboxed == UNKNOWN, (others > 0).float(), unboxed))


def overlap_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """One less the soft intersection over union, which weighs a small subject like a large one."""
    found = logits.sigmoid()
    both = (found * wanted).sum((-2, -1))
    return (1 - (both + 1) / ((found + wanted).sum((-2, -1)) - both + 1)).mean()


def reach_loss(reach: Tensor, wanted: Tensor) -> Tensor:
    """One less the overlap of the box that each cell draws with its face's box."""
    drawn, edges, weights = reach.clamp(max=5).exp(), wanted[:, :4], wanted[:, 4]
    own, true, both = ((e[:, 0] + e[:, 2]) * (e[:, 1] + e[:, 3]) for e in (drawn, edges, torch.minimum(drawn, edges)))
    return (weights * (1 - both / (own + true - both))).sum() / (weights.sum() + 1)


def lesson_loss(subject: Tensor, interest: Tensor, wanted_subject: Tensor, wanted_interest: Tensor) -> Tensor:
    entropy, taught = functional.binary_cross_entropy_with_logits, wanted_interest[:, 0, 0] != UNKNOWN
    if not taught.any():
        return torch.zeros(())
    return 2 * entropy(subject[taught], wanted_subject[taught]) + 8 * entropy(interest[taught], wanted_interest[taught])


def losses(branch: MapBranch, batch: list[Example]) -> tuple[Tensor, Tensor, Tensor]:
    parts = zip(*((one.pixels, one.maps, np.float32(one.has_subject), one.face_reach(), one.interest) for one in batch))
    pixels, wanted, has_subject, wanted_reach, wanted_interest = (torch.from_numpy(np.stack(part)) for part in parts)
    maps, presence, reach, interest = branch(normalise(pixels))
    of_lessons = lesson_loss(maps[:, SUBJECT], interest, wanted[:, SUBJECT], wanted_interest)
    return map_loss(maps, presence, wanted, has_subject), reach_loss(reach, wanted_reach), of_lessons


def train_cycle(branch: MapBranch, cycle: Cycle, data: Path, taught: Path, seed: int) -> None:
    examples, held_out = Examples(data, False, seed, taught), Examples(data, True, 0, taught)
    checks = [held_out.batch(*CYCLES[-1].batch) for _ in range(30)]
    # The first layers see the most pixels and have the least to learn: freezing them saves a fifth of the time.
    frozen = nn.ModuleList([branch.backbone.conv_stem, branch.backbone.bn1, branch.backbone.blocks[0]])
    if cycle.keeps_filters:
        frozen.extend(layer for layer in branch.backbone.modules() if isinstance(layer, nn.Conv2d) and layer.groups > 1)
    frozen.requires_grad_(False)
    decoder = [weight for name, weight in branch.named_parameters() if not name.startswith("backbone")]
    groups = [{"params": branch.backbone.parameters()}, {"params": decoder}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [6e-4, 4e-3], total_steps=cycle.steps, pct_start=0.05)
    started = time.monotonic()
    for step in range(1, cycle.steps + 1):
        branch.train()
        frozen.eval()
        optimiser.zero_grad()
        of_maps, of_reach, of_lessons = losses(branch, examples.batch(*cycle.batch))
        (of_maps + cycle.reach_weight * of_reach + of_lessons).backward()
        optimiser.step()
        schedule.step()
        if step % 1000 == 0:
            branch.eval()
            with torch.no_grad():
                errors = np.mean([losses(branch, batch) for batch in checks], 0).round(3)
            print(f"step {step}: held-out losses {errors} after {time.monotonic() - started:.0f} s", flush=True)


def train(data: Path, folder: Path) -> None:
    """Write a checkpoint after each cycle, and skip the cycles that have one."""
    torch.manual_seed(0)
    branch = MapBranch().to(memory_format=torch.channels_last)
    folder.mkdir(parents=True, exist_ok=True)
    for number, cycle in enumerate(CYCLES):
        if (checkpoint := folder / f"cycle-{number}.pt").exists():
            branch.load_state_dict(torch.load(checkpoint))
        else:
            train_cycle(branch, cycle, data, folder / TAUGHT, seed=2 * number)
            torch.save(branch.state_dict(), checkpoint)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path)
    cv2.setNumThreads(1)
    torch.set_flush_denormal(True)
    train(**vars(parser.parse_args()))
