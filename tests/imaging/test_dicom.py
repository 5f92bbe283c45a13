import shutil
from dataclasses import replace

import highdicom
import numpy as np
import pydicom
import pytest
from pydicom import Dataset
from pydicom.encaps import encapsulate
from pydicom.fileset import FileSet
from pydicom.sr.codedict import codes
from pydicom.uid import MPEG2MPML, EnhancedCTImageStorage, ImplicitVRLittleEndian, JPEGLSLossless, RTStructureSetStorage

from antrum import AntrumError
from antrum.imaging import formats
from antrum.imaging.discovery import discover, read_only_scan
from antrum.imaging.sources import Segmentation
from antrum.phantoms.dicom import write_dicom

STUDY = {"PatientID": "7", "StudyInstanceUID": "1.2.3"}


def scan(path):
    return read_only_scan(path, "ct")


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def edit(file, **elements):
    dataset = pydicom.dcmread(file)
    dataset.update(elements)
    dataset.save_as(file)


def used(folder):
    with discover(folder, "ct") as found:
        return [source.place for source in found.scans if not source.unused]


def enhanced(volume, folder, order):
    """One file, whose frames come in `order` and each have an intercept of their own."""
    slices = [pydicom.dcmread(file) for file in write_dicom(volume, folder)]
    shutil.rmtree(folder)
    whole = slices[0]
    whole.PerFrameFunctionalGroupsSequence = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=slices[n].ImagePositionPatient)],
            PixelValueTransformationSequence=[item(RescaleSlope=1, RescaleIntercept=-n)],
        )
        for n in order
    ]
    whole.SharedFunctionalGroupsSequence = [
        item(
            PlaneOrientationSequence=[item(ImageOrientationPatient=whole.ImageOrientationPatient)],
            PixelMeasuresSequence=[item(PixelSpacing=whole.PixelSpacing, SliceThickness=1)],
        )
    ]
    del whole.ImagePositionPatient, whole.ImageOrientationPatient, whole.PixelSpacing, whole.RescaleIntercept
    whole.SOPClassUID, whole.NumberOfFrames = EnhancedCTImageStorage, len(order)
    whole.PixelData = b"".join((volume.voxels[n] + n).tobytes() for n in order)
    whole.save_as(folder.with_suffix(".dcm"), enforce_file_format=True)
    return folder.with_suffix(".dcm")


def contours(path, *outlines):
    dataset = item(SOPClassUID=RTStructureSetStorage, SOPInstanceUID="1.2", RTROIObservationsSequence=[])
    drawn = [item(ContourGeometricType="CLOSED_PLANAR", ContourData=list(o.round(4).ravel())) for o in outlines]
    dataset.StructureSetROISequence = [item(ROINumber=4, ROIName="bone"), item(ROINumber=5, ROIName="never drawn")]
    dataset.ROIContourSequence = [item(ReferencedROINumber=4, ContourSequence=drawn)]
    dataset.save_as(path, implicit_vr=True, enforce_file_format=True)
    return path


def test_a_series_comes_back_in_every_orientation(turned, tmp_path, same):
    write_dicom(turned, tmp_path)
    assert same(scan(tmp_path), turned)


def test_slices_are_sorted_by_position_whatever_their_names_numbers_and_thickness(stack, tmp_path, same):
    files = write_dicom(stack(), tmp_path, InstanceNumber=1, SliceThickness=5)
    for file, name in zip(files, ("z", "1.2.840.5", "A.IMA", "b.DCM"), strict=True):
        file.rename(tmp_path / name)
    assert same(scan(tmp_path), stack())


@pytest.mark.parametrize(("slope", "dtype"), [(2, np.int16), (0.25, np.float32), (100, np.float32)])
def test_each_slice_has_its_own_rescale(stack, tmp_path, slope, dtype):
    edit(write_dicom(stack(), tmp_path)[2], RescaleSlope=slope, RescaleIntercept=-7)
    expected = stack().voxels.astype(float)
    expected[2] = (expected[2] + 1024) * slope - 7
    assert np.array_equal(scan(tmp_path).voxels, expected)
    assert scan(tmp_path).voxels.dtype == dtype


@pytest.mark.parametrize(
    ("signed", "bits", "intercept", "value"), [(0, 12, 0, 4095), (1, 12, 0, -1), (0, 16, -32768, 0x9FFF - 32768)]
)
def test_only_the_stored_bits_count(stack, tmp_path, signed, bits, intercept, value):
    (file,) = write_dicom(stack([0]), tmp_path, PixelRepresentation=signed, BitsStored=bits, HighBit=bits - 1)
    edit(file, PixelData=b"\xff\x9f" * 48, RescaleIntercept=intercept)
    assert np.unique(scan(file).voxels).tolist() == [value]


def test_files_with_no_preamble_are_read(stack, tmp_path, same):
    for file in write_dicom(stack(), tmp_path):
        bare = Dataset(pydicom.dcmread(file))
        bare.save_as(file.with_suffix(""), implicit_vr=True)
        file.unlink()
    assert same(scan(tmp_path), stack())


def test_tilt_and_uneven_steps_keep_true_positions(stack, tmp_path, same):
    write_dicom(volume := stack([0, 1, 2, 4.5, 7], tilt=15), tmp_path)
    assert same(scan(tmp_path), volume)


def test_missing_slices_are_reported_on_import(project, stack, tmp_path):
    write_dicom(stack([0, 1, 4, 5, 7]), tmp_path / "ct", **STUDY)
    assert "3 slices are missing, after slice 1, 3" in project.import_files(tmp_path / "ct").items[0].notes


def test_frames_are_sorted_and_rescaled_one_by_one(stack, tmp_path, same):
    assert same(scan(enhanced(stack(), tmp_path / "ct", [2, 0, 3, 1])), stack())


def test_a_seg_follows_the_frames_of_its_multi_frame_scan(stack, tmp_path, layers):
    mask = replace(stack(), voxels=(stack().voxels > 500).astype(np.uint8))
    with discover(enhanced(stack(), tmp_path / "ct", [2, 0, 3, 1]), "ct") as found:
        formats.write_mask("dicom-seg", Segmentation(mask, {1: "bone"}, dicom=found.scans[0]), tmp_path / "seg")
    assert np.array_equal(layers(tmp_path / "seg.dcm", stack())[0].labels, mask.voxels)


def test_a_seg_comes_back_in_every_orientation(turned, tmp_path, layers):
    write_dicom(turned, tmp_path / "ct")
    mask = replace(read := scan(tmp_path / "ct"), voxels=(read.voxels > 500).astype(np.uint8))
    with discover(tmp_path / "ct", "ct") as found:
        formats.write_mask("dicom-seg", Segmentation(mask, {1: "bone"}, dicom=found.scans[0]), tmp_path / "seg")
    assert np.array_equal(layers(tmp_path / "seg.dcm", turned)[0].labels, turned.voxels > 500)


@pytest.mark.parametrize(
    ("kind", "syntax"),
    [("LABELMAP", JPEGLSLossless), ("FRACTIONAL", ImplicitVRLittleEndian), ("BINARY", ImplicitVRLittleEndian)],
)
def test_each_kind_of_seg_is_read_without_its_empty_frames(stack, tmp_path, layers, kind, syntax):
    volume = stack(range(6), size=(5, 7))
    labels = (volume.voxels > 500) * np.uint8([0, 1, 1, 0, 0, 1])[:, None, None]
    sources = [pydicom.dcmread(file) for file in write_dicom(volume, tmp_path / "ct")]
    segments = [highdicom.seg.SegmentDescription(1, "bone", codes.SCT.Tissue, codes.SCT.Bone, "MANUAL")]
    about = "1.2", 1, "1.3", 1, "maker", "model", "1", "1"
    highdicom.seg.Segmentation(sources, labels.copy(), kind, segments, *about, transfer_syntax_uid=syntax).save_as(
        tmp_path / "seg"
    )
    (layer,) = layers(tmp_path / "seg", volume)
    assert (layer.names, layer.labels.tolist()) == ({1: "bone"}, labels.tolist())


def test_a_zip_of_a_series_is_read(stack, tmp_path, same):
    write_dicom(stack(), tmp_path / "export/deep/down")
    assert same(scan(shutil.make_archive(tmp_path / "export", "zip", tmp_path / "export")), stack())


def test_a_dicomdir_leads_to_its_patients(project, stack, tmp_path):
    disc, when = FileSet(), {"StudyDate": "20200101", "StudyTime": "1200", "StudyID": "1"}
    for patient in (1, 2):
        for file in write_dicom(stack(seed=patient), tmp_path / str(patient), PatientID=f"ID{patient}", **when):
            disc.add(file)
    disc.write(tmp_path / "disc")
    assert [case.state for case in project.import_files(tmp_path / "disc/DICOMDIR").items] == ["imported"] * 2


def test_the_default_is_the_original_whole_thin_series_of_each_study(stack, tmp_path):
    write_dicom(stack(range(0, 12, 3)), tmp_path / "thick", **STUDY)
    write_dicom(stack(range(10)), tmp_path / "thin", **STUDY)
    write_dicom(stack(np.arange(20) / 2), tmp_path / "reformat", ImageType=["DERIVED", "SECONDARY"], **STUDY)
    write_dicom(stack([0, 0.5, 1]), tmp_path / "short", **STUDY)
    write_dicom(stack(np.arange(20) / 2), tmp_path / "pet", Modality="PT", **STUDY)
    write_dicom(stack(), tmp_path / "follow-up", PatientID="7")
    assert used(tmp_path) == ["follow-up", "thin"]


def test_series_in_one_folder_are_told_apart(stack, tmp_path):
    for number in (2, 3):
        for file in write_dicom(stack(seed=number), tmp_path, SeriesNumber=number):
            file.rename(tmp_path / f"{number}-{file.name}")
    assert used(tmp_path) == [".#2", ".#3"]


def test_a_copy_of_a_slice_is_no_second_slice(stack, tmp_path, same):
    shutil.copy(write_dicom(stack(), tmp_path)[1], tmp_path / "copy")
    assert same(scan(tmp_path), stack())


def test_a_reference_picture_in_a_series_does_not_take_its_uid(stack, tmp_path):
    first = write_dicom(stack(), tmp_path, SeriesInstanceUID="1.5")[0]
    edit(first, ImageOrientationPatient=[0, 1, 0, 0, 0, -1])
    with discover(tmp_path, "ct") as found:
        assert [(s.series.uid, len(s.frames)) for s in found.scans if not s.unused] == [("1.5", 3)]


def test_clutter_is_listed_and_harms_no_series(stack, tmp_path, same):
    write_dicom(stack(), tmp_path)
    (tmp_path / "._slice-0001.dcm").write_bytes(b"\0\5\26\7")
    (tmp_path / "viewer.dat").write_bytes(b"\x08\x00\x05\x00" + bytes(range(200)))
    with discover(tmp_path, "ct") as found:
        assert found.skipped == {"._slice-0001.dcm": "a hidden file", "viewer.dat": "not a scan or a mask"}
    assert same(scan(tmp_path), stack())


@pytest.mark.parametrize("syntax", [None, ImplicitVRLittleEndian])
def test_a_slice_cut_anywhere_refuses_its_series(stack, tmp_path, syntax):
    file = write_dicom(stack([0, 1]), tmp_path)[1]
    dataset = pydicom.dcmread(file)
    dataset.file_meta.TransferSyntaxUID = syntax or dataset.file_meta.TransferSyntaxUID
    dataset.save_as(file)
    content = file.read_bytes()
    for length in range(0, len(content), 7):
        file.write_bytes(content[:length])
        with pytest.raises(AntrumError, match=r"slice-0002\.dcm is cut short"):
            scan(tmp_path)


def test_a_damaged_slice_spares_the_other_series_in_its_folder(stack, tmp_path):
    for number in (2, 3):
        files = [f.rename(tmp_path / f"{number}{f.name}") for f in write_dicom(stack(), tmp_path, SeriesNumber=number)]
    content = files[0].read_bytes()
    files[0].write_bytes(content[: content.index(b"\x28\x00\x10\x00")])
    with discover(tmp_path, "ct") as found:
        assert [bool(source.problem) for source in found.scans] == [False, True]


def test_a_syntax_with_no_decoder_is_refused_by_name(stack, tmp_path):
    dataset = pydicom.dcmread(file := write_dicom(stack([0]), tmp_path)[0])
    dataset.file_meta.TransferSyntaxUID, dataset.PixelData = MPEG2MPML, encapsulate([b"film"])
    dataset.save_as(file)
    with pytest.raises(AntrumError, match=r"MPEG2 Main Profile.*cannot be decoded"):
        scan(file)


def test_a_contour_inside_another_is_a_hole_on_a_tilted_scan_too(stack, tmp_path, layers):
    volume, expected = stack([0, 1, 3.5], tilt=20), np.zeros((3, 6, 8))
    squares = [[(2, r, c) for r, c in ((a, a), (a, b), (b, b), (b, a))] for a, b in ((0.5, 4.5), (1.5, 2.5))]
    (layer,) = layers(contours(tmp_path / "rs.dcm", *map(volume.geometry.points, squares)), volume)
    expected[2, 1:5, 1:5], expected[2, 2, 2] = 1, 0
    assert (layer.names, layer.labels.tolist()) == ({1: "bone"}, expected.tolist())


def test_a_contour_between_slices_is_refused(stack, tmp_path, layers):
    outline = stack().geometry.points([(1.5, 1, 1), (1.5, 4, 1), (1.5, 4, 4)])
    with pytest.raises(AntrumError, match="lies on none of the slices"):
        layers(contours(tmp_path / "rs.dcm", outline), stack())
