from contextlib import contextmanager
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import making
from antrum import Project
from antrum.imaging.geometry import Geometry
from antrum.ledger import revisions
from antrum.ledger.masks import Origin
from importing.files import (
    BONE,
    GRID,
    LABELS,
    SHAPE,
    covered,
    history,
    labelled,
    listed,
    only,
    refusal,
    scan,
    segments,
    series,
    state,
    write,
)


def predict(project, labels=LABELS, name="a"):
    stored, version, case = project.store.put_array(labels), making.model(project), listed(project)[name]
    with project.ledger.write() as db:
        return revisions.add_pseudo(db, case, stored, structures=(1, 2), model=version)


@contextmanager
def editing(folder="out"):
    (file,) = Path(folder, "labels").iterdir()
    opened = sitk.ReadImage(file)
    voxels = sitk.GetArrayFromImage(opened)
    yield voxels
    saved = sitk.GetImageFromArray(voxels)
    saved.CopyInformation(opened)
    for key in filter(lambda key: key.startswith("Segment"), opened.GetMetaDataKeys()):
        saved.SetMetaData(key, opened.GetMetaData(key))
    sitk.WriteImage(saved, file)


def correct(project, index, column, value):
    view = project.view("a", making.cut(index, shape=SHAPE))
    view.labels[0, 0, column] = value
    project.save(view, view.labels)


@pytest.fixture(params=["slicer", "nifti"])
def exported(project, request):
    """A project whose model's mask of `a` went out to the folder `out`."""
    project.import_files(scan())
    predict(project)
    project.export("out", format=request.param, pseudo=True, images=True)
    return project


@pytest.fixture
def edited(exported):
    with editing() as voxels:
        voxels[[5, 9], 0, 0] = 1
    return exported


@pytest.mark.parametrize("arguments", [["--labels", "out"], ["out"], ["--labels", "out/labels", "--dense"]], ids=str)
def test_the_changed_slices_alone_become_corrected(edited, antrum, arguments):
    assert "changes 2 of 16 axial slices (5, 9)" in antrum("import", *arguments).out
    assert covered(edited.mask("a")) == [5, 9]
    assert [(r.source, r.changed, r.model) for r in history(edited)[1:]] == [("corrected", 2, 1)]


@pytest.mark.parametrize("coverage", [None, "sparse", "dense"])
def test_an_untouched_export_changes_nothing(exported, coverage):
    before = state(exported)
    assert exported.import_files(labels="out", coverage=coverage).items[0].state == "unchanged"
    assert state(exported) == before


def test_importing_an_edit_twice_changes_nothing(edited):
    edited.import_files(labels="out")
    before = state(edited)
    edited.import_files(labels="out"), edited.import_files(labels="out", confirm="5,9")
    assert state(edited) == before


def test_the_changes_are_listed_before_the_user_confirms(edited):
    edited.import_files(labels="out", ask=lambda case, question: "9" if "(5, 9)" in question.text else "none")
    assert covered(edited.mask("a")) == [9]


def test_slices_confirmed_as_they_are_stand_apart_from_edited_ones(edited):
    edited.import_files(labels="out", confirm="4-6")
    assert covered(edited.mask("a")) == [4, 5, 6]
    assert [(r.source, r.changed) for r in history(edited)[1:]] == [("corrected", 1), ("corrected", 0)]


def test_all_slices_can_be_confirmed_afterwards(edited):
    edited.import_files(labels="out"), edited.import_files(labels="out", confirm="all")
    assert (edited.mask("a").origin == Origin.CORRECTED).all()


def test_a_slice_past_the_scan_cannot_be_confirmed(edited):
    assert "from 0 to 15" in refusal(edited, labels="out", confirm="16")


def test_a_second_edit_of_the_same_file_builds_on_the_first(edited):
    edited.import_files(labels="out")
    with editing() as voxels:
        voxels[5, 0, :2] = 2
    edited.import_files(labels="out")
    mask = edited.mask("a")
    assert (mask.labels[[5, 9], 0, :2].tolist(), Origin.DISPUTED in mask.origin) == ([[2, 2], [1, 0]], False)


@pytest.mark.parametrize("confirm", [None, "all"])
def test_a_correction_saved_after_the_export_is_kept(edited, confirm):
    correct(edited, 5, 1, 2), correct(edited, 6, 1, 2)
    edited.export("again", pseudo=True)
    edited.import_files(labels="out", confirm=confirm)
    assert edited.mask("a").labels[5:7, 0, :2].tolist() == [[1, 2], [0, 2]]


def test_differing_edits_to_one_voxel_are_both_kept_and_queued(edited):
    correct(edited, 5, 0, 2)
    edited.import_files(labels="out")
    mask = edited.mask("a")
    assert (mask.origin[5, 0, 0], mask.labels[5, 0, 0], mask.rival[5, 0, 0]) == (Origin.DISPUTED, 2, 1)
    assert [item.box.start[0] for item in edited.queue()] == [5]


def test_a_newer_model_does_not_make_the_older_mask_a_persons(edited):
    predict(edited, np.roll(LABELS, 1, 0))
    edited.import_files(labels="out")
    assert covered(edited.mask("a")) == [5, 9]


def test_nor_does_excluding_the_mask_that_went_out(edited):
    edited.exclude("a", 1)
    edited.import_files(labels="out")
    assert covered(edited.mask("a")) == [5, 9]


def test_a_large_coronal_edit_confirms_that_slice_alone(project):
    project.import_files(scan())
    predict(project, only(only(LABELS, [6, 7, 8]), [2, 3, 4], 1))
    project.export("out", pseudo=True)
    with editing() as voxels:
        voxels[:, 15] = 1
    project.import_files(labels="out")
    assert (covered(project.mask("a")), covered(project.mask("a"), axis=1)) == ([], [15])


def test_slices_cleared_of_the_models_mask_are_asked_about(exported):
    with editing() as voxels:
        voxels[:] = only(voxels, [5, 9])
        voxels[5, 0, 0] = 1
    assert "it clears 9 of 16" in refusal(exported, labels="out")
    exported.import_files(labels="out", coverage="sparse")
    assert covered(exported.mask("a")) == [5]


def test_a_structure_added_after_the_export_stays_unlabelled(edited):
    nerve = edited.add_structure("nerve")
    edited.import_files(labels="out")
    assert covered(edited.mask("a"), nerve) == []


@pytest.mark.parametrize("format", ["slicer", "nifti"])
def test_a_persons_mask_is_corrected_where_it_changed(project, format):
    labelled(project), project.export("out", format=format)
    with editing() as voxels:
        voxels[7][BONE[7]] = 0
    project.import_files(labels="out")
    assert np.array_equal(project.mask("a").labels, voxels)
    assert [(r.source, r.parts[0].box.shape[0]) for r in history(project)] == [("manual", 16), ("corrected", 1)]


def test_a_touch_to_a_coronal_drawing_labels_no_axial_slice(project):
    labelled(project, only(LABELS, [4, 7], 1), coverage="sparse"), project.export("out")
    with editing() as voxels:
        voxels[7, 4, 0] = 1
    project.import_files(labels="out")
    assert (covered(project.mask("a")), project.mask("a").labels[7, 4, 0]) == ([], 1)


def test_slices_added_to_a_sparse_export_leave_the_rest_unlabelled(project):
    labelled(project, only(LABELS, [4, 7]), coverage="sparse"), project.export("out")
    with editing() as voxels:
        voxels[10] = LABELS[10]
    project.import_files(labels="out")
    assert covered(project.mask("a")) == [4, 7, 10]


def test_an_authors_newer_file_replaces_their_stroke_and_another_authors_joins_it(edited):
    edited.import_files(labels="out")
    with editing() as voxels:
        voxels[[5, 9], 0, 0], voxels[5, 0, 1] = 0, 1
    assert "earlier edits stay on 1 of 16 axial slices (9)" in "".join(edited.import_files(labels="out").items[0].notes)
    assert edited.mask("a").labels[[5, 9], 0, :3].tolist() == [[0, 1, 0], [1, 0, 0]]
    with editing() as voxels:
        voxels[5, 0, 1:3] = 0, 1
    edited.import_files(labels="out", author="ben")
    assert edited.mask("a").labels[5, 0, :3].tolist() == [0, 1, 1]


def test_an_earlier_edit_is_undone_by_confirming_its_slice(edited):
    edited.import_files(labels="out")
    with editing() as voxels:
        voxels[[5, 9], 0, 0] = 0
    edited.import_files(labels="out", confirm=[9])
    assert edited.mask("a").labels[[5, 9], 0, 0].tolist() == [1, 0]


def test_a_deleted_segment_is_left_as_it_was_and_named(exported):
    (item,) = exported.import_files(labels=segments("a.seg.nrrd", bone=BONE)).items
    assert "no segment for septum, which is left as it was" in item.notes[0]


def test_an_export_with_pseudo_slices_is_not_peoples_in_another_project(exported, tmp_path):
    assert "a model made it" in refusal(Project.init(tmp_path / "other", ["bone", "septum"]), "out")


def tilted_case(project):
    """Its regular grid shows slice 8 as slices 8 and 9."""
    origins = GRID.origins + np.outer(np.arange(16), (0, 0.2, 0)) + np.outer(np.arange(16) > 8, (0, 0.3, 1.2))
    tilted = Geometry.stack(SHAPE[1:], origins, *GRID.steps[1:], 1)
    return project.import_files(series("in", tilted, PatientID="7")).items[0].case


@pytest.mark.parametrize("repeat", [8, 9])
def test_an_edit_on_any_repeat_of_a_slice_goes_to_that_slice_and_stays(project, repeat):
    name = tilted_case(project)
    predict(project, name=name), project.export("out", pseudo=True)
    for number in (repeat, 0):
        with editing() as voxels:
            voxels[number, 5, 0] = 2
        project.import_files(labels="out")
    assert covered(project.mask(name)) == [0, 8]
    assert (project.mask(name).labels != LABELS)[[0, 8]].sum((1, 2)).tolist() == [1, 1]


def test_a_first_drawing_on_a_repeat_goes_to_its_slice(project):
    name = tilted_case(project)
    project.export("out", images=True)
    shown = sitk.ReadImage(f"out/images/{name}.nii.gz", sitk.sitkUInt8) * 0
    shown[5, 5, 9], shown[6, 5, 9] = 1, 2
    project.import_files(labels=write(f"{name}.nii.gz", shown), coverage="sparse", plane="axial")
    assert covered(project.mask(name)) == [8]


def test_an_edit_comes_back_to_a_tilted_and_uneven_series(project):
    name = tilted_case(project)
    predict(project, name=name), project.export("out", format="slicer", pseudo=True)
    assert project.import_files(labels="out").items[0].state == "unchanged"
    with editing() as voxels:
        voxels[0, 5, 5] = 1
    project.import_files(labels="out")
    assert covered(project.mask(name)) == [0]


def test_a_models_mask_that_was_never_exported_is_still_not_taken_for_a_persons(project):
    project.import_files(scan())
    predict(project)
    touched = LABELS.copy()
    touched[5, 0, 0] = 1
    assert covered(labelled(project, touched)) == [5]


def test_a_drawing_that_only_resembles_a_models_mask_is_a_persons(project):
    project.import_files(scan())
    predict(project, np.roll(LABELS, 1, 1))
    assert (labelled(project).origin == Origin.MANUAL).all()


@pytest.mark.parametrize(("format", "axis"), [("png", 0), *product(["nifti", "slicer", "nnunet", "dicom-seg"], [0, 1])])
def test_a_partly_labelled_export_of_any_format_comes_back_unchanged(project, format, axis):
    mask = write("a.nii.gz", only(LABELS, [7, 10], axis))
    project.import_files(series("in", PatientID="7"), labels=mask, coverage="sparse")
    project.export("out", format=format)
    before = state(project)
    assert [item.state for item in project.import_files(labels="out").items] == ["unchanged"]
    assert state(project) == before
