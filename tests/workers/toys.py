"""Small scans, plans and models for the workers' tests."""

import uuid
from dataclasses import replace

import numpy as np
import pytest
import torch

from antrum.imaging.geometry import Geometry, Volume
from antrum_workers.inference.model import Model
from antrum_workers.losses import planned_loss
from antrum_workers.plan import Plan
from antrum_workers.training import loop
from antrum_workers.training.patches import Sampler
from antrum_workers.training.prepared import Prepared
from antrum_workers.training.targets import Example

STRUCTURES = {1: "right", 2: "left", 7: "middle"}
CPU = torch.device("cpu")

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def upright(voxels, spacing=(1, 1, 1)):
    return Volume(voxels, Geometry.regular(voxels.shape, (0, 0, 0), np.diag(spacing)[:, ::-1]))


def head(seed=0, shape=(24, 28, 40), spacing=(1, 1, 1)):
    """A block of tissue in air with two like cavities, one on each side, and a bone between them; and its labels."""
    rng = np.random.default_rng(seed)
    z, y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij")
    y = y + rng.uniform(-0.1, 0.1)
    labels = np.zeros(shape, np.uint8)
    for value, side in ((1, -0.5), (2, 0.5)):
        labels[(z / 0.7) ** 2 + (y / 0.45) ** 2 + ((x - side) / 0.25) ** 2 < 1] = value
    labels[(abs(z) < 0.7) & (abs(y) < 0.5) & (abs(x) < 0.1)] = 7
    voxels = np.select([labels == 7, (labels > 0) | (abs(x) > 0.9) | (abs(y) > 0.8)], [900, -1000], 40)
    return upright((voxels + rng.normal(0, 15, shape)).astype(np.int16), spacing), labels


def example(scan, labels, covered=np.s_[:], structures=STRUCTURES):
    coverage = np.zeros(labels.shape, np.uint8)
    coverage[covered] = 1
    return Example.of(scan, labels * coverage, coverage, [frozenset(), frozenset(structures)], structures)


def prepared(example, plan, folder):
    stem = folder / uuid.uuid4().hex
    Prepared.write(example, plan, stem)
    return Prepared.read(stem)


def plan(dimensions=3, **changes):
    small = Plan(
        modality="ct",
        plane=0,
        dimensions=dimensions,
        spacing=(1.0, 1.0, 1.0),
        crop_to_body=True,
        window=(-1000.0, 1000.0),
        mean=0.0,
        deviation=500.0,
        patch=(8, 24, 40) if dimensions == 3 else (3, 24, 32),
        batch=2,
        network="unet",
        widths=(8, 16),
        strides=((2,) * dimensions,),
        loss="dice_ce",
        learning_rate=0.02,
    )
    return replace(small, **changes)


def untrained(dimensions=3, **changes):
    """A seeded model whose masks hold several classes and change with every voxel of the scan."""
    torch.manual_seed(0)
    model = Model.new(plan(dimensions, **changes), STRUCTURES)
    torch.nn.init.zeros_(model.network.get_parameter("head.bias"))
    model.network.eval()
    return model


def fitted(folder, dimensions, steps, *, seed=0, device=CPU, **changes):
    """A model trained on two heads. Its starting weights and its patches both follow `seed`."""
    torch.manual_seed(seed)
    model = Model.new(plan(dimensions, **changes), STRUCTURES)
    model.network.to(device)
    scans = [prepared(example(*head(n)), model.plan, folder) for n in range(2)]
    sampler = Sampler([scans], model.plan, seed, device)

    def step(network):
        inputs, allowed = sampler()
        return planned_loss(model.plan, network(inputs), allowed)

    loop.fit(model.network, step, loop.Budget(steps=steps), model.plan.learning_rate)
    return model


def same_weights(first, second):
    ours, theirs = first.network.state_dict(), second.network.state_dict()
    return ours.keys() == theirs.keys() and all(torch.equal(ours[name], theirs[name]) for name in ours)
