"""Torch's own layers, steered off the paths on which a narrow network is slow on a CPU. Their weights are the same."""

from copy import deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import batch_norm
from torch.nn.utils import fuse_conv_bn_eval


class Conv3d(nn.Conv3d):
    """For a batch of one with few channels, torch picks a convolution that is ten times slower than oneDNN's.

    In bfloat16, oneDNN's gradient of the weights is garbage for an input two slices deep, so that takes float32.
    """

    def forward(self, input: Tensor) -> Tensor:
        if self.training and input.is_cpu and input.shape[2] == 2 and torch.is_autocast_enabled("cpu"):
            with torch.autocast("cpu", enabled=False):
                return super().forward(input.float())
        if len(input) == 1 and input.is_cpu and torch.backends.mkldnn.is_available():
            dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else input.dtype
            bias = None if self.bias is None else self.bias.to(dtype)
            geometry: Any = self.padding, self.stride, self.dilation, self.groups
            return torch.mkldnn_convolution(input.to(dtype), self.weight.to(dtype), bias, *geometry)
        return super().forward(input)


class Layers(NamedTuple):
    convolution: Any
    transposed: Any
    pool: Any
    average: Any


LAYERS = {
    2: Layers(nn.Conv2d, nn.ConvTranspose2d, nn.MaxPool2d, nn.AvgPool2d),
    3: Layers(Conv3d, nn.ConvTranspose3d, nn.MaxPool3d, nn.AvgPool3d),
}
"""By the number of dimensions."""


class Head(nn.Linear):
    """A 1 x 1 convolution. Torch's own gives its gradient another layout, which costs a tenth of a training step."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.movedim(1, -1)).movedim(-1, 1)


class BatchNorm(nn.modules.batchnorm._BatchNorm):
    """Batch norm in any dimension.

    Channels-last kernels vectorise over channels alone, so a narrow layer wastes most of their width. In training,
    runs of neighbouring voxels are therefore taken as more channels, each normalised by its own, all but equal,
    statistics.
    """

    LANES = 96
    FEWEST_VOXELS = 2048
    """The fewest that each set of statistics is taken from."""

    def _check_input_dim(self, input: Tensor) -> None:
        """Any will do."""

    def forward(self, input: Tensor) -> Tensor:
        voxels, last = input.numel() // self.num_features, input.movedim(1, -1)
        run = 1 << max(0, (self.LANES // self.num_features).bit_length() - 1)
        if not (
            self.training and input.is_cpu and run > 1 and voxels % run == 0 and voxels >= run * self.FEWEST_VOXELS
        ):
            return super().forward(input)
        mean, variance = self.get_buffer("running_mean"), self.get_buffer("running_var")
        means, variances = mean.repeat(run), variance.repeat(run)
        weights = self.weight.repeat(run), self.bias.repeat(run)
        wide = batch_norm(
            last.reshape(voxels // run, -1), means, variances, *weights, True, self.momentum or 0, self.eps
        )
        mean.copy_(means.view(run, -1).mean(0))
        variance.copy_(variances.view(run, -1).mean(0))
        return wide.view(last.shape).movedim(-1, 1)


class Block(nn.Sequential):
    """A convolution, its norm and a ReLU."""

    def __init__(self, convolution: nn.Conv2d | nn.Conv3d) -> None:
        super().__init__(convolution, BatchNorm(convolution.out_channels), nn.ReLU())


def block(dimensions: int, inputs: int, outputs: int, stride: int | tuple[int, ...] = 1) -> Block:
    return Block(LAYERS[dimensions].convolution(inputs, outputs, 3, stride, 1, bias=False))


def unnormed(dimensions: int, inputs: int, outputs: int) -> nn.Module:
    """A convolution for a stack with no norms, through which the signal would fade from torch's starting weights."""
    convolution = LAYERS[dimensions].convolution(inputs, outputs, 3, 1, 1)
    nn.init.kaiming_normal_(convolution.weight)
    nn.init.zeros_(convolution.bias)
    return convolution


def for_prediction(network: nn.Module) -> nn.Module:
    """A copy in which each block's norm is folded into its convolution."""
    network = deepcopy(network).eval().requires_grad_(False)
    for normed in [layer for layer in network.modules() if isinstance(layer, Block)]:
        layers: Any = normed[0], normed[1]
        normed[0], normed[1], normed[2] = fuse_conv_bn_eval(*layers), nn.Identity(), nn.ReLU(inplace=True)
    return network
