"""Ronneberger's U-Net as Sun et al. built it: two convolutions a stage with dropout between them, and no norm."""

from torch import Tensor, nn

from antrum_workers.networks.decoder import Decoder
from antrum_workers.networks.layers import LAYERS, Head, unnormed
from antrum_workers.plan import Plan

DROPOUT = (0.1, 0.1, 0.2, 0.2, 0.3)


class Vanilla(nn.Module):
    def __init__(self, plan: Plan, classes: int) -> None:
        super().__init__()

        def stage(level: int, inputs: int, outputs: int) -> nn.Module:
            first, second = (unnormed(plan.dimensions, width, outputs) for width in (inputs, outputs))
            dropout = nn.Dropout(DROPOUT[level]) if plan.size == "published" else nn.Identity()
            return nn.Sequential(first, nn.ReLU(), dropout, second, nn.ReLU())

        inputs = (plan.channels, *plan.widths)
        self.encoder = nn.ModuleList(stage(level, inputs[level], width) for level, width in enumerate(plan.widths))
        self.pools = nn.ModuleList(LAYERS[plan.dimensions].pool(stride) for stride in plan.strides)
        self.decoder = Decoder(plan.widths, plan.strides, stage)
        self.head = Head(plan.widths[0], classes)

    def forward(self, images: Tensor) -> Tensor:
        features = [self.encoder[0](images)]
        for level, pool in enumerate(self.pools, start=1):
            features.append(self.encoder[level](pool(features[-1])))
        return self.head(self.decoder(features))
