import nibabel
import numpy as np
import pytest
from scipy import ndimage

from antrum import AntrumError, Project
from antrum.imaging.calibration import Scale
from antrum.imaging.discovery import read_only_scan
from antrum.imaging.face import defaced, face
from antrum.imaging.geometry import Geometry, Volume
from antrum.phantoms import STRUCTURES, generate, write_phantoms


def skin(voxels):
    """How many rows lie before the body, on each line of sight."""
    return (voxels > -400).argmax(1)


def moved_back(before, after, middle=0.5):
    """The share of the lines of sight through the middle of the face on which the surface has moved."""
    width = before.shape[2]
    columns = slice(int(width * (1 - middle) / 2), int(width * (1 + middle) / 2))
    return (skin(after) > skin(before))[:, columns][(before > -400).any(1)[:, columns]].mean()


@pytest.mark.parametrize("seed", range(3))
def test_the_face_goes_and_the_sinonasal_structures_stay_even_with_no_mask(seed):
    phantom = generate(seed)
    changed = (after := defaced(phantom.scan, "ct").voxels) != phantom.scan.voxels
    assert moved_back(phantom.scan.voxels, after) > 0.85  # a strip along the nose stays
    assert not changed[phantom.mask.voxels > 2].any()
    assert changed[phantom.mask.voxels == 2].mean() < 0.03  # the septum's tip, in the nose
    assert not changed[:, 90:].any()


def test_a_real_face_goes_though_its_values_are_not_hounsfield_units(shared):
    scan = read_only_scan(shared / "dicom" / "head-thin", "ct")
    after = defaced(scan, "ct").voxels
    scale = Scale.of(scan.voxels, "ct")
    assert moved_back(*(scale(scan.geometry.orientation.upright(v)) for v in (scan.voxels, after))) > 0.85
    assert (after != scan.voxels)[scan.voxels > np.percentile(scan.voxels, 97)].mean() < 0.001


def test_the_face_is_found_however_the_scan_is_stored():
    scan = generate(0).scan
    own = scan.geometry
    turned = Geometry.regular(
        own.shape[::-1], own.points((0, own.shape[1] - 1, 0))[0], own.steps[::-1] * [[1], [-1], [1]]
    )
    assert np.array_equal(face(Volume(scan.voxels[:, ::-1].T, turned), "ct").T[:, ::-1], face(scan, "ct"))


def test_in_mr_the_skin_is_smoothed_away_and_a_crop_of_the_brain_is_left():
    scan = generate(0).scan
    bright = Volume((scan.voxels + 1000).clip(0, 1100), scan.geometry)
    assert moved_back(scan.voxels, defaced(bright, "mr").voxels - 1000) > 0.95
    crop = ndimage.gaussian_filter(np.random.default_rng(0).random(scan.voxels.shape), 2)
    assert not face(Volume(crop, scan.geometry), "mr").any()


@pytest.mark.parametrize(("format", "image"), [("nifti", "images/{}.nii.gz"), ("nnunet", "imagesTr/{}_0000.nii.gz")])
def test_an_export_without_the_face_keeps_every_labelled_voxel(tmp_path, format, image):
    project = Project.init(tmp_path / "project", STRUCTURES)
    (case,) = write_phantoms(tmp_path / "files", [0])
    project.import_files(tmp_path / "files", coverage="dense")
    project.export(tmp_path / "out", format=format, deface=True)
    after, before = np.asarray(nibabel.load(tmp_path / "out" / image.format(case)).dataobj).T, project.scan(case).voxels
    assert np.array_equal(*(voxels[project.mask(case).labels > 0] for voxels in (after, before)))
    assert moved_back(before, after) > 0.85
    with pytest.raises(AntrumError, match="holds scans without faces"):
        project.export(tmp_path / "out", format=format, images=True, overwrite=True)
    project.export(tmp_path / "plain", format=format, images=True)
    with pytest.raises(AntrumError, match="holds scans with faces"):
        project.export(tmp_path / "plain", format=format, deface=True, overwrite=True)


def test_the_skin_over_the_nasal_bones_goes(shared):
    scan = read_only_scan(shared / "sinus" / "images", "ct")
    upright = (scan.geometry.orientation.upright(v) for v in (scan.voxels, defaced(scan, "ct").voxels))
    before, after = ((voxels > -400).any(2).argmax(1) for voxels in upright)
    assert (after > before).mean() > 0.85
