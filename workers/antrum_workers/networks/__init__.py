"""Networks by name. Each maps (batch, channels, *size) to logits (batch, classes, *size), in 2D or 3D."""

from collections.abc import Callable

import torch
from torch import nn

from antrum.errors import unknown
from antrum_workers.networks.unet import UNet
from antrum_workers.plan import Plan

NETWORKS: dict[str, Callable[[Plan, int], nn.Module]] = {"unet": UNet}


def memory_format(dimensions: int) -> torch.memory_format:
    """Channels last, in which convolutions are fastest on both CPUs and GPUs."""
    return torch.channels_last if dimensions == 2 else torch.channels_last_3d


def build(plan: Plan, classes: int) -> nn.Module:
    if plan.network not in NETWORKS:
        raise unknown("network", plan.network, NETWORKS)
    return NETWORKS[plan.network](plan, classes).to(memory_format=memory_format(plan.dimensions))  # type: ignore[call-overload]
