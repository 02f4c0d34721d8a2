"""What the teacher and the cue network share in PyTorch."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as entropy

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
HEAD_CELLS = 12  # each head weighs this many cells more, or small ones would be drowned
ENTROPY_WEIGHT = 6  # beside the overlap: most cells are plainly empty, so the mean entropy is small
LOG_REACHES = (-3, 5)  # from a sliver of a cell to three times the frame


def normalise(pixels: Tensor) -> Tensor:
    """(n, side, side, 3) uint8 to the (n, 3, side, side) floats that ImageNet backbones expect."""
    # By whole rows: arithmetic along an axis of three is not vectorised, here or in onnxruntime.
    side = int(pixels.shape[2])
    mean, deviation = (torch.tensor(values * side) * 255 for values in (IMAGENET_MEAN, IMAGENET_DEVIATION))
    rows = pixels.flatten(2).float().sub_(mean).mul_(1 / deviation)
    return rows.view(-1, side, side, 3).permute(0, 3, 1, 2)


def save_whole(state: object, path: Path) -> None:
    """A checkpoint appears complete or not at all, so a stopped run can trust what it finds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(state, partial := path.with_suffix(".partial"))
    partial.replace(path)


def overlap_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """One less the soft intersection over union, which weighs a small subject like a large one."""
    found = logits.sigmoid()
    both = (found * wanted).sum((-2, -1))
    return (1 - (both + 1) / ((found + wanted).sum((-2, -1)) - both + 1)).mean()


def head_loss(logits: Tensor, wanted: Tensor, shares: Tensor, trust: Tensor | float = 1.0) -> Tensor:
    """For (n, 48, 48) maps of heads. `shares` sum to one a head, and `trust` weighs each cell's label."""
    weights = trust * (1 + wanted) + HEAD_CELLS * shares
    has_head = wanted.amax((1, 2)) > 0.5
    return ENTROPY_WEIGHT * entropy(logits, wanted, weights) + overlap_loss(logits[has_head], wanted[has_head])


def cells_reached(reach: Tensor) -> Tensor:
    """Networks give the log of a reach, since heads differ in size fifty times over."""
    return reach.clamp(*LOG_REACHES).exp()


def reach_loss(reach: Tensor, edges: Tensor, shares: Tensor) -> Tensor:
    """One less the overlap of the box that each cell draws with its head's box."""
    inside = shares > 0
    drawn, true = cells_reached(reach.permute(0, 2, 3, 1)[inside]), edges.permute(0, 2, 3, 1)[inside]
    both = _area(torch.minimum(drawn, true))
    return (shares[inside] * (1 - both / (_area(drawn) + _area(true) - both))).sum() / (shares.sum() + 1)


def _area(edges: Tensor) -> Tensor:
    left, top, right, bottom = edges.T
    return (left + right) * (top + bottom)
