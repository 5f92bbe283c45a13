"""What every network must do, and the layers that stand in for torch's own."""

import pytest
import torch
from torch import nn

from antrum.errors import AntrumError
from antrum_workers.hardware import mixed_precision
from antrum_workers.networks import NETWORKS, build
from antrum_workers.networks.layers import BatchNorm, Conv3d, for_prediction
from workers import toys


@pytest.fixture(params=[(name, dimensions) for name in NETWORKS for dimensions in (2, 3)], ids=str)
def plan(request):
    name, dimensions = request.param
    torch.manual_seed(0)
    return toys.plan(dimensions, network=name, widths=(8, 16, 16), strides=((1, 2, 2)[-dimensions:], (2,) * dimensions))


def inputs(plan, batch, times=3):
    return torch.randn(batch, plan.channels, *(times * multiple for multiple in plan.multiple))


@pytest.mark.parametrize(("batch", "times"), [(1, 2), (2, 5)])
def test_any_multiple_of_the_plans_size_gives_logits_of_that_size(plan, device, batch, times):
    images = inputs(plan, batch, times).to(device)
    with mixed_precision(device):
        assert build(plan, 5).to(device)(images).shape == (batch, 5, *images.shape[2:])


def test_every_weight_gets_a_gradient(plan, device):
    network = build(plan, 3).to(device)
    with mixed_precision(device):
        network(inputs(plan, 1).to(device)).float().square().mean().backward()
    assert [name for name, weights in network.named_parameters() if not weights.grad.abs().sum() > 0] == []


def test_a_trained_networks_answer_does_not_depend_on_the_rest_of_the_batch(plan):
    network, images = build(plan, 3).eval(), inputs(plan, 3)
    torch.testing.assert_close(network(images[:1]), network(images)[:1])


def test_folding_the_norms_changes_neither_the_answer_nor_the_network(plan):
    network, images = build(plan, 3), inputs(plan, 2)
    network(3 * images + 1)  # so that the norms' statistics are not the identity
    expected = network.eval()(images)
    torch.testing.assert_close(for_prediction(network)(images), expected)
    assert network(images).equal(expected)


def test_the_head_has_one_row_for_each_class(plan):
    network = build(plan, 5)
    assert len(network.get_parameter("head.weight")) == len(network.get_parameter("head.bias")) == 5


def test_an_unknown_network_lists_the_known_ones():
    with pytest.raises(AntrumError, match="unet"):
        build(toys.plan(network="vnet"), 2)


def test_the_convolution_of_a_single_scan_equals_torchs():
    torch.manual_seed(0)
    ours, images = Conv3d(2, 4, 3, 2, 1), torch.randn(1, 2, 8, 9, 10)
    torch.testing.assert_close(ours(images), nn.Conv3d.forward(ours, images))


def test_the_widened_batch_norm_is_close_to_torchs():
    torch.manual_seed(0)
    ours, theirs = BatchNorm(8), nn.BatchNorm2d(8)
    images = (torch.randn(2, 128, 128, 8) * torch.arange(1, 9) + torch.arange(8)).movedim(-1, 1)
    torch.testing.assert_close(ours(images), theirs(images), atol=0.1, rtol=0.05)
    torch.testing.assert_close(ours.running_mean, theirs.running_mean)
    torch.testing.assert_close(ours.running_var, theirs.running_var, atol=0, rtol=0.01)
