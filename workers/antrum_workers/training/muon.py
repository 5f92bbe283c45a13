"""Muon: momentum whose update to each kernel is made orthogonal, so that faint directions learn as fast as strong ones.

`torch.optim.Muon` takes only matrices, and works in bfloat16, which is slow on a CPU that lacks it.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
POLYNOMIAL = (3.4445, -4.775, 2.0315)
"""Of an odd quintic that, applied `ROUNDS` times, takes all but the tiniest values under 1 to about 1."""
ROUNDS = 5
UPDATE_SIZE = 0.2
"""The root mean square of an update at a rate of 1. It is about AdamW's, so one learning rate serves both."""


def orthogonalised(matrices: list[Tensor]) -> list[Tensor]:
    """Matrices with equally many rows, each with its singular values brought near 1.

    The Newton-Schulz iteration runs on their Gram matrices, which are small and can be stacked.
    """
    gram = torch.stack([matrix @ matrix.T for matrix in matrices])
    scale = torch.linalg.matrix_norm(gram.double(), keepdim=True).float().clamp_min(1e-24)  # the squares may underflow
    gram, identity = gram / scale, torch.eye(gram.shape[1], device=gram.device)
    whitening, (linear, cubic, quintic) = identity * scale.rsqrt(), POLYNOMIAL
    for left in reversed(range(ROUNDS)):
        factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic).add_(identity, alpha=linear)
        whitening = factor @ whitening
        if left:
            gram = factor @ gram @ factor
    return [white @ matrix for white, matrix in zip(whitening, matrices, strict=True)]


class Muon(torch.optim.Optimizer):
    """For weights of two or more axes. Each is taken as a matrix with one row for each index of its first."""

    def __init__(self, kernels: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(kernels, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            by_rows: dict[int, list[tuple[Tensor, Tensor]]] = defaultdict(list)
            for kernel in group["params"]:
                if kernel.grad is None:
                    continue
                gradient = kernel.grad.movedim(1, -1).flatten(1)  # a view, when channels are last
                if not (state := self.state[kernel]):
                    state["momentum"] = torch.zeros_like(gradient)
                ahead = gradient.lerp(state["momentum"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM)
                by_rows[min(ahead.shape)].append((kernel.movedim(1, -1), ahead))
            for pairs in by_rows.values():
                wide = orthogonalised([ahead.T if len(ahead) > ahead.shape[1] else ahead for _, ahead in pairs])
                for (kernel, _), update in zip(pairs, wide, strict=True):
                    update = update if len(update) == len(kernel) else update.T
                    rate = group["lr"] * UPDATE_SIZE * max(update.shape) ** 0.5
                    kernel.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update.reshape(kernel.shape), alpha=rate)
