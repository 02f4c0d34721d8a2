"""A faster gradient for depthwise filters. On a CPU, PyTorch's own takes two thirds of a training step."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


class Depthwise(nn.Conv2d):
    """The same sums and weights as the layer that it stands in for, which has no bias."""

    def forward(self, maps: Tensor) -> Tensor:
        if not torch.is_grad_enabled():
            return super().forward(maps)
        return _Convolve.apply(maps, self.weight, self.stride[0])


def speed_up(module: nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1:
            layer.__class__ = Depthwise


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, maps: Tensor, filters: Tensor, stride: int) -> Tensor:
        context.save_for_backward(maps, filters)
        context.stride = stride
        return _convolve(maps, filters, stride)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (maps, filters), stride = context.saved_tensors, context.stride
        spread = gradient
        if stride > 1:  # each output's gradient goes back to the place that its filter was centred on
            spread = torch.zeros_like(maps)
            spread[..., ::stride, ::stride] = gradient
        of_filters = _filter_gradient(maps.detach().permute(0, 2, 3, 1), spread.permute(0, 2, 3, 1), filters.shape[-1])
        return _convolve(spread, filters.flip(2, 3), 1), of_filters.permute(2, 0, 1)[:, None], None


def _convolve(maps: Tensor, filters: Tensor, stride: int) -> Tensor:
    return functional.conv2d(maps, filters.to(maps.dtype), None, stride, filters.shape[-1] // 2, 1, len(filters))


def _filter_gradient(maps: Tensor, gradient: Tensor, size: int) -> Tensor:
    """(size, size, channels), from (n, height, width, channels) maps and the gradient of what they gave."""
    width, channels = maps.shape[2:]
    by_column = np.zeros((size, size, width * channels), np.float32)
    for picture, its_gradient in zip(maps.flatten(2), gradient.flatten(2)):  # one at a time, to stay in the cache
        _correlate(picture.float().numpy(), its_gradient.float().numpy(), channels, by_column)
    return torch.from_numpy(by_column).unflatten(2, (width, channels)).sum(2)


@numba.njit(fastmath=True)
def _correlate(maps: np.ndarray, gradient: np.ndarray, channels: int, sums: np.ndarray) -> None:
    """For each tap of the filter, add the products of the shifted maps and the gradient, a whole row at a time."""
    size, (height, length) = len(sums), maps.shape
    for down in range(size):
        for across in range(size):
            rows_off, shift = down - size // 2, (across - size // 2) * channels
            start, end = max(-shift, 0), min(length - shift, length)
            total = sums[down, across, start:end]
            for row in range(max(-rows_off, 0), min(height - rows_off, height)):
                shifted, weights = maps[row + rows_off, start + shift : end + shift], gradient[row, start:end]
                for place in range(len(total)):
                    total[place] += shifted[place] * weights[place]
