from unittest import mock

import numpy as np
import pytest
import torch

from antrum_workers.training.patches import Sampler
from antrum_workers.training.targets import Example
from workers import toys


def batches(example, plan, folder, count=20, seed=0, device=toys.CPU):
    sampler = Sampler([[toys.prepared(example, plan, folder)]], plan, seed, device)
    return [sampler() for _ in range(count)]


def test_a_voxel_labelled_for_some_structures_may_still_be_the_others():
    scan, labels = toys.upright(np.zeros((1, 1, 4), np.int16)), np.array([[[0, 0, 0, 7]]], np.uint8)
    scopes = [frozenset(), frozenset({7}), frozenset({1, 7})]
    example = Example.of(scan, labels, np.array([[[0, 1, 2, 1]]]), scopes, [7, 1])
    assert example.allowed[example.codes[0, 0]].astype(int).tolist() == [[1, 1, 1], [1, 1, 0], [1, 0, 0], [0, 0, 1]]


def test_a_scan_with_no_label_is_not_prepared(tmp_path):
    assert toys.prepared(toys.example(*toys.head(), np.s_[:0]), toys.plan(), tmp_path) is None


@pytest.mark.parametrize(("dimensions", "plane"), [(3, 0), (3, 2), (2, 0), (2, 1), (2, 2)])
def test_labels_stay_on_their_anatomy_and_their_side_under_warps_and_mirrors(tmp_path, device, dimensions, plane):
    plan = toys.plan(dimensions, plane=plane, mirror=(0, 2, 1, 3))
    drawn = batches(toys.example(*toys.head(spacing=(2, 2, 2))), plan, tmp_path, device=device)
    inputs, allowed = (torch.cat(parts) for parts in zip(*drawn, strict=True))
    image, side = inputs[:, (plan.channels - 1) // 2], inputs[:, -1]
    _, right, left, middle = (allowed & (allowed.sum(1, keepdim=True) == 1)).unbind(1)
    assert (image[right | left] < -0.7).float().mean() > 0.95
    assert (image[middle] > 0.7).float().mean() > 0.95
    assert (side[right] < 0).float().mean() > 0.97
    assert (side[left] > 0).float().mean() > 0.97


def test_every_2d_patch_is_of_a_labelled_slice(tmp_path):
    for _, allowed in batches(toys.example(*toys.head(), np.s_[2::5]), toys.plan(2), tmp_path):
        assert (allowed.sum(1) == 1).float().mean((1, 2)).min() > 0.5


def test_a_structure_of_one_voxel_is_drawn_often(tmp_path):
    scan, labels = toys.head(shape=(48, 64, 64))
    labels[labels == 7] = 0
    labels[5, 20, 32] = 7
    drawn = batches(toys.example(scan, labels), toys.plan(), tmp_path, 60)
    assert sum((allowed[:, 3] & ~allowed[:, 0]).any() for _, allowed in drawn) >= 10


def test_the_seed_decides_the_patches(tmp_path):
    example = toys.example(*toys.head())
    first, again, other = (batches(example, toys.plan(), tmp_path, 1, seed)[0].inputs for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.parametrize("batch", [1, 2, 3])
def test_only_the_second_groups_patches_are_varied_strongly_and_no_label_moves(tmp_path, batch):
    plan = toys.plan(batch=batch)
    groups = [[toys.prepared(toys.example(*toys.head(n)), plan, tmp_path)] for n in range(2)]
    usual, strong = (Sampler(groups, plan, 0, toys.CPU, strong=flag) for flag in (False, True))
    with mock.patch("antrum_workers.training.patches.vary_strongly", lambda images, _: images.fill_(99)):
        pairs = [(usual(), strong()) for _ in range(2)]
    assert [bool((patch[0] == 99).all()) for _, own in pairs for patch in own.inputs] == [False, True] * batch
    assert all(one.allowed.equal(other.allowed) for one, other in pairs)
