"""Optimisers and schedules of the learning rate, by name."""

from collections.abc import Callable
from math import cos, pi

import torch
from torch import nn

from antrum_workers.plan import Descent
from antrum_workers.training.muon import Muon

WARM_UP_SHARE = 0.03

SCHEDULES: dict[str, Callable[[float], float]] = {
    "linear": lambda spent: min(1, 0.01 + spent / WARM_UP_SHARE) * (1 - spent),
    "constant": lambda _: 1.0,
    "cosine": lambda spent: (1 + cos(pi * spent)) / 2,
    "polynomial": lambda spent: (1 - spent) ** 0.9,
}
"""From the share of the budget that is spent to a share of the learning rate."""

USUAL = {"muon": (1e-2, 0.1), "adam": (1e-3, 0.0), "adamw": (1e-3, 0.01), "sgd": (1e-2, 3e-5)}
"""The learning rate and weight decay of an optimiser that a recipe names without them."""


def optimisers(network: nn.Module, descent: Descent) -> list[torch.optim.Optimizer]:
    everything, decay = list(network.parameters()), descent.weight_decay
    if descent.optimiser == "sgd":
        return [torch.optim.SGD(everything, momentum=0.99, nesterov=True, weight_decay=decay, fused=True)]
    if descent.optimiser != "muon":
        decoupled = descent.optimiser == "adamw"
        return [torch.optim.Adam(everything, weight_decay=decay, decoupled_weight_decay=decoupled, fused=True)]
    # Muon is for what mixes channels, but not for the head, whose rows are classes of very unequal size.
    kernels = [
        layer.weight
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Linear | nn.modules.conv._ConvNd) and getattr(layer, "groups", 1) == 1
        if name != "head" and not hasattr(layer, "is_head")
    ]
    others = [weights for weights in everything if not any(weights is kernel for kernel in kernels)]
    return [Muon(kernels, decay), torch.optim.AdamW(others, weight_decay=decay, fused=True)]
