import numpy as np
import pytest

from antrum.errors import AntrumError
from antrum_workers.networks import build
from antrum_workers.training.planner import make_plan
from workers import toys


def planned(scan, labels, covered=np.s_[:], structures=toys.STRUCTURES, core_minutes=4, **options):
    return make_plan([toys.example(scan, labels, covered, structures)], "ct", core_minutes, **options)


def test_dense_labels_on_even_voxels_give_3d():
    assert planned(*toys.head()).dimensions == 3


@pytest.mark.parametrize("axis", range(3))
def test_sparse_labels_give_2d_in_the_plane_that_they_were_drawn_in(axis):
    plan = planned(*toys.head(), (slice(None),) * axis + (slice(2, None, 5),))
    assert (plan.dimensions, plan.plane) == (2, axis)


def test_one_labelled_slice_is_enough_for_a_plan():
    assert planned(*toys.head(), np.s_[12]).dimensions == 2


def test_thick_slices_give_2d_even_with_dense_labels():
    assert planned(*toys.head(spacing=(5, 1, 1))).dimensions == 2


def test_the_recipe_overrules_the_planner():
    plan = planned(*toys.head(), dimensions=2, patch=16, window=(40, 400))
    assert (plan.dimensions, plan.patch, plan.window) == (2, (3, 16, 16), (-160, 240))


def test_the_scans_own_spacing_is_kept():
    assert planned(*toys.head(spacing=(1, 0.4, 0.5))).spacing == pytest.approx((1, 0.4, 0.5))


def test_a_coarse_axis_is_halved_last():
    assert planned(*toys.head(spacing=(2.5, 1, 1))).strides[0] == (1, 2, 2)


def test_more_compute_gives_a_wider_network():
    assert planned(*toys.head(), core_minutes=1e5).widths[0] > planned(*toys.head()).widths[0]


@pytest.mark.parametrize("shape", [(10, 12, 21), (24, 28, 40), (33, 130, 75)])
@pytest.mark.parametrize("dimensions", [2, 3])
def test_the_patch_fits_the_network(shape, dimensions):
    plan = planned(*toys.head(shape=shape), dimensions=dimensions)
    assert not np.mod(plan.patch[-dimensions:], plan.multiple).any()
    build(plan, 2)


def test_scans_are_not_cropped_to_the_body_if_a_structure_lies_outside_it():
    scan, labels = toys.head()
    scan = toys.upright(np.pad(scan.voxels, 15, constant_values=-1000))
    labels = np.pad(labels, 15)
    assert planned(scan, labels).crop_to_body
    labels[0, 0, 0] = 7
    assert not planned(scan, labels).crop_to_body


def test_masks_with_no_structure_are_refused():
    scan, labels = toys.head()
    with pytest.raises(AntrumError, match="no structure"):
        planned(scan, 0 * labels)


@pytest.mark.parametrize("covered", [np.s_[:], np.s_[2::5], np.s_[:, 2::5]])
def test_a_left_and_a_right_structure_swap_in_the_mirror(covered):
    assert planned(*toys.head(), covered).mirror == (0, 2, 1, 3)


@pytest.mark.parametrize("kept", [[1], [7], [1, 7]])
def test_nothing_is_mirrored_without_a_pair(kept):
    scan, labels = toys.head()
    assert not planned(scan, labels * np.isin(labels, kept), structures=kept).mirrors


def test_nothing_is_mirrored_if_a_structure_is_on_one_side_only():
    scan, labels = toys.head()
    labels[1:4, 8:20, 24:30] = 9
    assert planned(scan, labels, structures=[1, 2, 7, 9]).mirror is None


def test_nothing_is_mirrored_if_a_structure_was_never_seen():
    assert planned(*toys.head(), structures=[1, 2, 7, 9]).mirror is None


def test_two_like_structures_on_the_same_side_are_no_pair():
    scan, labels = toys.head()
    scan = toys.upright(np.concatenate([scan.voxels] * 2, 2))
    assert planned(scan, np.concatenate([labels, 0 * labels], 2)).mirror is None


@pytest.mark.parametrize(("slices", "depth"), [((12, 10, 14), 8), ((12, np.s_[:, 14]), 24)])
def test_lone_slices_of_several_scans_give_3d_slabs_and_of_several_planes_cubes(slices, depth):
    plan = make_plan([toys.example(*toys.head(seed), covered) for seed, covered in enumerate(slices)], "ct", 4)
    assert (plan.dimensions, plan.patch[0]) == (3, depth)
    assert not np.mod(plan.patch, plan.multiple).any()
