"""The two networks."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from antrum_workers.plan import Plan

SEGMENTATION = (8, 16, 16, 32, 32, 64, 64), (1, 2, 1, 2, 1, 2)
REGISTRATION = (16, 32, 32, 32, 32), (1, 2, 2, 2)
"""Channels and strides of MONAI's UNet."""
MULTIPLE = 8
DROPOUT = 0.2
STRUCTURE_LOGIT = -2.0


class DeepAtlas(nn.Module):
    def __init__(self, plan: Plan, classes: int) -> None:
        super().__init__()
        dropout = DROPOUT if plan.size == "published" else None
        self.segmentation, head = _unet(1, classes, *SEGMENTATION, dropout)
        nn.init.constant_(head.bias[1:], STRUCTURE_LOGIT)
        self.registration, head = _unet(2, 3, *REGISTRATION, dropout)
        for weights in head.parameters():  # it starts by moving nothing
            nn.init.zeros_(weights)

    def forward(self, work: Callable[[], Tensor]) -> Tensor:
        """A step runs in here, where data-parallel training can see which of the two it trains."""
        return work()

    def probabilities(self, images: Tensor) -> Tensor:
        """From (scans, *size) to (scans, classes, *size)."""
        return self.segmentation(_channels_last([images])).contiguous().float().softmax(1)

    def displacement(self, moving: Tensor, fixed: Tensor) -> Tensor:
        """(scans, 3, *size), in voxels: how far from each voxel of `fixed` its match in `moving` lies."""
        return self.registration(_channels_last([moving, fixed])).float().contiguous()


def _channels_last(channels: list[Tensor]) -> Tensor:
    return torch.stack(channels, -1).movedim(-1, 1)


def _unet(
    inputs: int, outputs: int, channels: tuple[int, ...], strides: tuple[int, ...], dropout: float | None
) -> tuple[nn.Module, Any]:
    """With its last layer."""
    from monai.networks.nets import UNet  # takes seconds to import

    from antrum_workers.networks.layers import BatchNorm

    settings: dict[str, Any] = {"act": "leakyrelu", "norm": "batch", "dropout": dropout}
    network = UNet(3, inputs, outputs, channels, strides, **settings)
    for layer in network.modules():
        if type(layer) is nn.BatchNorm3d:
            layer.__class__ = BatchNorm  # type: ignore[assignment]
    head: Any = network.get_submodule("model.2.conv")
    head.is_head = True
    return network, head
