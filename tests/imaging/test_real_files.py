"""Files from scanners and other programs give the answers that are known for them."""

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from antrum import AntrumError, Project
from antrum.imaging.discovery import discover, read_only_scan

SYNTAX = "1.2.840.10008.1.2"
COLOURS = {1: "green", 2: "orange", 3: "purple", 4: "light_blue", 5: "dark_blue"}
CHEST = [
    *("ribs", "cervical vertebral column", "thoracic vertebral column", "lumbar vertebral column"),
    *("right lung", "left lung", "tissue"),
]


def scan(path):
    return read_only_scan(path, "ct")


def imported(folder, structures, path, **options):
    project = Project.init(folder / "project", structures)
    (item,) = project.import_files(path, patient="one", coverage="dense", **options).items
    return project.mask(item.case).labels


@pytest.mark.parametrize(("name", "slices", "step"), [("head-thin", 128, 0.5), ("head-1mm", 64, 1)])
def test_a_series_is_what_simpleitk_reads_and_spaced_by_its_positions(shared, name, slices, step):
    read, folder = scan(shared / "dicom" / name), str(shared / "dicom" / name)
    image = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder))
    assert (read.geometry.shape, read.geometry.spacing[0]) == ((slices, 512, 512), pytest.approx(step))
    assert np.array_equal(read.voxels, sitk.GetArrayViewFromImage(image))
    assert read.geometry.origins[0] == pytest.approx(image.GetOrigin())


def test_the_tilted_head_keeps_its_tilt_and_its_steps(shared):
    geometry = scan(shared / "dicom/head-tilted").geometry
    assert geometry.shape[0] == 28
    assert set(np.diff(geometry.origins @ geometry.normal).round(2)) == {4.0, 1.08, 7.0}
    assert geometry.quirks() == ["tilted by 18.5 degrees", "uneven steps of 1.08 to 7 mm between slices"]


def test_the_study_folder_holds_one_scan_and_the_rest_is_listed(shared):
    with discover(shared / "dicom/study-folder", "ct") as found:
        assert [(source.place, source.geometry.shape[0]) for source in found.sources] == [("S2010", 28)]
        assert (found.skipped["S1000/I10"], found.skipped["S4010/I10"]) == ("a localizer", "a screen capture")
        assert list(found.skipped.values()).count("a DICOM directory") == 3


@pytest.mark.parametrize(
    ("ending", "most"),
    [
        *((ending, 0) for ending in ("", ".1.99", ".2", ".4.57", ".4.70", ".4.80", ".4.90", ".5")),
        *((".4.50", 70), (".4.51", 40), (".4.53", 40), (".4.55", 40), (".4.81", 1), (".4.91", 5)),
    ],
)
def test_every_transfer_syntax_is_decoded_in_silence(shared, capfd, ending, most):
    plain, read = (scan(shared / f"formats/transfer-syntaxes/{SYNTAX}{end}.dcm").voxels for end in (".1", ending))
    assert np.abs(read - plain).max() <= most
    assert capfd.readouterr().err == ""


def test_a_compressed_file_that_is_cut_short_is_refused(shared, tmp_path):
    for file in (shared / "formats/transfer-syntaxes").iterdir():
        (tmp_path / "cut.dcm").write_bytes(file.read_bytes()[:-20_000])
        with pytest.raises(AntrumError, match="cut short"):
            scan(tmp_path / "cut.dcm")


def test_jpeg_ls_that_belies_its_header_is_refused_and_ends_no_process(shared, tmp_path):
    dataset = pydicom.dcmread(shared / f"formats/transfer-syntaxes/{SYNTAX}.4.80.dcm")
    dataset.Rows = 600
    dataset.save_as(tmp_path / "a.dcm")
    with pytest.raises(AntrumError, match="damaged"):
        scan(tmp_path / "a.dcm")


def test_a_multi_frame_file_equals_its_slices(shared, same):
    assert same(*(scan(shared / "formats/dicom-seg/23x38x3" / name) for name in ("image", "multiframe")))


@pytest.mark.parametrize("name", ["liver.dcm", "liver_seg.nrrd"])
def test_the_liver_comes_in_whole(shared, tmp_path, name):
    folder = shared / "formats/dicom-seg"
    labels = imported(tmp_path, {1: "liver"}, folder / "ct-3slice", labels=folder / name)
    assert labels.sum() == 107_098
    assert np.array_equal(labels, sitk.GetArrayFromImage(sitk.ReadImage(folder / "liver_seg.nrrd")))


def test_overlapping_segments_equal_their_three_label_maps(shared, layers):
    folder = shared / "formats/dicom-seg"
    maps = np.array([sitk.GetArrayFromImage(sitk.ReadImage(folder / f"partial_overlaps-{n}.nrrd")) for n in (1, 2, 3)])
    read = layers(folder / "partial_overlaps.dcm", scan(folder / "ct-3slice"))
    assert [layer.names for layer in read] == [{1: name.upper()} for name in COLOURS.values()]
    assert all(np.array_equal(layer.labels, (maps == value).any(0)) for value, layer in zip(COLOURS, read, strict=True))


def test_contours_give_their_mask(shared, tmp_path, layers):
    folder = shared / "formats/rtstruct"
    labels = imported(tmp_path, {1: "GTV-1"}, folder / "ct", labels=folder / "DCM_RS_00060.dcm")
    assert labels.sum() == 125_256
    assert np.array_equal(labels, layers(folder / "mask.nii", scan(folder / "ct"))[0].labels)


@pytest.mark.parametrize(
    ("images", "mask"), [("rtstruct/ct", "rtstruct/DCM_RS_00060.dcm"), ("dicom-seg/ct-3slice", "dicom-seg/liver.dcm")]
)
def test_a_dicom_mask_that_is_cut_short_is_refused(shared, tmp_path, layers, images, mask):
    content, read = (shared / "formats" / mask).read_bytes(), scan(shared / "formats" / images)
    for share in (0.02, 0.3, 0.9):
        (tmp_path / "cut.dcm").write_bytes(content[: int(share * len(content))])
        with pytest.raises(AntrumError, match="cut short"):
            layers(tmp_path / "cut.dcm", read)


def test_slicers_segments_are_matched_by_name_and_not_by_value(shared, tmp_path):
    folder, structures = shared / "formats/slicer", dict(enumerate(reversed(CHEST), start=1))
    labels = imported(tmp_path, structures, folder / "CTChest4.nrrd", labels=folder / "Segmentation.seg.nrrd")
    assert ((labels == 7).sum(), (labels == 3).sum()) == (8_487, 34_450)


def test_slicers_second_layer_holds_the_sphere(shared, layers):
    folder = shared / "formats/slicer"
    first, second = layers(folder / "SegmentationOverlapping.seg.nrrd", scan(folder / "CTChest4.nrrd"))
    assert (list(first.names.values()), (first.labels == 1).sum()) == (CHEST, 8_487)
    assert (second.names, second.labels.sum()) == ({1: "overlapping sphere"}, 19_139)
