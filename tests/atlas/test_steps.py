from dataclasses import replace

import numpy as np
import pytest
import torch
from monai.losses import LocalNormalizedCrossCorrelationLoss

import making
from antrum.alignment.grid import Grid, outline
from antrum.imaging.geometry import Geometry, Volume
from antrum_workers.atlas import steps
from antrum_workers.atlas.pairs import Kept, Pairs, Scan
from antrum_workers.atlas.planner import atlas_plan
from antrum_workers.atlas.views import Placing
from antrum_workers.atlas.warping import bending_energy, folding, voxel_indices, warped
from antrum_workers.inference.model import Model
from antrum_workers.plan import Plan
from antrum_workers.training.targets import Example

CPU, SHAPE = torch.device("cpu"), (16, 16, 16)
SURVEYED = Plan("ct", 0, 3, (0.5, 0.5, 0.5), False, (0, 1), 0, 1, SHAPE, 2, "unet", (), (), "dice_ce", 1)


def field(matrix):
    return (voxel_indices(SHAPE, CPU) @ torch.tensor(matrix).float().T).movedim(-1, 0)[None]


def test_a_displacement_says_where_each_voxel_comes_from():
    values, shift = torch.rand(1, 1, *SHAPE), torch.zeros(1, 3, *SHAPE)
    shift[:, 1] = 2
    assert torch.allclose(warped(values, shift)[..., :-2, :], values[..., 2:, :], atol=1e-5)


def test_only_a_map_that_turns_inside_out_folds_and_only_a_curved_one_bends():
    assert [folding(field(np.diag([stretch, 0.2, 0]))) for stretch in (-0.9, -1, -2)] == [0, 1, 1]
    assert bending_energy(field(np.full((3, 3), 0.25))) == 0
    assert bending_energy(field(np.eye(3)) % 2) > 1


def test_local_correlation_is_monais():
    one, other = torch.randn(2, *SHAPE, generator=torch.Generator().manual_seed(0))
    theirs = -LocalNormalizedCrossCorrelationLoss()(one[None, None], (one + other)[None, None])
    assert steps.local_correlation(one, one + other, torch.ones(SHAPE)).item() == pytest.approx(theirs.item(), abs=1e-3)


def test_the_network_fills_in_only_what_labels_leave_open():
    """The voxels: known as class 1, unlabelled, and labelled for class 1 alone and found not to be it."""
    known, barred = torch.tensor([[[0, 0, 0], [1, 0, 0], [0, 0, 0]], [[1, 0, 0], [0, 0, 1], [1, 0, 0.0]]])
    guess = torch.tensor([0.1, 0.6, 0.3])[:, None].repeat(1, 3).requires_grad_()
    labels = torch.stack([known, barred])
    whole = steps.completed(guess, labels).detach().numpy().T
    assert whole == pytest.approx(np.array([[0, 1, 0], [0.1, 0.6, 0.3], [0.25, 0, 0.75]]))
    steps.supervised_dice(guess, labels).backward()
    assert guess.grad[:, 0].any()
    assert not guess.grad[:, 1].any()


def test_each_step_trains_one_network_and_leaves_the_other_as_it_is(tmp_path):
    plan, grid = atlas_plan(SURVEYED, np.array([[0, 0, 0], [4, 4, 4]]), 2, None, None)
    networks, known = Model.new(plan, {1: "a"}).network, (torch.rand(grid.shape) > 0.5).float()
    labels = torch.stack([torch.stack([1 - known, known]), torch.stack([known, 1 - known])])
    scans = [Kept.of(Scan(torch.rand(3, *grid.shape), own), tmp_path / str(n)) for n, own in enumerate((labels, None))]
    step, trained = steps.Steps(networks, Pairs(scans, plan, [0], CPU), steps.WEIGHTS["published"]), []
    for _ in range(15):
        before = {name: values.clone() for name, values in networks.named_buffers()}
        networks.zero_grad()
        step(networks).backward()
        moved = [name for name, values in networks.named_buffers() if not values.equal(before[name])]
        moved += [name for name, weights in networks.named_parameters() if weights.grad is not None]
        trained.append({name.partition(".")[0] for name in moved})
    assert trained == [{"segmentation"}] * 5 + [{"registration"}] * 10


def test_the_grid_holds_the_region_within_the_budget():
    region = np.array([[0, 0, 0], [80, 70, 60]])
    (small, coarse), (published, fine) = (atlas_plan(SURVEYED, region, minutes, None, None) for minutes in (2, 1500))
    assert np.prod(coarse.shape) <= 48**3 < np.prod(fine.shape) <= 224**3
    assert (fine.spacing, published.descent.optimiser, published.learning_rate) == ((0.5,) * 3, "adam", 5e-4)
    assert (small.size, published.size) == ("small", "published")
    for grid in (coarse, fine):
        assert (outline(grid.geometry)[0] < 0).all() and (outline(grid.geometry)[1] > region[1]).all()
    coronal = replace(SURVEYED, plane=1, spacing=(2, 0.5, 0.6))
    assert atlas_plan(coronal, region, 1500, None, None)[1].spacing == (0.5, 2, 0.6)


def test_a_boundary_between_the_grids_voxels_comes_back_where_it_was():
    steps = making.grid().steps * [[1], [-1], [1]] + [[0, 0.2, 0], [0, 0, 0], [0, 0, 0]]
    geometry = Geometry.regular((40, 40, 40), (5, -3, 8), steps)
    at = np.indices(geometry.shape).reshape(3, -1).T
    ball = (np.linalg.norm(geometry.points(at) - geometry.points((20, 19, 21)), axis=1) < 12).reshape(geometry.shape)
    example = Example.of(
        Volume(ball, geometry), ball.astype(np.uint8), np.ones(ball.shape, int), [frozenset(), {1}], [1]
    )
    matrix = np.eye(4)
    matrix[:3, 3] = (7, -20, 3)
    placing = Placing(Grid.over(outline(geometry) - matrix[:3, 3], 3), matrix)
    found = np.zeros(ball.shape, bool)
    for slices, probabilities in placing.back(soft := placing.labels(example)[0], geometry):
        found[slices] = probabilities.argmax(0).numpy()
    nearest = placing.grid.geometry.indices(geometry.points(at) - matrix[:3, 3]).round().astype(int)
    decided_first = soft.argmax(0).numpy()[*nearest.clip(0, np.subtract(soft.shape[1:], 1)).T].reshape(ball.shape)
    assert (found ^ ball).sum() < 0.6 * (decided_first != ball).sum()
