"""What every network must do, and the layers that stand in for torch's own."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch
from scipy.interpolate import BSpline
from torch import nn

from antrum import Project, recipes, weights
from antrum.errors import AntrumError
from antrum.evaluation import Evaluation
from antrum.ledger.jobs import Request
from antrum_workers.hardware import mixed_precision
from antrum_workers.inference.model import Model
from antrum_workers.inference.predictor import Predictor
from antrum_workers.jobs.register import register
from antrum_workers.losses import LOSSES, planned_loss
from antrum_workers.networks import NETWORKS, build, mamba
from antrum_workers.networks.backbones import load_imagenet
from antrum_workers.networks.layers import BatchNorm, Conv3d, for_prediction
from antrum_workers.networks.ukan import spline_bases
from antrum_workers.training import loop, optimisers
from antrum_workers.training.patches import Sampler
from antrum_workers.training.planner import make_plan
from workers import toys


def planned(network, dimensions, size="small", **options):
    torch.manual_seed(0)
    return make_plan(
        [toys.example(*toys.head())],
        "ct",
        2,
        dimensions=dimensions,
        network=network,
        size=size,
        **({"patch": 24} | options),
    )


@pytest.fixture(params=[(name, dimensions) for name in NETWORKS for dimensions in (2, 3)], ids=str)
def plan(request):
    """With a patch that is as small as the network allows, and a batch of one."""
    plan = planned(*request.param)
    return replace(
        plan, batch=1, patch=(64, 32, 32) if max(plan.multiple) == 32 and plan.dimensions == 3 else plan.patch
    )


@pytest.fixture(scope="module")
def registering(tmp_path_factory):
    project = Project.init(tmp_path_factory.mktemp("registry"), toys.STRUCTURES)
    project.registry.connect()
    return project


def inputs(plan, batch):
    return torch.randn(batch, plan.channels, *plan.patch[-plan.dimensions :])


def test_a_network_overfits_a_batch_and_comes_back_from_the_registry_for_odd_sizes(plan, device, tmp_path, registering):
    model, scan = Model.new(plan, toys.STRUCTURES), toys.prepared(toys.example(*toys.head()), plan, tmp_path)
    batch = Sampler([[scan]], plan, 0, device, augment=False)()
    step = lambda network: planned_loss(plan, network(batch.inputs), batch.allowed)  # noqa: E731
    loop.fit(model.network.to(device), step, loop.Budget(steps=30), 0.03)
    found = model.network.train()(batch.inputs).argmax(1)
    known = batch.allowed.sum(1) == 1
    for structure in (1, 2, 3):
        truth, answer = batch.allowed[:, structure][known], found[known] == structure
        assert 2 * (truth & answer).sum() >= 0.75 * (truth.sum() + answer.sum())

    model.network.cpu()
    job = SimpleNamespace(id=f"{plan.network}-{plan.dimensions}", kind="train", request=Request())
    content = registering.store.put_bytes(model.to_bytes())
    manifest = SimpleNamespace(aligned=None, model=content, snapshot="", curve=[], plan=str(plan), continued=False)
    version = register(registering, job, manifest, Evaluation.of([], []), unknown_ancestry=False)
    odd, _ = toys.head(shape=(23, 29, 71))
    found = Predictor(model).segment(odd)
    assert found.shape == (23, 29, 71)
    assert found.any()
    assert np.mean(registering.registry.load(version).segment(odd) == found) > (
        0.9999 if device.type == "cpu" else 0.99
    )


def test_every_weight_gets_a_gradient(plan, device):
    network = build(plan, 3).to(device)
    with mixed_precision(device):
        network(inputs(plan, 1).to(device)).float().square().mean().backward()
    assert [name for name, weights in network.named_parameters() if weights.grad is None] == []


def test_prediction_depends_neither_on_the_rest_of_the_batch_nor_on_folding_the_norms(plan):
    network, images = build(plan, 3), inputs(plan, 2)
    with torch.no_grad():
        network(3 * images + 1)  # so that the norms' statistics are not the identity
        expected = network.eval()(images)
        torch.testing.assert_close(for_prediction(network)(images[:1]), expected[:1], atol=2e-3, rtol=2e-3)
        assert network(images).equal(expected)


@pytest.mark.parametrize(
    ("name", "millions"),
    [("vanilla", 1.9), ("vgg16", 23.7), ("resnet50", 32.5), ("unetr", 87.7), ("swinunetr", 25.1), ("ukan", 6.4)],
)
def test_a_published_network_is_as_large_as_its_authors_own(name, millions):
    plan = replace(planned(name, 2, "published", context=False, patch=512), patch=(1, 512, 512))
    plan = replace(plan, widths=NETWORKS[name].published, strides=((2, 2),) * (len(NETWORKS[name].published) - 1))
    assert sum(map(torch.numel, build(plan, 2).parameters())) / 1e6 == pytest.approx(millions, rel=0.15)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_published_network_trains_as_published(name, device):
    plan = planned(name, 2, "published")
    network, images = build(plan, 3).to(device), inputs(plan, 2).to(device)
    assert plan.descent == NETWORKS[name].descent
    before = network.head.weight.clone()
    loop.fit(network, lambda trained: trained(images).float().square().mean(), loop.Budget(steps=1), 1e-3, plan.descent)
    assert not network.head.weight.equal(before)


def test_recipes_know_the_names_in_the_workers_tables():
    known = recipes.NETWORKS, recipes.LOSSES, recipes.OPTIMISERS, recipes.SCHEDULES
    assert known == tuple(map(tuple, (NETWORKS, LOSSES, optimisers.USUAL, optimisers.SCHEDULES)))


def test_the_kan_layers_bases_are_cubic_b_splines():
    at, knots = np.linspace(-1, 1, 41), np.linspace(-2.2, 2.2, 12)
    expected = BSpline.design_matrix(at, knots, 3, extrapolate=True).toarray()
    np.testing.assert_allclose(spline_bases(torch.from_numpy(at)), expected, atol=1e-5)


@pytest.mark.parametrize(("length", "held"), [(1, 2**22), (37, 2**22), (37, 5 * 24)])
def test_the_selective_scan_and_its_slopes_equal_the_plain_recurrence(length, held, monkeypatch):
    monkeypatch.setitem(mamba.SEGMENT_VALUES, "cpu", held)
    torch.manual_seed(0)
    given = [torch.randn(length, 2, 3), torch.rand(length, 2, 3), -torch.rand(4, 3), *torch.randn(2, length, 2, 4)]
    values, steps, rates, entries, exits = (tensor.requires_grad_() for tensor in given)
    state, plain = torch.zeros(2, 4, 3), []
    for value, step, entry, exit in zip(values, steps, entries, exits, strict=True):
        state = (step[:, None] * rates).exp() * state + torch.einsum("bn,bd->bnd", entry, step * value)
        plain.append(torch.einsum("bn,bnd->bd", exit, state))
    answers = mamba.selective_scan(*given), torch.stack(plain)
    torch.testing.assert_close(*answers, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(*(torch.autograd.grad(a.square().sum(), given) for a in answers), atol=1e-3, rtol=1e-3)


def test_u_mamba_enc_scans_every_other_stage_and_takes_channels_as_tokens_once_they_outnumber_voxels():
    plan = toys.plan(2, network="umamba_enc", size="published", patch=(1, 512, 512), strides=((2, 2),) * 6)
    network = build(replace(plan, widths=NETWORKS["umamba_enc"].published), 2)
    scans = {
        n: stage[-1].by_channel for n, stage in enumerate(network.encoder) if isinstance(stage[-1], mamba.MambaLayer)
    }
    assert scans == {0: False, 2: False, 4: False, 6: True}


@pytest.mark.parametrize("name", recipes.IMAGENET)
def test_imagenet_weights_fill_the_encoder_alike_in_2d_and_3d(name, project, hugging_face):
    recipe = recipes.Recipe.checked({"network": name, "pretrained": "ImageNet"})
    content = project.store.get_bytes(weights.encoders(project.store, [recipe])[recipe.encoder_weights])
    given, picture, first = safetensors.torch.load(content), torch.rand(1, 1, 32, 32), {}
    for dimensions, images in ((2, picture), (3, picture[:, :, None].repeat(1, 1, 32, 1, 1))):
        network = build(plan := planned(name, dimensions, "published", context=False), 2).eval()
        load_imagenet(network, plan, given)
        with torch.no_grad():
            first[dimensions] = network.encoder(images)[0]
    torch.testing.assert_close(first[3][:, :, 8], first[2], atol=1e-3, rtol=1e-3)
    with pytest.raises(AntrumError, match=f"not {name}'s"):
        load_imagenet(network, plan, {})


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


@pytest.mark.parametrize("size", [(2, 4, 4), (4, 2, 4), (4, 4, 2), (2, 2, 2), (1, 2, 2), (3, 2, 2), (4, 1, 1)])
def test_mixed_precision_gives_the_right_gradient_on_the_smallest_feature_maps(size):
    torch.manual_seed(0)
    layer = Conv3d(96, 96, 3, 1, 1).to(memory_format=torch.channels_last_3d)
    images = torch.randn(4, 96, *size).to(memory_format=torch.channels_last_3d)
    with mixed_precision(images.device):
        mixed = layer(images).float()
    own, right = (torch.autograd.grad(out.square().sum(), layer.weight)[0] for out in (mixed, layer(images)))
    assert (own - right).norm() < 0.02 * right.norm()
