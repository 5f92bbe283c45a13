"""The rising half of a U-Net, for the networks that join their skips by concatenation."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from antrum_workers.networks.layers import LAYERS


class Decoder(nn.Module):
    """Enlarges by transposed convolutions. `stage(level, inputs, outputs)` makes what follows each joint."""

    def __init__(
        self, widths: Sequence[int], strides: Sequence[tuple[int, ...]], stage: Callable[[int, int, int], nn.Module]
    ) -> None:
        super().__init__()
        self.enlarge = nn.ModuleList(
            LAYERS[len(stride)].transposed(widths[level + 1], widths[level], stride, stride, bias=False)
            for level, stride in enumerate(strides)
        )
        self.stages = nn.ModuleList(stage(level, 2 * width, width) for level, width in enumerate(widths[:-1]))

    def forward(self, features: list[Tensor]) -> Tensor:
        """`features` are the encoder's, the finest first."""
        merged = features.pop()
        for enlarge, stage in zip(reversed(self.enlarge), reversed(self.stages), strict=True):
            merged = stage(torch.cat([enlarge(merged), features.pop()], 1))
        return merged
