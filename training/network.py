"""Train the cue network's map branch: python -m training.network DATA FOLDER"""

import sys
import time
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as entropy

from imagebatch.vision.network import INTEREST_SIDE
from training.augment import Examples, Mix
from training.branch import Logits, MapBranch
from training.data import TAUGHT, square
from training.depthwise import speed_up
from training.example import SUBJECT, UNKNOWN, Example
from training.layers import head_loss, normalise, overlap_loss, reach_loss, save_whole
from training.muon import Muon
from training.targets import EDGES, FACE, HEAD, SHARE, cover, head_maps

TRAINED, UNDER_WAY = "network.pt", "under-way.pt"
MIX = Mix(subjects=11, scenes=3, heads=8, faces=3, lessons=6, collages=1)
# Animals' heads are learnt early. Faces in groups, and dark ones, take longer, so the rest of the run has more.
LATE_MIX, LATE_FROM = Mix(subjects=11, scenes=3, heads=5, faces=6, lessons=5, collages=0, line_ups=2), 7500
STEPS = 17_500
WARM_UP, COOL_DOWN = 150, 0.6  # the rate rises over these steps, holds, and falls over this last share of all
BACKBONE_RATE, DECODER_RATE, WEIGHT_DECAY = 1e-3, 4e-3, 0.05
STEPS_A_CHECKPOINT, HELD_OUT_BATCHES = 500, 12
TEXT = 2  # among the outlines
DOUBT = 0.01  # of whether a photo has a subject: nobody checked the empty scenes one by one
# They bring the terms to like sizes. An empty scene's maps count little, since presence speaks for those.
WEIGHTS = {
    "drawn": 2,
    "drawn overlap": 2,
    "taught": 1.5,
    "empty": 0.15,
    "presence": 0.5,
    "text": 3,
    "interest": 8,
    "heads": 1.5,
    "faces": 0.4,
    "reach": 1.5,
}


class Batch(NamedTuple):
    pixels: Tensor  # (n, 192, 192, 3) uint8
    outlines: Tensor  # (n, 3, 48, 48): the subject, its extent, and text
    heads: Tensor  # (n, 7, 48, 48), from `head_maps`
    has_subject: Tensor  # (n,): 1, 0 or UNKNOWN
    has_subject_map: Tensor  # (n,): whether people or the teacher gave one
    interest: Tensor  # (n, 12, 12), all UNKNOWN for an example that has none

    @classmethod
    def of(cls, examples: list[Example]) -> "Batch":
        return cls(*(torch.from_numpy(np.stack(part)) for part in zip(*map(_arrays, examples))))


def _arrays(example: Example) -> tuple[np.ndarray | np.generic, ...]:
    interest = np.full((INTEREST_SIDE, INTEREST_SIDE), UNKNOWN, np.float32)
    if example.interest is not None:
        interest = square(example.interest, INTEREST_SIDE) / np.float32(255)
    outlines = np.concatenate([example.maps, [cover(example.text)]], dtype=np.float32)
    has_subject, has_map = np.float32(example.has_subject), np.bool_(example.subject is not None)
    return example.pixels, outlines, head_maps(example.heads), has_subject, has_map, interest


def losses(branch: MapBranch, batch: Batch) -> dict[str, Tensor]:
    """Each term of the loss, by its name in `WEIGHTS`.

    A subject is "drawn" by people, or "taught" by the teacher; an "empty" scene has none.
    """
    with torch.autocast("cpu"):
        found = Logits(*(logits.float().contiguous() for logits in branch(normalise(batch.pixels))))
    drawn, empty = batch.has_subject == 1, batch.has_subject == 0
    taught, has_interest = batch.has_subject_map & ~drawn, batch.interest[:, 0, 0] != UNKNOWN
    outlines, wanted, shares = found.outlines[:, :TEXT], batch.outlines[:, :TEXT], batch.heads[:, SHARE]
    return {
        "drawn": entropy(outlines[drawn], wanted[drawn]),
        "drawn overlap": overlap_loss(outlines[drawn], wanted[drawn]),
        "taught": entropy(outlines[taught, SUBJECT], wanted[taught, SUBJECT]),
        "empty": entropy(outlines[empty], wanted[empty]),
        "presence": entropy(found.presence[drawn | empty], batch.has_subject[drawn | empty].clamp(DOUBT, 1 - DOUBT)),
        "text": entropy(found.outlines[:, TEXT], batch.outlines[:, TEXT], pos_weight=torch.tensor(3.0)),
        "interest": entropy(found.interest[has_interest], batch.interest[has_interest]),
        "heads": head_loss(found.heads[:, HEAD], batch.heads[:, HEAD], shares),
        "faces": head_loss(found.heads[:, FACE], batch.heads[:, FACE], shares),
        "reach": reach_loss(found.heads[:, EDGES], batch.heads[:, EDGES], shares),
    }


class Trainer:
    def __init__(self) -> None:
        self.branch = MapBranch().to(memory_format=torch.channels_last)
        speed_up(self.branch)
        # The first layers see the most pixels and have the least to learn: freezing them saves half of the time.
        backbone = self.branch.backbone
        self.frozen = nn.ModuleList([backbone.conv_stem, backbone.bn1, backbone.blocks[0], backbone.blocks[1][0]])
        self.frozen.requires_grad_(False)
        # Muon trains the matrices, and AdamW the other weights. Each is listed with its peak rate.
        matrices: list[tuple[Tensor, float]] = []
        others: list[tuple[Tensor, float]] = []
        for name, weight in self.branch.named_parameters():
            if weight.requires_grad:
                rate = BACKBONE_RATE if name.startswith("backbone") else DECODER_RATE
                # Gates and last layers have no batch norm after them, which is what makes Muon's large steps safe.
                layer = self.branch.get_submodule(name.rpartition(".")[0])
                is_matrix = isinstance(layer, nn.Conv2d) and layer.groups == 1 and layer.bias is None
                (matrices if is_matrix else others).append((weight, rate))
        self.optimisers = (
            Muon(_by_rate(matrices), WEIGHT_DECAY),
            torch.optim.AdamW(_by_rate(others), betas=(0.9, 0.99), weight_decay=0, fused=True),
        )

    def step(self, batch: Batch, number: int) -> None:
        self.branch.train().zero_grad()
        self.frozen.eval()
        # A term is NaN where the batch has no example of its kind.
        torch.stack([WEIGHTS[name] * loss for name, loss in losses(self.branch, batch).items()]).nansum().backward()
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * min((number + 1) / WARM_UP, 1, (1 - number / STEPS) / COOL_DOWN)
            optimiser.step()

    @torch.no_grad()
    def errors(self, batches: list[Batch]) -> str:
        measured = [losses(self.branch.eval(), batch) for batch in batches]
        return ", ".join(f"{name} {np.nanmean([one[name] for one in measured]):.3f}" for name in WEIGHTS)

    def save(self, path: Path, steps_done: int) -> None:
        save_whole((steps_done, [part.state_dict() for part in (self.branch, *self.optimisers)]), path)

    def resume(self, path: Path) -> int:
        """The steps already done."""
        steps_done, states = torch.load(path) if path.exists() else (0, [])
        for part, state in zip((self.branch, *self.optimisers), states):
            part.load_state_dict(state)
        return steps_done


def _by_rate(weights: list[tuple[Tensor, float]]) -> list[dict[str, object]]:
    return [
        {"params": [weight for weight, its_rate in weights if its_rate == rate], "lr": rate, "peak": rate}
        for rate in (BACKBONE_RATE, DECODER_RATE)
    ]


def train(data: Path, folder: Path) -> None:
    torch.manual_seed(0)
    trainer, started = Trainer(), time.monotonic()
    examples, held_out = (Examples(data, is_held_out, taught=folder / TAUGHT) for is_held_out in (False, True))
    checks = [Batch.of(held_out.batch(MIX)) for _ in range(HELD_OUT_BATCHES)]
    for first in range(trainer.resume(folder / UNDER_WAY), STEPS, STEPS_A_CHECKPOINT):
        # Seeded afresh at each checkpoint, so that a run that was stopped ends like one that was not.
        examples.random = np.random.default_rng(first)
        torch.manual_seed(first)
        for number in range(first, done := first + STEPS_A_CHECKPOINT):
            trainer.step(Batch.of(examples.batch(MIX if number < LATE_FROM else LATE_MIX)), number)
        trainer.save(folder / UNDER_WAY, done)
        print(f"step {done} after {time.monotonic() - started:.0f} s; held out: {trainer.errors(checks)}", flush=True)
    save_whole(trainer.branch.state_dict(), folder / TRAINED)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    torch.set_flush_denormal(True)
    train(Path(sys.argv[1]), Path(sys.argv[2]))
