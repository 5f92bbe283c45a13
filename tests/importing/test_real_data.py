from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from antrum import Project
from antrum.imaging import sparse
from importing.files import covered, listed, only, refusal, rows

SINUS = {1: "right sinus", 2: "left sinus", 3: "right cavity", 4: "left cavity", 5: "nasopharynx"}


def voxels(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def test_the_sinus_labels_import_as_dense(shared):
    project = Project.init("sinus", SINUS)
    project.import_files(shared / "sinus")
    assert np.array_equal(project.mask("P001").labels, voxels(shared / "sinus/labels/P001.nii.gz"))
    assert covered(project.mask("P001"), 5) == list(range(52))


def test_the_sparse_sinus_labels_are_asked_about_and_cover_nine_slices(shared):
    project, labels = Project.init("sinus", SINUS), shared / "sinus/sparse-labels"
    assert "9 of 52 axial slices" in refusal(project, shared / "sinus", labels=labels)
    project.import_files(shared / "sinus", labels=labels, coverage="sparse")
    assert [covered(project.mask("P001"), value) for value in SINUS] == [list(range(2, 43, 5))] * 5


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("kept", [slice(0, None, 2), slice(3, None, 9), slice(20, 21), slice(18, 23)], ids=str)
def test_some_slices_of_the_sinus_are_found_sparse_on_their_axis(shared, axis, kept):
    labels = voxels(shared / "sinus/labels/P001.nii.gz")
    drawn = np.flatnonzero(sparse.profiles(labels)[axis])[kept]
    slices, looks_sparse = sparse.guess(only(labels, drawn, axis), (1.5, 0.59, 0.59))
    assert looks_sparse
    assert {axis: indices.tolist() for axis, indices in slices.items()} == {axis: drawn.tolist()}


def test_no_mandible_is_taken_for_sparse(shared):
    masks = {file.name: sitk.ReadImage(file) for file in shared.glob("mandible/*/labels/*")}
    guesses = {n: sparse.guess(sitk.GetArrayViewFromImage(m), m.GetSpacing()[::-1]) for n, m in masks.items()}
    assert (len(guesses), [name for name, guess in guesses.items() if guess.sparse]) == (130, [])


def test_mandibles_import_with_some_labels_and_a_test_split(shared):
    project, train = Project.init("mandible", {1: "mandible"}), shared / "mandible/train"
    first = [row["case"] for row in rows(train / "cases.csv")[:8]]
    Path("some").mkdir()
    for name in first:
        Path(f"some/{name}.nii.gz").symlink_to(train / f"labels/{name}.nii.gz")
    report = project.import_files(train, labels="some")
    project.import_files(shared / "mandible/test", split="test")
    assert {item.case for item in report.items if item.state == "imported with labels"} == set(first)
    assert [case.role for case in listed(project).values()] == [None] * 100 + ["test"] * 30
    assert np.array_equal(project.mask(first[0]).labels, voxels(f"some/{first[0]}.nii.gz"))


def test_hippocampi_import_with_their_patients_and_exact_values(shared):
    project, folder = Project.init("mr", {1: "anterior", 2: "posterior"}, "mr"), shared / "hippocampus/test"
    assert [item.notes for item in project.import_files(folder).items] == [[]] * 49
    assert {n: c.patient for n, c in listed(project).items()} == {
        r["case"]: r["patient"] for r in rows(folder / "cases.csv")
    }
    for part, read in (
        ("images", project.scan("hippocampus_097").voxels),
        ("labels", project.mask("hippocampus_097").labels),
    ):
        assert np.array_equal(read, voxels(folder / part / "hippocampus_097.nii.gz"))
