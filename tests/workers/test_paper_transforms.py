"""Sun et al.'s preprocessing, augmentation and post-processing."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

import making
from antrum.recipes import AUGMENTATIONS, Recipe
from antrum_workers.inference.cleaning import PAPER, clean
from antrum_workers.jobs.fitting import trained_by
from antrum_workers.training.patches import Sampler
from antrum_workers.training.planner import make_plan
from antrum_workers.transforms.frame import Frame
from antrum_workers.transforms.spread import spread_slices
from workers import toys


def test_a_slice_is_windowed_scaled_and_equalised_as_its_png_would_be():
    scan, labels = toys.head(shape=(8, 64, 80))
    plan = make_plan([toys.example(scan, labels)], "ct", 2, dimensions=2, window=(500, 2000), clahe=2, context=False)
    png = ((scan.voxels[4].clip(-500, 1500) + 500) / 2000 * 255).round().astype(np.uint8)
    expected = cv2.createCLAHE(2.0, (8, 8)).apply(png) / 255
    np.testing.assert_allclose(Frame.of(scan, plan).image(scan.voxels)[4], expected, atol=0.01)
    assert plan.channels == 1


def batches(folder, dimensions, augmentation, count=30, **changes):
    plan = trained_by(toys.plan(dimensions, **changes), Recipe.checked({"augmentation": augmentation}))
    sampler = Sampler([[toys.prepared(toys.example(*toys.head()), plan, folder)]], plan, 0, toys.CPU)
    return [sampler() for _ in range(count)]


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_each_augmentation_changes_some_patches_and_keeps_labels_on_their_voxels(name, dimensions, tmp_path):
    plain, varied = (batches(tmp_path, dimensions, chosen) for chosen in ("none", name))
    assert not all(one.inputs.equal(other.inputs) for one, other in zip(plain, varied, strict=True))
    image, bone = (
        torch.cat(parts) for parts in zip(*((b.inputs[:, 3 - dimensions], b.allowed) for b in varied), strict=True)
    )
    bone = bone[:, 3] & ~bone[:, 0]
    assert image.isfinite().all()
    assert image[bone].mean() > 1.5


@pytest.mark.parametrize("mirror", [None, (0, 2, 1, 3)])
def test_the_papers_mirroring_never_puts_a_right_structure_on_the_left(mirror, tmp_path):
    for inputs, allowed in batches(tmp_path, 2, "paper", mirror=mirror):
        right = allowed[:, 1] & ~allowed[:, 0]
        assert not right.any() or inputs[:, -1][right].mean() < 0


def test_the_papers_post_processing_drops_islands_under_500_voxels_and_fills_every_hole():
    labels = np.zeros((30, 30, 30), np.uint8)
    labels[:10, :10, :5] = labels[15:29, 15:29, 15:29] = labels[:10, 15:25, :5] = 1
    expected = labels.copy()
    labels[17:27, 17:27, 17:27] = labels[0, 15, 0] = expected[:10, 15:25, :5] = 0
    clean(labels, {1: PAPER}, making.grid(spacing=(7, 1, 1)))
    assert np.array_equal(labels, expected)


def test_a_named_optimiser_brings_its_own_rate_and_another_loss_drops_the_walls_weight():
    plan = trained_by(toys.plan(walls=((3, 9.0),)), Recipe.checked({"optimiser": "AdamW", "loss": "hybrid"}))
    assert (plan.descent.optimiser, plan.learning_rate, plan.walls) == ("adamw", 1e-3, ())
    assert trained_by(plan, Recipe.checked({})) == plan
    assert trained_by(plan, Recipe.checked({"batch": 7})) == replace(plan, batch=7)


def test_slices_to_pseudo_label_are_spread_over_the_air_that_a_head_encloses():
    voxels = np.full((100, 20, 20), -1000, np.int16)
    voxels[:, 2:18, 2:18] = 40
    voxels[60:81, 8:12, 8:12] = -1000
    bone = np.ones(voxels.shape, np.uint8)
    assert spread_slices(toys.upright(voxels), "ct", bone, 0, 20, 5) == [60, 65, 70, 75, 80]
    bone[3:] = 0
    assert spread_slices(toys.upright(voxels), "ct", bone, 0, 20, 5) == [0, 1, 2]
    assert spread_slices(toys.upright(voxels), "ct", 0 * bone, 0, 20, 5) == []
