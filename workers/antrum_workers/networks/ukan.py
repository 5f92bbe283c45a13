"""Li et al.'s U-KAN: three stages of convolutions, then two of Kolmogorov-Arnold layers, with added skips."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, silu

from antrum_workers.networks.layers import LAYERS, Block, Head, block
from antrum_workers.plan import Plan

INTERVALS = 5
BASES = INTERVALS + 3
KNOT_STEP = 2 / INTERVALS
CONVOLUTION_STAGES = 3
LAYERS_A_BLOCK = 3


def spline_bases(values: Tensor) -> Tensor:
    """On a new last axis, the cubic B-splines whose even knots cut [-1, 1] into `INTERVALS`."""
    centres = torch.arange(BASES, device=values.device) - (BASES - 1) / 2
    near = (2 - (values.float()[..., None] / KNOT_STEP - centres).abs()).relu()
    return (near.pow(3) - 4 * (near - 1).relu().pow(3)) / 6


class KanLinear(nn.Module):
    """Each input reaches each output through a curve of its own: a multiple of SiLU plus a spline."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.base, self.splines = nn.Linear(width, width, bias=False), nn.Linear(BASES * width, width, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        last = features.movedim(1, -1)
        return (self.base(silu(last)) + self.splines(spline_bases(last).flatten(-2))).movedim(-1, 1)


class _ChannelNorm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.movedim(1, -1)).movedim(-1, 1)


class _KanBlock(nn.Module):
    def __init__(self, dimensions: int, width: int) -> None:
        super().__init__()
        self.layers, self.norm = nn.Sequential(_ChannelNorm(width)), _ChannelNorm(width)
        for _ in range(LAYERS_A_BLOCK):
            depthwise = LAYERS[dimensions].convolution(width, width, 3, 1, 1, groups=width, bias=False)
            self.layers.append(KanLinear(width)).append(Block(depthwise))

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(features + self.layers(features))


class UKan(nn.Module):
    def __init__(self, plan: Plan, classes: int) -> None:
        super().__init__()
        dimensions, layers = plan.dimensions, LAYERS[plan.dimensions]
        self.encoder, self.decoder, self.after = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        for level, width in enumerate(plan.widths):
            finer = plan.widths[max(level - 1, 0)]
            if level < CONVOLUTION_STAGES:
                first = block(dimensions, finer if level else plan.channels, width)
                stage = [first, block(dimensions, width, width), layers.pool(2)]
            else:
                stage = [layers.convolution(finer, width, 3, 2, 1), _ChannelNorm(width), _KanBlock(dimensions, width)]
            self.encoder.append(nn.Sequential(*stage))
            self.decoder.append(nn.Sequential(block(dimensions, width, width), block(dimensions, width, finer)))
            self.after.append(_KanBlock(dimensions, finer) if level >= CONVOLUTION_STAGES else nn.Identity())
        self.head = Head(plan.widths[0], classes)

    def forward(self, images: Tensor) -> Tensor:
        features = [images]
        for stage in self.encoder:
            features.append(stage(features[-1]))
        merged, mode = features.pop(), "bilinear" if images.ndim == 4 else "trilinear"
        for level in reversed(range(len(self.decoder))):
            merged = interpolate(self.decoder[level](merged), scale_factor=2, mode=mode)
            merged = self.after[level](merged + features[level] if level else merged)
        return self.head(merged)
