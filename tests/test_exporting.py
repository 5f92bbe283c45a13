"""Each format is read back by another library than the one that wrote it, or by another route."""

import csv
import json
import shutil
import subprocess
import sys

import highdicom
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import slicerio
import trimesh
from PIL import Image

import making
from antrum import AntrumError, Project
from antrum.imaging.box import Box
from antrum.imaging.colours import colour
from antrum.imaging.geometry import Geometry, Volume
from antrum.phantoms.dicom import write_dicom

SHAPE = (6, 7, 9)
STRUCTURES = {2: "bone", 100: "=Nasenscheidewand, knöchern"}
FORMATS = ("nifti", "slicer", "dicom-seg", "stl", "png", "nnunet")
DOWN = np.array([0, 0.48, -0.14])
GRIDS = {
    "upright": Geometry.regular(SHAPE, (-3, 4, 5), [(0, 0, 2), (0, 0.5, 0), (0.7, 0, 0)]),
    "sagittal": Geometry.regular(SHAPE, (-3, 4, 5), [(-2, 0, 0), (0, 0, -0.5), (0, 0.7, 0)]),
    "tilted": Geometry.stack(SHAPE[1:], np.outer([0, 1, 2, 4.4, 6.8, 7.8], (0, 0, 1)), DOWN, np.array([0.7, 0, 0]), 1),
}
LABELS = np.random.default_rng(0).choice(np.uint8([0, 2, 100]), SHAPE) * np.uint8(np.arange(6) != 1)[:, None, None]
VOXELS = np.random.default_rng(1).integers(-1000, 2000, SHAPE, np.int16)

every_grid = pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)


@pytest.fixture
def project(tmp_path):
    return Project.init(tmp_path / "project", STRUCTURES)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def label(project, name, labels=LABELS):
    project.save(project.view(name, Box.whole(SHAPE)), labels)


def from_dicom(project, grid=GRIDS["upright"], labels=LABELS, **header):
    """The name of a new case, labelled whole."""
    write_dicom(Volume(VOXELS, grid), folder := project.folder.parent / "ct", **{"PatientID": "77"} | header)
    label(project, name := project.import_files(folder).items[0].case, labels)
    return name


def at_true_positions(path, grid):
    """What SimpleITK finds in a file at the place of each of the scan's voxels."""
    image, points = sitk.ReadImage(path), grid.points(np.indices(SHAPE).reshape(3, -1).T)
    return np.reshape([image[image.TransformPhysicalPointToIndex(point)] for point in points.tolist()], SHAPE)


def manifest(out):
    return list(csv.DictReader((out / "manifest.csv").read_text("utf-8-sig").splitlines()))


@every_grid
def test_nifti_has_each_voxel_at_its_place_and_a_resampling_is_reported(project, out, grid):
    name = from_dicom(project, grid)
    (item,) = project.export(out, images=True).items
    assert np.array_equal(at_true_positions(out / f"labels/{name}.nii.gz", grid), LABELS)
    assert np.array_equal(at_true_positions(out / f"images/{name}.nii.gz", grid), VOXELS)
    assert ("half a voxel" in "".join(item.notes)) == (grid is GRIDS["tilted"])


@every_grid
def test_slicer_gets_each_voxel_with_names_and_colours(project, out, grid):
    name = from_dicom(project, grid)
    project.export(out, format="slicer")
    read = slicerio.read_segmentation(str(out / f"labels/{name}.seg.nrrd"))
    points = grid.points(np.indices(SHAPE).reshape(3, -1).T)
    indices = nibabel.affines.apply_affine(np.linalg.inv(read["ijkToLPS"]), points).round().astype(int)
    assert np.array_equal(read["voxels"][tuple(indices.T)], LABELS.ravel())
    assert [segment["labelValue"] for segment in read["segments"]] == [2, 100]
    assert read["segments"][0]["name"] == "bone"
    assert np.multiply(read["segments"][0]["color"], 255) == pytest.approx(colour(2), abs=0.01)


@every_grid
def test_a_seg_lies_on_the_slices_that_it_refers_to(project, out, tmp_path, grid):
    name = from_dicom(project, grid, PatientName="Müller^Jo", PatientBirthDate="")
    project.export(out, format="dicom-seg")
    seg, slices = highdicom.seg.segread(out / f"labels/{name}.dcm"), sorted((tmp_path / "ct").iterdir())
    sources = [pydicom.dcmread(file) for file in slices]
    uids = [source.SOPInstanceUID for source in sources]
    read = seg.get_pixels_by_source_instance(uids, combine_segments=True, assert_missing_frames_are_empty=True)
    assert np.array_equal(np.take([0, 2, 100], read), LABELS)
    assert [segment.SegmentLabel for segment in seg.SegmentSequence] == list(STRUCTURES.values())
    assert seg.ReferencedSeriesSequence[0].SeriesInstanceUID == sources[0].SeriesInstanceUID
    assert (seg.PatientName, seg.FrameOfReferenceUID) == ("Müller^Jo", sources[0].FrameOfReferenceUID)


@pytest.mark.parametrize(
    "name",
    [
        *(f"dicom/{name}" for name in ("head-1mm", "head-tilted", "study-folder")),
        *(f"formats/dicom-seg/{name}" for name in ("ct-3slice", "23x38x3/multiframe")),
        *("formats/rtstruct/ct", "formats/transfer-syntaxes/1.2.840.10008.1.2.2.dcm"),
    ],
)
def test_a_seg_is_written_for_scanners_own_headers(project, out, shared, name):
    case = project.import_files(shared / name, patient="one").items[0].case
    labels = np.zeros((scan := project.scan(case)).geometry.shape, np.uint8)
    labels[-1, 5:9, 3:20] = 2
    project.save(project.view(case, Box.whole(labels.shape)), labels)
    project.export(out, format="dicom-seg")
    seg = pydicom.dcmread(out / f"labels/{case}.dcm")
    position = seg.PerFrameFunctionalGroupsSequence[0].PlanePositionSequence[0].ImagePositionPatient
    assert np.array_equal(seg.pixel_array, labels[-1] > 0)
    assert list(position) == pytest.approx(scan.geometry.origins[-1], abs=1e-3)


@pytest.mark.parametrize(
    ("characters", "name"),
    [("ISO_IR 100", "Müller^Jo"), (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎"), (None, "Jo")],
)
def test_a_seg_keeps_names_in_any_character_set(project, out, characters, name):
    case = from_dicom(project, SpecificCharacterSet=characters, PatientName=name, StudyDescription=name)
    project.export(out, format="dicom-seg")
    seg = pydicom.dcmread(out / f"labels/{case}.dcm")
    assert (seg.PatientName, seg.StudyDescription) == (name, name)
    assert seg.SegmentSequence[1].SegmentLabel == STRUCTURES[100]


def test_a_seg_is_written_for_a_series_stripped_of_identifiers(project, out):
    stripped = ("PatientName", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID", "AccessionNumber")
    more = ("ReferringPhysicianName", "PositionReferenceIndicator", "SliceThickness", "SeriesNumber", "InstanceNumber")
    from_dicom(project, **dict.fromkeys(stripped + more))
    assert project.export(out, format="dicom-seg").items[0].state == "exported"


def test_a_seg_needs_its_series_where_it_was(project, out, tmp_path):
    from_dicom(project)
    shutil.rmtree(tmp_path / "ct")
    with pytest.raises(AntrumError, match="no longer where it was"):
        project.export(out, format="dicom-seg")


def test_segs_are_written_for_the_series_of_a_zip(project, out, tmp_path):
    for number in (1, 2):
        write_dicom(Volume(VOXELS + number, GRIDS["upright"]), tmp_path / f"ct/{number}", PatientID=str(number))
    names = [
        item.case for item in project.import_files(shutil.make_archive(tmp_path / "ct", "zip", tmp_path / "ct")).items
    ]
    for name in names:
        label(project, name)
    project.export(out, format="dicom-seg")
    assert [pydicom.dcmread(out / f"labels/{name}.dcm").PatientID for name in names] == ["1", "2"]


def test_a_case_that_cannot_be_written_fails_alone(project, out):
    name = from_dicom(project)
    label(project, making.case(project, "not-dicom", shape=SHAPE).name)
    with pytest.raises(AntrumError, match=r"1 of 2 failed.*not-dicom"):
        project.export(out, format="dicom-seg")
    assert [file.name for file in (out / "labels").iterdir()] == [f"{name}.dcm"]


def test_an_empty_mask_is_written_in_every_format(project, out):
    from_dicom(project, labels=np.zeros(SHAPE, np.uint8))
    assert {project.export(out / format, format=format).items[0].state for format in FORMATS} == {"exported"}


def winding_numbers(mesh, points):
    """One inside a closed mesh that faces outward, and zero outside: the solid angle that it spans."""
    a, b, c = np.moveaxis(mesh.triangles[None] - points[:, None, None], 2, 0)
    la, lb, lc = (np.linalg.norm(corner, axis=-1) for corner in (a, b, c))
    below = la * lb * lc + np.vecdot(a, b) * lc + np.vecdot(b, c) * la + np.vecdot(c, a) * lb
    return np.arctan2(np.vecdot(a, np.cross(b, c)), below).sum(1) / (2 * np.pi)


@pytest.mark.parametrize("mirror", [1, -1])
@every_grid
def test_a_mesh_is_closed_faces_outward_and_holds_just_its_voxels(project, out, grid, mirror):
    grid = Geometry(SHAPE, grid.steps * (mirror, 1, 1), grid.origins * (mirror, 1, 1))
    label(project, making.case(project, shape=SHAPE, geometry=grid).name)
    project.export(out, format="stl")
    for value, name in STRUCTURES.items():
        mesh = trimesh.load_mesh(out / f"labels/a/{name}.stl")
        inside = winding_numbers(mesh, grid.points(np.indices(SHAPE).reshape(3, -1).T))
        assert mesh.is_watertight
        assert inside.reshape(SHAPE) == pytest.approx((value == LABELS) * 1, abs=1e-3)


def test_pictures_hold_the_values_of_the_slices_that_are_labelled(project, out):
    making.case(project, shape=SHAPE)
    project.save(project.view("a", making.cut(4, shape=SHAPE)), LABELS[4:5])
    project.export(out, format="png")
    (file,) = (out / "labels/a").iterdir()
    with Image.open(file) as picture:
        assert (file.name, np.asarray(picture).tolist()) == ("a-index-0004.png", LABELS[4].tolist())


@every_grid
def test_nnunet_gets_values_without_gaps_and_ignores_what_is_not_labelled(project, out, grid):
    case = making.case(project, shape=SHAPE, geometry=grid)
    project.save(project.view("a", making.cut(3, axis=1, shape=SHAPE)), LABELS[:, 3:4])
    project.export(out, format="nnunet")
    expected = np.full(SHAPE, 3)
    expected[:, 3] = np.searchsorted([0, 2, 100], LABELS[:, 3])
    assert np.array_equal(at_true_positions(out / "labelsTr/a.nii.gz", grid), expected)
    assert np.array_equal(at_true_positions(out / "imagesTr/a_0000.nii.gz", grid), project.scan(case.name).voxels)
    assert json.loads((out / "dataset.json").read_text()) == {
        "channel_names": {"0": "CT"},
        "labels": {"background": 0, "bone": 1, STRUCTURES[100]: 2, "ignore": 3},
        "numTraining": 1,
        "file_ending": ".nii.gz",
    }


def test_nnunet_keeps_test_patients_out_of_training(project, out):
    for name, role in (("a", "train"), ("b", "test")):
        label(project, making.case(project, name, role=role, shape=SHAPE).name)
    project.export(out, format="nnunet")
    assert sorted(file.relative_to(out).as_posix() for file in out.glob("labels*/*")) == [
        "labelsTr/a.nii.gz",
        "labelsTs/b.nii.gz",
    ]


def test_a_data_set_is_not_added_to_once_its_values_would_mean_something_else(project, out):
    from_dicom(project)
    project.export(out, format="nnunet")
    project.add_structure("turbinate", 5)
    with pytest.raises(AntrumError, match="other labels"):
        project.export(out, format="nnunet", overwrite=True)


@pytest.mark.parametrize("format", [format for format in FORMATS if format != "dicom-seg"])
def test_exporting_twice_changes_nothing(project, out, format):
    def contents():
        project.export(out, format=format, images=True)
        return {file: file.read_bytes() for file in out.rglob("*") if file.is_file()}

    from_dicom(project)
    assert contents() == contents()


@pytest.mark.parametrize("format", ["nifti", "slicer", "dicom-seg", "png"])
@every_grid
def test_an_export_comes_into_another_project_as_it_was(project, out, tmp_path, format, grid):
    from_dicom(project, grid)
    project.export(out, format=format)
    other, (file,) = Project.init(tmp_path / "other", STRUCTURES), (out / "labels").iterdir()
    name = other.import_files(tmp_path / "ct", labels=file, coverage="dense").items[0].case
    assert np.array_equal(other.mask(name).labels, LABELS)


def test_an_edited_file_is_replaced_only_on_request(project, out):
    file = out / f"labels/{from_dicom(project)}.nii.gz"
    file.parent.mkdir(parents=True)
    file.write_text("an hour of work")
    with pytest.raises(AntrumError, match="--overwrite"):
        project.export(out, images=True)
    assert (file.read_text(), [entry.name for entry in out.iterdir()]) == ("an hour of work", ["labels"])
    project.export(out, overwrite=True)
    assert np.array_equal(at_true_positions(file, GRIDS["upright"]), LABELS)


@pytest.mark.parametrize(("pseudo", "rest", "value"), [(False, "unlabelled", 0), (True, "pseudo", 100)])
def test_a_models_mask_goes_out_only_on_request_and_the_manifest_says_where(project, out, pseudo, rest, value):
    case = making.case(project, shape=SHAPE)
    making.draw_slices(project, case, [1], 2)
    making.pseudo(project, case, 100, scope=tuple(STRUCTURES))
    project.export(out, pseudo=pseudo)
    assert [row["source"] for row in manifest(out)] == [rest, "manual", *[rest] * 4]
    assert at_true_positions(out / "labels/a.nii.gz", making.grid(SHAPE))[:3, 0, 0].tolist() == [value, 2, value]


def test_the_manifest_finds_each_slice_in_a_resampled_file(project, out):
    from_dicom(project, GRIDS["tilted"])
    project.export(out)
    assert [(row["slice"], row["file_slice"]) for row in manifest(out)] == list(zip("012345", "012478", strict=True))


def test_cases_with_no_mask_or_excluded_are_listed_and_left_out(project, out):
    for name in "abc":
        making.case(project, name, shape=SHAPE)
    for name in "ab":
        label(project, name)
    project.exclude("b")
    report = project.export(out)
    assert ([item.case for item in report.items], sorted(report.skipped)) == (["a"], ["b", "c"])


def test_names_that_look_like_formulas_stay_text(project, out):
    label(project, making.case(project, "=cmd|' calc'!A0", patient="@home", shape=SHAPE).name)
    project.export(out)
    assert (manifest(out)[0]["case"], manifest(out)[0]["patient"]) == ("'=cmd|' calc'!A0", "'@home")
    assert (out / "labels/=cmd|' calc'!A0.nii.gz").is_file()


@pytest.mark.parametrize("name", ["../x", "/x", "..", "a\\..\\x", "a\nb"])
def test_no_name_can_lead_out_of_the_folder(project, name):
    for make in (project.add_structure, lambda name: making.case(project, name)):
        with pytest.raises(AntrumError, match="cannot hold a slash"):
            make(name)


def test_a_file_in_place_of_the_folder_is_refused(project, out):
    from_dicom(project)
    out.touch()
    with pytest.raises(AntrumError, match="a file is in the way"):
        project.export(out)


def test_the_command_exports(project, out):
    name = from_dicom(project)
    command = [sys.executable, "-m", "antrum.cli", "-C", project.folder, "export", out, "--format", "seg.nrrd"]
    assert subprocess.run(command, capture_output=True).returncode == 0
    assert np.array_equal(at_true_positions(out / f"labels/{name}.seg.nrrd", GRIDS["upright"]), LABELS)
