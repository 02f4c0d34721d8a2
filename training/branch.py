"""The cue network's map branch: a MobileNet, and a decoder that joins its features at three scales into maps."""

from typing import NamedTuple

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

BACKBONE = "mobilenetv3_small_100.lamb_in1k"
WIDTH = 32  # of the decoder, at an eighth of the picture's size
OUTLINE_LAYERS = 3  # subject, extent and text
HEAD_LAYERS = 6  # head, face and four reaches


class Logits(NamedTuple):
    outlines: Tensor  # (n, 3, 48, 48): the subject, its extent, and text
    heads: Tensor  # (n, 6, 48, 48): heads, human faces, and the log of the cells to the head's four edges
    presence: Tensor  # (n,): of having a subject
    interest: Tensor  # (n, 12, 12): of people keeping a place in their crops


class MapBranch(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.backbone = timm.create_model(BACKBONE, pretrained=True, features_only=True, out_indices=(2, 3, 4))
        for block in self.backbone.modules():
            if hasattr(getattr(block, "se", None), "gate"):
                block.se = _PooledGate(block.se)
        fine, middle, coarse = self.backbone.feature_info.channels()
        self.coarse, self.context = _convolution(coarse, 3 * WIDTH), nn.Conv2d(coarse, 3 * WIDTH, 1)
        self.middle, self.fine = _convolution(middle, 2 * WIDTH), _convolution(fine, WIDTH)
        self.up_coarse = _separable(3 * WIDTH, 2 * WIDTH)
        self.up_middle = nn.Sequential(_separable(2 * WIDTH, 2 * WIDTH), _separable(2 * WIDTH, WIDTH))
        self.outlines, self.heads = _tower(OUTLINE_LAYERS), _tower(HEAD_LAYERS)
        self.interest = nn.Sequential(
            _separable(2 * WIDTH, 2 * WIDTH), _separable(2 * WIDTH, WIDTH), nn.Conv2d(WIDTH, 1, 1)
        )
        self.presence = nn.Sequential(nn.Dropout(0.2), nn.Linear(coarse + WIDTH, 1))

    def forward(self, images: Tensor) -> Logits:
        fine, middle, coarse = self.backbone(images)  # 24, 12 and 6 cells a side
        pooled = functional.adaptive_avg_pool2d(coarse, 1)
        decoded = self.up_coarse(self.coarse(coarse) + self.context(pooled))
        joined = self.middle(middle) + functional.interpolate(decoded, scale_factor=2)
        decoded = self.up_middle(joined)
        peaks = functional.adaptive_max_pool2d(decoded, 1)  # a small subject is lost in the mean
        decoded = self.fine(fine) + functional.interpolate(decoded, scale_factor=2)
        presence = self.presence(torch.cat([pooled, peaks], 1).flatten(1))[:, 0]
        return Logits(self.outlines(decoded), self.heads(decoded), presence, self.interest(joined)[:, 0])


class _PooledGate(nn.Module):
    """timm's squeeze-and-excite gate, with pooling for its mean, whose gradient keeps the maps' memory layout."""

    def __init__(self, gate: nn.Module) -> None:
        super().__init__()
        self.weigh = nn.Sequential(*gate.children())

    def forward(self, maps: Tensor) -> Tensor:
        pooled = functional.avg_pool2d(maps, maps.shape[2:]) if self.training else maps.mean((2, 3), keepdim=True)
        return maps * self.weigh(pooled)


def _convolution(inputs: int, outputs: int, size: int = 1, groups: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, size, padding=size // 2, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


def _separable(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(_convolution(inputs, inputs, 5, inputs), _convolution(inputs, outputs))


def _tower(layers: int) -> nn.Sequential:
    """From the decoder's features to `layers` maps, which are twice as fine: each place gives two by two cells."""
    cells = nn.Conv2d(WIDTH, 4 * layers, 1)
    return nn.Sequential(_separable(WIDTH, WIDTH), _separable(WIDTH, WIDTH), cells, nn.PixelShuffle(2))
