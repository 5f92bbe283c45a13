"""U-Nets whose encoders are ImageNet classifiers. Their weights keep timm's and torchvision's names."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from antrum.errors import AntrumError
from antrum_workers.networks.layers import LAYERS, Head, block, unnormed
from antrum_workers.plan import Plan

DECODER_WIDTHS = {"published": (16, 32, 64, 128, 256), "small": (12, 16, 32, 48, 48)}
VGG_CONVOLUTIONS = (2, 2, 3, 3, 3)
RESNET_BLOCKS = (3, 4, 6, 3)
BOTTLENECK = 4


class _Vgg(nn.Module):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self.skips, self.features, inputs = plan.widths, nn.Sequential(), plan.channels
        for width, count in zip(plan.widths, VGG_CONVOLUTIONS, strict=True):
            for _ in range(count):
                self.features.append(unnormed(plan.dimensions, inputs, width)).append(nn.ReLU())
                inputs = width
            self.features.append(LAYERS[plan.dimensions].pool(2))

    def forward(self, images: Tensor) -> list[Tensor]:
        features = []
        for layer in self.features:
            if isinstance(layer, nn.MaxPool2d | nn.MaxPool3d):
                features.append(images)
            images = layer(images)
        return [*features, images]


def _resnet(plan: Plan) -> Any:
    from monai.networks.nets import ResNet  # takes seconds to import

    class Features(ResNet):
        skips = (0, *plan.widths[:-1])

        def forward(self, x: Tensor) -> list[Tensor]:  # type: ignore[override]
            features = [self.act(self.bn1(self.conv1(x)))]
            for layer in (self.layer1, self.layer2, self.layer3, self.layer4):
                features.append(layer(self.maxpool(features[0]) if len(features) == 1 else features[-1]))
            return features

    planes = [width // BOTTLENECK for width in plan.widths[1:]]
    shape = plan.dimensions, plan.channels
    return Features("bottleneck", [*RESNET_BLOCKS], planes, *shape, 7, 2, feed_forward=False, bias_downsample=False)


class Backboned(nn.Module):
    """Five halvings. The way back repeats voxels, and joins the features of each scale that has any."""

    def __init__(self, plan: Plan, classes: int) -> None:
        super().__init__()
        self.encoder = encoder = _Vgg(plan) if plan.network == "vgg16" else _resnet(plan)
        widths, dimensions = DECODER_WIDTHS[plan.size], plan.dimensions
        self.decoder = nn.ModuleList(
            nn.Sequential(block(dimensions, coarse + skip, width), block(dimensions, width, width))
            for width, coarse, skip in zip(widths, (*widths[1:], plan.widths[-1]), encoder.skips, strict=True)
        )
        # VGG ends in a pooling, with no convolution at the coarsest scale.
        deepest = plan.widths[-1]
        self.centre = nn.Sequential(
            *(block(dimensions, deepest, deepest) for _ in range(2 * (plan.network == "vgg16")))
        )
        self.head = Head(widths[0], classes)

    def forward(self, images: Tensor) -> Tensor:
        features = self.encoder(images)
        merged = self.centre(features.pop())
        for stage in reversed(self.decoder):
            merged = interpolate(merged, scale_factor=2)
            merged = stage(torch.cat([merged, features.pop()], 1) if features else merged)
        return self.head(merged)


def load_imagenet(network: nn.Module, plan: Plan, weights: Mapping[str, Tensor]) -> None:
    """Fill the encoder so that it answers a slice as the classifier answers that slice in grey.

    In 3D a kernel is spread evenly over the slices, which gives the same answer on a stack of equal ones.
    """
    encoder, fitted = network.get_submodule("encoder"), {}
    for number, (name, own) in enumerate(encoder.state_dict().items()):
        given = weights.get(name, own if name.endswith("num_batches_tracked") else torch.empty(0))
        if number == 0 and given.ndim == 4:
            grey, given = given.sum(1), given.new_zeros(len(given), plan.channels, *given.shape[2:])
            given[:, plan.patch[0] // 2 if plan.dimensions == 2 else 0] = grey
        if given.ndim == 4 and own.ndim == 5:
            given = given.unsqueeze(2).repeat(1, 1, own.shape[2], 1, 1) / own.shape[2]
        if given.shape != own.shape:
            raise AntrumError(f"the pretrained weights are not {plan.network}'s: they have no {name} of its shape.")
        fitted[name] = given
    encoder.load_state_dict(fitted)
