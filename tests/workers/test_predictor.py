from itertools import permutations, product

import numpy as np
import pytest
import torch
from scipy.ndimage import binary_dilation

from antrum.imaging.geometry import Geometry, Volume
from antrum_workers.inference import predictor
from antrum_workers.inference.predictor import Predictor
from workers import toys

both_dimensions = pytest.mark.parametrize("dimensions", [2, 3])


def stored(scan, order, flips):
    """The same scan in the same place, with its array's axes in `order` and reversed where `flips` says so."""
    axes = tuple(np.flatnonzero(flips))
    origin = scan.geometry.points((np.array(scan.voxels.shape) - 1) * flips)[0]
    steps = scan.geometry.steps * np.where(flips, -1, 1)[:, None]
    voxels = np.flip(scan.voxels, axes).transpose(order).copy()
    return Volume(voxels, Geometry.regular(voxels.shape, origin, steps[list(order)]))


@pytest.mark.parametrize(("dimensions", "plane", "modality"), [(3, 0, "ct"), (2, 1, "ct"), (2, 2, "mr")])
def test_all_48_stored_orientations_give_the_same_mask(dimensions, plane, modality):
    scan, _ = toys.head(shape=(9, 14, 19), spacing=(2, 1, 0.5))
    scaling = {"window": (-3, 3), "deviation": 1, "crop_to_body": False} if modality == "mr" else {}
    segment = Predictor(toys.untrained(dimensions, plane=plane, modality=modality, **scaling)).segment
    expected = Volume(segment(scan), scan.geometry)
    assert len(np.unique(expected.voxels)) > 1
    for order, flips in product(permutations(range(3)), product((0, 1), repeat=3)):
        np.testing.assert_array_equal(segment(stored(scan, order, flips)), stored(expected, order, flips).voxels)


@both_dimensions
def test_a_tilted_stack_gives_the_mask_of_the_straight_one(dimensions):
    scan, _ = toys.head()
    tilted = Geometry.regular(scan.voxels.shape, (0, 0, 0), [(0, 0.32, 0.95), (0, 1, 0), (1, 0, 0)])
    segment = Predictor(toys.untrained(dimensions)).segment
    np.testing.assert_array_equal(segment(Volume(scan.voxels, tilted)), segment(scan))


def least_dice(model):
    scan, truth = toys.head(5)
    labels = Predictor(model).segment(scan)
    pairs = [(labels == value, truth == value) for value in toys.STRUCTURES]
    return min(2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()) for ours, theirs in pairs)


def test_a_short_fit_learns_every_structure_and_tells_left_from_right(trained):
    assert least_dice(trained) > 0.9


@pytest.mark.gpu
@toys.needs_gpu
@both_dimensions
def test_a_short_fit_on_a_gpu_learns_every_structure(tmp_path, dimensions):
    assert least_dice(toys.fitted(tmp_path, dimensions, 150, device=torch.device("cuda"))) > 0.9


def test_uneven_slices_are_segmented_where_they_lie(trained):
    scan, labels = toys.head(5)
    kept = [0, 3, 5, 6, 7, 8, 9, 10, 13, 16, 17, 18, 21, 23]
    steps = scan.geometry.steps * [[23 / 13], [1], [1]]
    uneven = Volume(scan.voxels[kept], Geometry((len(kept), 28, 40), steps, scan.geometry.origins[kept]))
    assert np.mean(Predictor(trained).segment(uneven) == labels[kept]) > 0.97


def test_a_finer_scan_comes_back_on_its_own_grid(trained):
    scan, labels = toys.head(5, shape=(47, 55, 79), spacing=(0.5, 0.5, 0.5))
    assert np.mean(Predictor(trained).segment(scan) == labels) > 0.97


def test_a_miscalibrated_scan_gives_the_mask_of_the_calibrated_one(trained):
    scan, _ = toys.head(5)
    segment = Predictor(trained).segment
    assert np.mean(segment(Volume(scan.voxels * 0.6 + 900, scan.geometry)) == segment(scan)) > 0.995


@pytest.mark.usefixtures("full_precision")
@pytest.mark.parametrize("step", [1, 0.5, 2])
def test_slabs_agree_with_a_whole_pass(trained, monkeypatch, step):
    scan, _ = toys.head(5, shape=(60, 28, 40), spacing=(step, 1, 1))
    whole = Predictor(trained).segment(scan)
    monkeypatch.setattr(predictor, "SLAB_VALUES", 1)
    monkeypatch.setattr(predictor, "SLICE_PASS_VALUES", 1)
    assert np.mean(Predictor(trained).segment(scan) == whole) > 0.999


@pytest.mark.usefixtures("full_precision")
def test_windows_agree_with_a_whole_pass(trained, monkeypatch):
    scan, _ = toys.head(5)
    whole = Predictor(trained).segment(scan)
    monkeypatch.setattr(predictor, "PASS_VALUES", 1)
    assert np.mean(Predictor(trained).segment(scan) == whole) > 0.99


@both_dimensions
@pytest.mark.parametrize("shape", [(1, 9, 9), (9, 1, 9), (2, 2, 2), (1, 1, 1)])
def test_a_scan_smaller_than_a_patch_is_segmented(dimensions, shape, device):
    model = toys.untrained(dimensions)
    model.network.to(device)
    assert Predictor(model).segment(toys.upright(np.zeros(shape, np.int16), (3, 3, 0.2))).shape == shape


def test_air_far_from_the_body_is_background_beyond_doubt():
    scan = toys.upright(np.pad(toys.head()[0].voxels, ((0, 0), (0, 0), (20, 0)), constant_values=-1000))
    doubt = np.zeros(scan.voxels.shape, np.uint8)
    labels = Predictor(toys.untrained()).segment(scan, doubt)
    assert not labels[..., :10].any()
    assert not doubt[..., :10].any()
    assert doubt[..., 20:].all()


def test_uncertainty_is_higher_on_a_structures_edge_than_far_from_it(trained):
    scan, labels = toys.head(5)
    doubt = np.zeros(labels.shape, np.uint8)
    Predictor(trained).segment(scan, doubt)
    assert doubt[labels != np.roll(labels, 1, 1)].mean() > 1.25 * doubt[~binary_dilation(labels, iterations=4)].mean()
