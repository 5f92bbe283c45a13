import csv

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from antrum.errors import AntrumError
from antrum.imaging.geometry import Geometry, Volume
from antrum.phantoms import generate, write_dicom, write_phantoms

SHAPE = (16, 48, 56)
BLOCK = Volume(np.arange(60, dtype=np.int16).reshape(3, 4, 5), Geometry.regular((3, 4, 5), (0, 0, 0), np.eye(3)[::-1]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("phantoms")
    assert write_phantoms(path, [7, 8], SHAPE) == ["phantom-007", "phantom-008"]
    return path


def header(folder, case):
    return pydicom.dcmread(min((folder / "images" / case).iterdir()))


def test_series_and_labels_read_back_on_the_phantoms_grid(folder):
    phantom = generate(7, SHAPE)
    scan = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder / "images/phantom-007")))
    for image, volume in (scan, phantom.scan), (sitk.ReadImage(folder / "labels/phantom-007.nii.gz"), phantom.mask):
        assert np.array_equal(sitk.GetArrayFromImage(image), volume.voxels)
        for index in (0, 0, 0), (15, 47, 55), (3, 40, 9):
            position = image.TransformIndexToPhysicalPoint(index[::-1])
            assert position == pytest.approx(volume.geometry.points(index)[0], abs=1e-3)


def test_writing_again_gives_the_same_bytes(folder, tmp_path):
    write_phantoms(tmp_path, [7, 8], SHAPE)
    assert all(
        path.read_bytes() == (folder / path.relative_to(tmp_path)).read_bytes() for path in tmp_path.rglob("*.*")
    )


def test_rewriting_with_fewer_slices_leaves_none_behind(tmp_path):
    write_phantoms(tmp_path, [0], (18, 48, 48))
    write_phantoms(tmp_path, [0], SHAPE)
    assert len(list(tmp_path.rglob("*.dcm"))) == 16


def test_table_names_the_source_and_traits(folder):
    row = next(csv.DictReader((folder / "cases.csv").read_text().splitlines()))
    assert list(row)[:3] == ["case", "patient", "source"]
    assert row["case"] == row["source"] == "phantom-007"
    assert row["filled_sinus"] == ("yes" if generate(7, SHAPE).traits.filled_sinus else "no")


def test_patient_ids_are_distinct_and_stay_out_of_the_table(folder):
    first, second = header(folder, "phantom-007").PatientID, header(folder, "phantom-008").PatientID
    assert first != second
    assert first not in (folder / "cases.csv").read_text()


def test_header_names_the_scanner(folder):
    dataset, traits = header(folder, "phantom-007"), generate(7, SHAPE).traits
    assert (dataset.Manufacturer, dataset.ConvolutionKernel) == (traits.maker, traits.kernel)
    assert dataset.ImageType == ["ORIGINAL", "PRIMARY", "AXIAL"]


def test_header_values_can_be_planted_and_left_out(tmp_path):
    dataset = pydicom.dcmread(write_dicom(BLOCK, tmp_path, PatientName="PLANTED^NAME", SliceThickness=None)[0])
    assert dataset.PatientName == "PLANTED^NAME"
    assert "SliceThickness" not in dataset


def test_stored_values_follow_a_planted_rescale(tmp_path):
    dataset = pydicom.dcmread(write_dicom(BLOCK, tmp_path, RescaleSlope=0.5, RescaleIntercept=-10)[0])
    assert np.array_equal(dataset.pixel_array * 0.5 - 10, BLOCK.voxels[0])


def test_tilted_uneven_slices_keep_their_positions(tmp_path):
    origins = np.array([[0, 0, 0], [0, 0, 1], [0, 0, 4.0]])
    geometry = Geometry((3, 4, 5), np.array([[0, 0, 2], [0, 0.96, 0.28], [0.5, 0, 0]]), origins)
    datasets = [pydicom.dcmread(path) for path in write_dicom(Volume(BLOCK.voxels, geometry), tmp_path)]
    assert np.allclose([dataset.ImagePositionPatient for dataset in datasets], origins)
    assert np.allclose(datasets[0].ImageOrientationPatient, [1, 0, 0, 0, 0.96, 0.28])
    assert np.allclose(datasets[0].PixelSpacing, [1, 0.5])


def test_misspelt_keyword_is_refused(tmp_path):
    with pytest.raises(AntrumError, match="PatientName"):
        write_dicom(BLOCK, tmp_path, PatientNam="PLANTED")


def test_values_beyond_16_bits_are_refused(tmp_path):
    with pytest.raises(AntrumError, match="16 bits"):
        write_dicom(BLOCK, tmp_path, RescaleIntercept=-40000)
