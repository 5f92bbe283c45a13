"""Networks by name. Each maps (batch, channels, *size) to logits (batch, classes, *size), in 2D or 3D."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import nn

from antrum.errors import unknown
from antrum_workers.atlas.networks import DeepAtlas
from antrum_workers.networks.backbones import Backboned
from antrum_workers.networks.layers import Conv3d
from antrum_workers.networks.residual import ResidualUNet
from antrum_workers.networks.transformers import swinunetr, unetr
from antrum_workers.networks.ukan import UKan
from antrum_workers.networks.unet import UNet
from antrum_workers.networks.vanilla import Vanilla
from antrum_workers.plan import Descent, Plan


class Design(NamedTuple):
    make: Callable[[Plan, int], nn.Module]
    """From a plan and a number of classes. The network's last layer is a `Head` named `head`."""
    small: tuple[int, ...] = ()
    published: tuple[int, ...] = ()
    """The widths at each size. With none, they are planned."""
    descent: Descent = Descent()
    learning_rate: float | None = None
    """With `descent`, how it is trained at its published size."""
    halvings: int | None = None
    """How often it halves every axis. With None, the planner chooses its strides."""
    windowed: bool = False
    """Its answer depends on the whole window, through instance norm or attention, so it is only shown patches."""


_ADAM = Descent("adam", "constant", 0.0), 1e-4
_NNUNET = Descent("sgd", "polynomial", 3e-5), 1e-2
_RESIDUAL = (32, 64, 128, 256, 512, 512, 512)

NETWORKS = {
    "unet": Design(UNet),
    "vanilla": Design(Vanilla, (8, 16, 32, 48, 64), (16, 32, 64, 128, 256), *_ADAM),
    "vgg16": Design(Backboned, (8, 16, 32, 48, 48), (64, 128, 256, 512, 512), *_ADAM, 5),
    "resnet50": Design(Backboned, (8, 32, 64, 96, 128), (64, 256, 512, 1024, 2048), *_ADAM, 5),
    "resenc": Design(ResidualUNet, (8, 24, 48, 64, 96), _RESIDUAL, *_NNUNET, None, True),
    "unetr": Design(unetr, (8, 48), (16, 768), Descent("adamw", "polynomial", 0.01), 1e-4, 4, True),
    "swinunetr": Design(swinunetr, (12,), (48,), Descent("adamw", "cosine", 0.01), 8e-4, 5, True),
    "ukan": Design(UKan, (8, 16, 32, 40, 48), (16, 32, 128, 160, 256), Descent("adam", "cosine", 1e-4), 1e-4, 5),
    "umamba_bot": Design(ResidualUNet, (8, 24, 48, 64, 96), _RESIDUAL, *_NNUNET, None, True),
    "umamba_enc": Design(ResidualUNet, (8, 24, 48, 64, 96), _RESIDUAL, *_NNUNET, None, True),
}


def memory_format(dimensions: int) -> torch.memory_format:
    """Channels last, in which convolutions are fastest on both CPUs and GPUs."""
    return torch.channels_last if dimensions == 2 else torch.channels_last_3d


def build(plan: Plan, classes: int) -> nn.Module:
    if plan.network not in (*NETWORKS, "deepatlas"):
        raise unknown("network", plan.network, NETWORKS)
    network = NETWORKS[plan.network].make(plan, classes) if plan.network in NETWORKS else DeepAtlas(plan, classes)
    for layer in network.modules():
        if type(layer) is nn.Conv3d:  # as MONAI makes them
            layer.__class__ = Conv3d
    for weights in network.parameters():
        if weights.ndim == 2 + plan.dimensions:
            weights.data = weights.data.to(memory_format=memory_format(plan.dimensions))
    return network
