"""MONAI's UNETR and SwinUNETR, under their own weights' names, with Antrum's head. MONAI takes seconds to import."""

from typing import Any

from torch import nn

from antrum_workers.networks.layers import Head
from antrum_workers.plan import Plan

UNETR_HEAD_WIDTH = {"published": 64, "small": 16}
MLP_RATIO = {"published": 4, "small": 2}
SWIN: dict[str, dict[str, Any]] = {"published": {}, "small": {"window_size": 4, "num_heads": (1, 2, 4, 8)}}
"""Beyond MONAI's defaults, which are the published ones."""


def unetr(plan: Plan, classes: int) -> nn.Module:
    from monai.networks.nets import UNETR

    features, hidden = plan.widths
    heads, size = hidden // UNETR_HEAD_WIDTH[plan.size], plan.patch[-plan.dimensions :]
    mlp = MLP_RATIO[plan.size] * hidden
    network = UNETR(plan.channels, classes, size, features, hidden, mlp, heads, spatial_dims=plan.dimensions)
    for layer in network.vit.blocks:
        # MONAI gives each block a cross-attention that UNETR never runs. Data-parallel training would wait for it.
        layer.cross_attn = layer.norm_cross_attn = nn.Identity()
    return _headed(network, plan, classes)


def swinunetr(plan: Plan, classes: int) -> nn.Module:
    from monai.networks.nets import SwinUNETR

    shape: Any = SWIN[plan.size] | {"feature_size": plan.widths[0], "mlp_ratio": MLP_RATIO[plan.size]}
    network = SwinUNETR(plan.channels, classes, spatial_dims=plan.dimensions, **shape)
    return _headed(network, plan, classes)


def _headed(network: Any, plan: Plan, classes: int) -> nn.Module:
    network.out, network.head = nn.Identity(), Head(plan.widths[0], classes)
    network.register_forward_hook(lambda module, _, features: module.head(features))
    return network
