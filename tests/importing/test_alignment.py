from itertools import permutations, product

import numpy as np
import pytest
import SimpleITK as sitk

from antrum.errors import AntrumError
from antrum.imaging.align import align
from antrum.imaging.geometry import Geometry, Volume
from importing.files import LABELS, ORIGIN, SHAPE, history, image, labelled, refusal, scan, write

ORIENTATIONS = list(product(permutations(range(3)), product((1, -1), repeat=3)))


def turned(volume, axes, signs, start=(0, 0, 0), stop=None):
    stop = np.array(volume.voxels.shape if stop is None else stop)
    first = np.where(np.array(signs) > 0, start, stop - 1)
    voxels = volume.voxels[tuple(map(slice, start, stop))][tuple(slice(None, None, sign) for sign in signs)]
    steps = (volume.geometry.steps * np.array(signs)[:, None])[list(axes)]
    voxels = voxels.transpose(axes)
    return Volume(voxels, Geometry.regular(voxels.shape, volume.geometry.points(first)[0], steps))


@pytest.mark.parametrize("seed", range(3))
def test_all_48_orientations_and_their_crops_align_without_loss(seed):
    random = np.random.default_rng(seed)
    for axes, signs in ORIENTATIONS:
        oblique = np.linalg.qr(random.normal(size=(3, 3)))[0] * random.uniform(0.3, 3, (3, 1))
        grid = Geometry.regular(random.integers(6, 12, 3), random.uniform(-500, 500, 3), oblique)
        whole = Volume(random.integers(0, 4, grid.shape, np.uint8), grid)
        start, stop = random.integers(0, 3, 3), grid.shape - random.integers(0, 3, 3)
        cropped = np.zeros_like(whole.voxels)
        box = tuple(map(slice, start, stop))
        cropped[box] = whole.voxels[box]
        assert np.array_equal(align(turned(whole, axes, signs), grid).labels, whole.voxels)
        assert np.array_equal(align(turned(whole, axes, signs, start, stop), grid).labels, cropped)


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd", "a.mha"])
def test_a_turned_and_cropped_file_is_aligned(project, name):
    mask = labelled(project, write(name, sitk.DICOMOrient(image(LABELS)[1:, 1:17, 1:14], "IRA")))
    assert np.array_equal(mask.labels, LABELS)
    assert mask.covers(1).all()


def test_rounding_is_accepted_in_silence(project):
    mask = write("a.nii.gz", origin=np.add(ORIGIN, 0.005), spacing=(0.5001, 0.5999, 0.8001))
    assert project.import_files(scan(), labels=mask).items[0].notes == []
    assert np.array_equal(project.mask("a").labels, LABELS)


@pytest.mark.parametrize("origin", [(0, 0, 0), (-9.75, 20.3, 30.4), (-9.5, 20, 30)], ids=["far", "half", "one voxel"])
def test_a_header_that_puts_the_mask_elsewhere_is_refused_with_both_geometries(project, origin):
    message = refusal(project, scan(), labels=write("a.nii.gz", origin=origin))
    assert "from ({:.2f}, {:.2f}, {:.2f})".format(*origin) in message.replace("-0.00", "0.00")
    assert "from (-10.00, 20.00, 30.00)" in message
    assert "--ignore-label-geometry" in message


def test_ignoring_the_header_takes_the_voxels_and_is_recorded(project, antrum):
    antrum("import", scan(), "--labels", write("a.nii.gz", origin=(0, 0, 0)), "--ignore-label-geometry")
    assert np.array_equal(project.mask("a").labels, LABELS)
    assert "header was ignored" in history(project)[0].note


def test_ignoring_the_header_does_not_unturn_a_mask_that_fits(project):
    mask = labelled(project, sitk.DICOMOrient(image(LABELS), "RAS"), ignore_label_geometry=True)
    assert np.array_equal(mask.labels, LABELS)


def test_voxels_outside_the_scan_are_counted_and_refused(project):
    larger = np.pad(LABELS, ((0, 2), (0, 0), (0, 0)))
    larger[-1, 0, :3] = 1
    assert "3 of the mask's voxels lie outside" in refusal(project, scan(), labels=write("a.nii.gz", larger))


def test_a_finer_grid_is_voted_down_to_the_scans(project):
    finer = sitk.Expand(image(LABELS), (2, 2, 2), sitk.sitkNearestNeighbor)
    assert np.array_equal(labelled(project, finer).labels, LABELS)


def test_a_coarser_grid_is_refused():
    coarse = Volume(np.ones((8, 9, 10), np.uint8), Geometry.regular((8, 9, 10), (0, 0, 0), 2 * np.eye(3)))
    with pytest.raises(AntrumError, match="does not lie on the scan's grid"):
        align(coarse, Geometry.regular(SHAPE, (0, 0, 0), np.eye(3)))
