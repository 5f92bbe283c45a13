"""A lean U-Net: added skips and one convolution a side at full resolution, where nearly all the time goes."""

from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from antrum_workers.networks.layers import BatchNorm, Conv3d
from antrum_workers.plan import Plan

LAYERS: dict[int, tuple[Any, Any]] = {2: (nn.Conv2d, nn.ConvTranspose2d), 3: (Conv3d, nn.ConvTranspose3d)}


class UNet(nn.Module):
    """Batch norm makes a voxel's answer independent of the window around it, so whole scans can be run at once."""

    def __init__(self, plan: Plan, classes: int) -> None:
        super().__init__()
        convolution, transposed = LAYERS[plan.dimensions]

        def block(inputs: int, outputs: int, stride: int | tuple[int, ...] = 1) -> list[nn.Module]:
            return [convolution(inputs, outputs, 3, stride, 1, bias=False), BatchNorm(outputs), nn.ReLU()]

        levels = list(zip(pairwise(plan.widths), plan.strides, strict=True))
        self.stem = nn.Sequential(*block(plan.channels, plan.widths[0]))
        self.encoder = nn.ModuleList(
            nn.Sequential(*block(fine, coarse, stride), *block(coarse, coarse)) for (fine, coarse), stride in levels
        )
        self.enlarge = nn.ModuleList(transposed(coarse, fine, stride, stride) for (fine, coarse), stride in levels)
        self.decoder = nn.ModuleList(nn.Sequential(*block(fine, fine)) for (fine, _), _ in levels)
        self.head = convolution(plan.widths[0], classes, 1)

    def forward(self, images: Tensor) -> Tensor:
        features = [self.stem(images)]
        for stage in self.encoder:
            features.append(stage(features[-1]))
        merged = features.pop()
        for enlarge, stage in zip(reversed(self.enlarge), reversed(self.decoder), strict=True):
            merged = stage(enlarge(merged).add_(features.pop()))
        return self.head(merged)
