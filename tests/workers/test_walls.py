"""Thin bone: finding it in masks, planning for it, and learning it."""

import numpy as np
import pytest
import torch

from antrum_workers.losses.walls import missed_walls
from antrum_workers.training.planner import make_plan
from antrum_workers.transforms.frame import Frame
from antrum_workers.transforms.walls import thin_in_plane
from workers import toys


def block_and_wall(width=1):
    """A thick block, and a wall that runs out from it along the columns."""
    mask = np.zeros((3, 40, 60), bool)
    mask[:, 5:35, 5:30] = mask[:, 20 : 20 + width, 30:55] = True
    return mask


def planned(mask, hounsfield):
    scan = toys.upright(np.where(mask, hounsfield, 40).astype(np.int16))
    return make_plan([toys.example(scan, mask.astype(np.uint8), structures=[1])], "ct", 4)


@pytest.mark.parametrize(("width", "thin"), [(1, 24), (2, 48), (3, 0)])
def test_a_wall_is_one_or_two_pixels_wide_and_begins_a_pixel_from_the_block(width, thin):
    mask = block_and_wall(width)
    assert thin_in_plane(mask, mask)[0].sum() == thin


def test_a_line_that_crosses_an_unlabelled_slice_is_no_wall():
    drawn = np.zeros((1, 9, 9), bool)
    drawn[0, 4] = True
    assert not thin_in_plane(drawn, np.ones_like(drawn)).any()


def test_only_bone_with_some_thin_walls_is_planned_for():
    assert planned(block_and_wall(), 700).walls == ((1, 20.9),)
    assert planned(block_and_wall(), -900).walls == ()
    assert planned(block_and_wall(3), 700).walls == ()


def test_the_extra_loss_pulls_on_the_wall_alone():
    mask = block_and_wall()
    allowed, logits = torch.from_numpy(np.stack([~mask, mask], 1)), torch.zeros(3, 2, 40, 60, requires_grad=True)
    missed_walls(logits, allowed, [(1, 2)]).backward()
    np.testing.assert_array_equal(logits.grad[:, 1] < 0, thin_in_plane(mask, mask))


def test_the_walls_weight_follows_its_structure_when_another_is_added_before_it():
    assert toys.untrained(walls=((3, 2.0),)).continued(toys.STRUCTURES | {5: "new"}).plan.walls == ((4, 2.0),)


def test_a_model_of_walls_sees_a_coarser_scans_own_pixels():
    scan, _ = toys.head(spacing=(1, 1.7, 1.7))
    assert Frame.of(scan, toys.plan(2, walls=((1, 2),))).backward() == [None] * 3
    assert Frame.of(scan, toys.plan(2)).backward()[1] is not None
