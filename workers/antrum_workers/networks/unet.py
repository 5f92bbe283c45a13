"""A lean residual U-Net: added skips, and one convolution a side at full resolution, where most of the time goes."""

from functools import partial
from itertools import pairwise

from torch import Tensor, nn

from antrum_workers.networks.layers import LAYERS, Head, block
from antrum_workers.plan import Plan


class UNet(nn.Module):
    """Batch norm makes a voxel's answer independent of the window around it, so whole scans can be run at once."""

    def __init__(self, plan: Plan, classes: int) -> None:
        super().__init__()
        normed, transposed = partial(block, plan.dimensions), LAYERS[plan.dimensions].transposed
        levels = list(zip(pairwise(plan.widths), plan.strides, strict=True))
        self.stem = normed(plan.channels, plan.widths[0])
        self.reduce = nn.ModuleList(normed(fine, coarse, stride) for (fine, coarse), stride in levels)
        self.encoder = nn.ModuleList(normed(coarse, coarse) for (_, coarse), _ in levels)
        # The norm that follows cancels a bias, whose gradient in bfloat16 costs more than the rest of this layer.
        self.enlarge = nn.ModuleList(
            transposed(coarse, fine, stride, stride, bias=False) for (fine, coarse), stride in levels
        )
        self.decoder = nn.ModuleList(normed(fine, fine) for (fine, _), _ in levels)
        self.head = Head(plan.widths[0], classes)

    def forward(self, images: Tensor) -> Tensor:
        features = [self.stem(images)]
        for reduce, stage in zip(self.reduce, self.encoder, strict=True):
            reduced = reduce(features[-1])
            features.append(reduced + stage(reduced))
        merged = features.pop()
        for enlarge, stage in zip(reversed(self.enlarge), reversed(self.decoder), strict=True):
            merged = stage(enlarge(merged).add_(features.pop()))
        return self.head(merged)
