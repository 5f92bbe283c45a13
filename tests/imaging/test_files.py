"""NIfTI, NRRD, MetaImage, PNG and 3D Slicer's segmentations."""

import os
import re
from dataclasses import replace

import nibabel
import numpy as np
import pytest
from PIL import Image

from antrum import AntrumError
from antrum.imaging import formats
from antrum.imaging.discovery import read_only_scan, read_scan_bytes
from antrum.imaging.geometry import Geometry, Volume
from antrum.imaging.sources import Segmentation

EXTENSIONS = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")


def scan(path):
    return read_only_scan(path, "ct")


def labelled(volume):
    return replace(volume, voxels=(volume.voxels % 3).astype(np.uint8))


def pictures(folder, planes, name="mask_{}.png", first=0, mode=None):
    folder.mkdir(exist_ok=True)
    for number, plane in enumerate(planes, start=first):
        Image.fromarray(plane).convert(mode).save(folder / name.format(number))
    return folder


def test_scans_come_back_in_every_orientation(turned, tmp_path, save, same):
    assert all(same(scan(save(turned, tmp_path / f"a{end}", True)), turned) for end in (".nii.gz", ".nrrd", ".mha"))


def test_masks_go_out_and_come_back_in_every_orientation(turned, tmp_path, layers):
    for format in ("nifti", "slicer", "png"):
        formats.write_mask(format, Segmentation(labelled(turned), {1: "bone", 2: "septum"}), tmp_path / format)
        (layer,) = layers(tmp_path / f"{format}{formats.WRITTEN[format]}", turned)
        assert np.array_equal(layer.labels, labelled(turned).voxels)


@pytest.mark.parametrize("extension", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_a_file_is_known_by_its_bytes(stack, tmp_path, save, same, extension):
    assert same(read_scan_bytes(save(stack(), tmp_path / f"a{extension}").read_bytes(), "ct"), stack())


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_file_that_is_cut_short_is_refused_in_one_message(stack, tmp_path, save, same, capfd, extension, compress):
    path = save(volume := stack(size=(30, 40)), tmp_path / f"a{extension}", compress)
    assert same(scan(path), volume)
    data = max(tmp_path.iterdir(), key=lambda file: file.stat().st_size)
    data.write_bytes(data.read_bytes()[:-500])
    with pytest.raises(AntrumError, match="cut short"):
        scan(path)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("extension", [".nii.gz", ".nrrd", ".mha"])
def test_compressed_voxels_that_are_damaged_are_refused(stack, tmp_path, save, extension):
    content = (path := save(stack(size=(30, 40)), tmp_path / f"a{extension}", True)).read_bytes()
    path.write_bytes(content[:3000] + bytes(50) + content[3050:])
    with pytest.raises(AntrumError, match="damaged"):
        scan(path)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_a_file_of_another_kind_is_refused(tmp_path, extension):
    (tmp_path / f"a{extension}").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(AntrumError, match="whatever its name says"):
        scan(tmp_path / f"a{extension}")


@pytest.mark.parametrize("extension", [".nhdr", ".mhd"])
def test_a_header_cannot_name_a_file_elsewhere(stack, tmp_path, save, extension):
    path = save(stack(), tmp_path / f"a{extension}")
    (tmp_path / "below").mkdir()
    (tmp_path / "below" / path.name).write_text(re.sub(r"\S*a\.raw", "../a.raw", path.read_text()))
    with pytest.raises(AntrumError, match="not a file in the same folder"):
        scan(tmp_path / "below")


def test_a_name_that_is_not_text_is_refused_and_ends_no_process(stack, tmp_path, save):
    path = save(stack(), tmp_path / "a.nrrd").rename(tmp_path / os.fsdecode(b"M\xfcller.nrrd"))
    with pytest.raises(AntrumError, match="not UTF-8"):
        scan(path)


def test_a_skewed_nifti_header_is_kept(stack, tmp_path):
    affine = np.array([[-1, 0.002, 0, 5], [0, -1, 0.01, 6], [0, 0, 2, 7], [0, 0, 0, 1]])
    nibabel.Nifti1Image(stack().voxels.T, affine).to_filename(tmp_path / "a.nii")
    assert scan(tmp_path / "a.nii").geometry.points([3, 2, 1])[0] == pytest.approx([-4.004, -4.03, 13])


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_nifti_is_scaled_whatever_its_byte_order_and_a_fourth_axis_of_one(stack, tmp_path, kind):
    image = kind(stack().voxels.T[..., None], np.eye(4), kind.header_class(endianness=">"), dtype=">i2")
    image.header.set_slope_inter(2, -24)
    image.to_filename(tmp_path / "a.nii")
    assert np.array_equal(scan(tmp_path / "a.nii").voxels, stack().voxels * 2 - 24)


def test_several_volumes_in_one_file_are_refused(tmp_path):
    nibabel.Nifti1Image(np.ones((4, 4, 4, 2), np.int16), np.eye(4)).to_filename(tmp_path / "a.nii")
    with pytest.raises(AntrumError, match="holds 2 volumes"):
        scan(tmp_path / "a.nii")


@pytest.mark.parametrize("fineness", [1, 2])
def test_a_segmentation_may_be_cropped_and_finer(stack, tmp_path, save, layers, fineness):
    geometry, expected = stack().geometry, np.zeros((4, 6, 8), np.uint8)
    expected[1:3, 2:5, 3:8] = labelled(stack()).voxels[1:3, 2:5, 3:8]
    voxels = np.kron(expected[1:3, 2:5, 3:8], np.ones((fineness,) * 3, np.uint8))
    origin = geometry.points(np.add((1, 2, 3), 0.5 / fineness - 0.5))[0]
    mask = Volume(voxels, Geometry.regular(voxels.shape, origin, geometry.steps / fineness))
    fields = {"Name": ("septum", "bone"), "LabelValue": (1, 2), "Layer": (0, 0)}
    header = {f"Segment{n}_{key}": values[n] for key, values in fields.items() for n in (0, 1)}
    (layer,) = layers(save(mask, tmp_path / "a.seg.nrrd", **header), stack())
    assert (layer.names, layer.labels.tolist()) == ({1: "septum", 2: "bone"}, expected.tolist())


@pytest.mark.parametrize(("dtype", "mode"), [(np.uint8, None), (np.uint8, "RGB"), (np.uint8, "LA"), (np.uint16, None)])
def test_pictures_are_stacked_by_number_and_not_by_letter(stack, tmp_path, dtype, mode):
    planes = stack().voxels.astype(dtype) // 2
    assert np.array_equal(scan(pictures(tmp_path, planes, "ct{}.png", first=8, mode=mode)).voxels, planes)


@pytest.mark.parametrize(("order", "slices"), [("0-up", (1, 2)), ("1-up", (0, 1)), ("1-down", (2, 3))])
def test_png_masks_lie_where_the_user_says(stack, tmp_path, layers, order, slices):
    (layer,) = layers(pictures(tmp_path, np.ones((2, 6, 8), np.uint8), first=1), stack(), png_order=order)
    assert layer.slices == slices == tuple(np.flatnonzero(layer.labels.any((1, 2))))


def test_the_order_of_png_masks_is_never_guessed(stack, tmp_path, layers):
    with pytest.raises(AntrumError, match="--png-order"):
        layers(pictures(tmp_path, labelled(stack()).voxels), stack())


@pytest.mark.parametrize(("saved", "read"), [((0, 3, 251, 255), (0, 0, 255, 255)), ((0, 1, 2, 250), (0, 1, 2, 250))])
def test_noise_near_black_and_white_is_told_from_labels(stack, tmp_path, layers, saved, read):
    (layer,) = layers(pictures(tmp_path, np.resize(np.uint8(saved), (4, 6, 8))), stack(), png_order="0-up")
    assert tuple(layer.labels.flat[:4]) == read


def test_exported_pictures_keep_values_near_white(stack, tmp_path, layers):
    mask = replace(stack(), voxels=np.resize(np.uint8([0, 240, 250]), (4, 6, 8)))
    formats.write_mask("png", Segmentation(mask, {240: "bone", 250: "septum"}), tmp_path / "a")
    assert np.array_equal(layers(tmp_path / "a", stack())[0].labels, mask.voxels)


def test_a_mask_in_colours_is_refused(stack, tmp_path, layers):
    with pytest.raises(AntrumError, match=r"mask_0\.png is in colour"):
        layers(pictures(tmp_path, np.full((4, 6, 8, 3), (255, 0, 0), np.uint8)), stack(), png_order="0-up")
