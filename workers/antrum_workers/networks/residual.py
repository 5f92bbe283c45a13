"""nnU-Net's U-Net with a residual encoder, and U-Mamba, which adds selective scans to such a network."""

from math import prod

import numpy as np
from torch import Tensor, nn
from torch.nn.functional import leaky_relu

from antrum_workers.networks.decoder import Decoder
from antrum_workers.networks.layers import LAYERS, Head
from antrum_workers.networks.mamba import MambaLayer
from antrum_workers.plan import Plan

RESIDUAL_BLOCKS = {"published": (1, 3, 4, 6, 6, 6, 6), "small": (1, 1, 1, 2, 2)}
MAMBA_BLOCKS = {"published": (2, 2, 2, 2, 1, 1, 1), "small": (1, 1, 1, 1, 1)}
MAMBA_STATES = {"published": 16, "small": 4}

Stride = int | tuple[int, ...]


def _normed(dimensions: int, inputs: int, outputs: int, kernel: int = 3, stride: Stride = 1) -> nn.Sequential:
    # A group for each channel is instance norm, in the one form of it that torch runs channels last.
    convolution = LAYERS[dimensions].convolution(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.GroupNorm(outputs, outputs))


class _Residual(nn.Module):
    def __init__(self, dimensions: int, inputs: int, outputs: int, stride: Stride = 1) -> None:
        super().__init__()
        self.first = _normed(dimensions, inputs, outputs, 3, stride).append(nn.LeakyReLU())
        self.second, self.skip = _normed(dimensions, outputs, outputs), nn.Sequential()
        if np.max(stride) > 1:
            self.skip.append(LAYERS[dimensions].average(stride))
        if inputs != outputs:
            self.skip.append(_normed(dimensions, inputs, outputs, 1))

    def forward(self, features: Tensor) -> Tensor:
        return leaky_relu(self.second(self.first(features)) + self.skip(features))


class ResidualUNet(nn.Module):
    """As `umamba_bot` its last stage ends in a Mamba layer, and as `umamba_enc` every second one before that too."""

    def __init__(self, plan: Plan, classes: int) -> None:
        super().__init__()
        dimensions, widths, last = plan.dimensions, plan.widths, len(plan.strides)
        scanned = {"resenc": (), "umamba_bot": (last,), "umamba_enc": range(last, -1, -2)}[plan.network]
        blocks, size = (MAMBA_BLOCKS if scanned else RESIDUAL_BLOCKS)[plan.size], np.array(plan.patch[-dimensions:])
        self.stem, self.encoder = _normed(dimensions, plan.channels, widths[0]).append(nn.LeakyReLU()), nn.ModuleList()
        for level, (width, stride) in enumerate(zip(widths, ((1,) * dimensions, *plan.strides), strict=True)):
            stage = nn.Sequential(_Residual(dimensions, widths[max(level - 1, 0)], width, stride))
            stage.extend(_Residual(dimensions, width, width) for _ in range(blocks[level] - 1))
            size //= stride
            if level in scanned:
                by_channel = plan.network == "umamba_enc" and prod(size) <= width
                stage.append(MambaLayer(int(prod(size)) if by_channel else width, MAMBA_STATES[plan.size], by_channel))
            self.encoder.append(stage)

        def joined(_: int, inputs: int, outputs: int) -> nn.Module:
            if scanned and plan.size == "published":
                return _Residual(dimensions, inputs, outputs)
            return _normed(dimensions, inputs, outputs).append(nn.LeakyReLU())

        self.decoder = Decoder(widths, plan.strides, joined)
        self.head = Head(widths[0], classes)

    def forward(self, images: Tensor) -> Tensor:
        features = [self.stem(images)]
        for stage in self.encoder:
            features.append(stage(features[-1]))
        return self.head(self.decoder(features[1:]))
