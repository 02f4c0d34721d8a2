"""Muon (Jordan et al. 2024): momentum, with each matrix's step made orthogonal. It needs fewer steps than Adam."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
NEWTON_SCHULZ, ITERATIONS = (3.4445, -4.775, 2.0315), 5  # its authors' coefficients
ADAM_STEP = 0.2  # the typical size of Adam's step; matching it lets both share their rates


class Muon(torch.optim.Optimizer):
    """For 1 by 1 convolutions, which PyTorch's own refuses because their weights have four axes."""

    def __init__(self, groups: Iterable[dict[str, Any]], weight_decay: float) -> None:
        super().__init__(groups, {"weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:
        for group in self.param_groups:
            for weight in group["params"]:
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.lerp_(weight.grad, 1 - MOMENTUM)
                direction = _orthogonal(weight.grad.lerp(velocity, MOMENTUM).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(direction[..., None, None], alpha=group["lr"] * ADAM_STEP * max(weight.shape) ** 0.5)


def _orthogonal(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = (matrix / (matrix.norm() + 1e-12)).bfloat16()
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
