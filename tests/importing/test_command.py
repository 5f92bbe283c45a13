import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import making
from antrum.cli import files
from antrum.importing import run
from importing.files import LABELS, covered, history, labelled, listed, only, refusal, scan, series, state, write


@pytest.mark.parametrize("again", [[], ["--dense"], ["--split", "train"]], ids=str)
def test_importing_twice_changes_nothing(project, antrum, again):
    scan("in/a.nii.gz"), write("in/a_seg.nii.gz"), series("in/b", PatientID="7"), write("in/b/seg.nrrd")
    assert "2 imported with labels" in antrum("import", "in", "--split", "train").out
    project.export("out")
    before = state(project)
    assert "2 unchanged" in antrum("import", "in", *again).out
    assert state(project) == before


def test_the_same_scan_in_another_format_and_axis_order_is_unchanged(project):
    labelled(project)
    turned = write("other/a.nrrd", sitk.DICOMOrient(sitk.ReadImage(scan()), "ASR"))
    item = project.import_files(turned, labels="a.nii.gz").items[0]
    assert (item.state, item.notes) == ("unchanged", [])


def test_a_new_header_on_the_same_voxels_is_reported(project):
    project.import_files(scan())
    assert "scans never change" in project.import_files(scan(spacing=(1, 1, 1))).items[0].notes[0]


def test_the_same_scan_under_two_names_is_detected(project):
    project.import_files(scan())
    twin = write("b.nrrd", sitk.DICOMOrient(sitk.ReadImage(scan()), "ASR"))
    assert "the same scan as case 'a'" in refusal(project, twin)


def test_twins_in_one_folder_are_detected(project, antrum):
    shutil.copy(scan(), "scans/b.nii.gz")
    assert "as case 'a'" in antrum("import", "scans").err
    assert list(listed(project)) == ["a"]


def test_a_dry_run_detects_labelled_twins(antrum):
    shutil.copy(scan(), "scans/b.nii.gz"), write("scans/a_seg.nii.gz"), write("scans/b_seg.nii.gz")
    assert "case 'a'" in antrum("import", "scans", "--dry-run").err


@pytest.mark.parametrize("name", ["a", "A"])
def test_another_scan_under_the_same_name_is_refused(project, name):
    project.import_files(scan())
    assert "scans never change" in refusal(project, scan(f"other/{name}.nii.gz"))


def test_one_bad_case_does_not_stop_the_others(project, antrum):
    for name in "abc":
        scan(f"scans/{name}.nii.gz"), write(f"masks/{name}.nii.gz", LABELS * np.uint8(1 + 4 * (name == "b")))
    status, out, err = antrum("import", "scans", "--labels", "masks")
    assert (status, list(listed(project))) == (1, ["a", "c"])
    assert "2 imported with labels, 1 failed" in out
    assert err.startswith("antrum: b: ")


def cut_short(path):
    Path(path).write_bytes(Path(path).read_bytes()[:600])
    return path


def text_file(path):
    Path(path).write_text("hello")
    return path


FAULTS = {
    "there is no file or folder nowhere": lambda: ["nowhere"],
    "there is no file or folder masks": lambda: [scan(), "--labels", "masks"],
    "there is no file cases.csv": lambda: [scan(), "--patients", "cases.csv"],
    "cut short": lambda: [cut_short(scan())],
    "a.nrrd: ": lambda: [scan(), "--labels", cut_short(write("a.nrrd"))],
    "not a NIfTI file": lambda: [text_file("a.nii")],
    "there is no scan in": lambda: [text_file("notes.txt")],
    "there is no mask in": lambda: [scan(), "--labels", text_file("notes.txt")],
    "the value 5": lambda: [scan(), "--labels", write("a.nii.gz", LABELS * np.uint8(5))],
    "Did you mean 'test'": lambda: [scan(), "--split", "tset"],
    "not both": lambda: [scan(), "--sparse", "--dense"],
    "never exported": lambda: [scan(), "--labels", write("a.nii.gz"), "--confirm", "3"],
    "is a table": lambda: [text_file("plan.csv")],
    "author's name": lambda: [scan(), "--labels", write("a.nii.gz"), "--author", " "],
    "cannot hold a slash": lambda: [scan(), "--patient", "a/b"],
    "give a path": list,
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_gets_one_line_and_changes_nothing(project, antrum, cause):
    before = state(project)
    status, _, err = antrum("import", *FAULTS[cause]())
    assert (status, len(err.splitlines())) == (1, 1)
    assert cause in err
    assert state(project) == before


def test_json_reports_each_case(antrum):
    assert json.loads(antrum("import", scan(), "--json").out)["items"][0]["state"] == "imported"


def test_labels_can_come_later(project):
    scan(), scan("scans/b.nii.gz"), write("masks/b.nii.gz")
    project.import_files("scans")
    assert [(item.case, item.state) for item in project.import_files(labels="masks").items] == [("b", "labelled")]


def test_a_newer_file_adds_only_its_new_slices(project):
    labelled(project, only(LABELS, [4, 7]), coverage="sparse")
    assert covered(labelled(project, only(LABELS, [4, 7, 10]), coverage="sparse")) == [4, 7, 10]
    assert [part.box.start[0] for part in history(project)[1].parts] == [10]


def test_a_newer_file_keeps_a_correction_that_it_never_held(project):
    labelled(project)
    view = project.view("a", making.cut(7, shape=LABELS.shape))
    view.labels[0, 0, 0] = 2
    project.save(view, view.labels)
    newer = LABELS.copy()
    newer[7, 0, 1] = 1
    assert labelled(project, newer).labels[7, 0, :2].tolist() == [2, 1]


def test_an_older_file_says_how_to_go_back_to_it(project):
    labelled(project), labelled(project, np.roll(LABELS, 1, 0))
    assert "exclude revision 2" in project.import_files(labels=write("a.nii.gz")).items[0].notes[0]


def test_other_processes_give_the_same_result(project, monkeypatch):
    monkeypatch.setattr(run, "FEWEST_VOXELS_TO_SHARE", 0)
    scan(), scan("scans/b.nii.gz"), write("scans/a_seg.nii.gz"), write("scans/b_seg.nii.gz", only(LABELS, [4, 7]))
    project.import_files("scans", ask=lambda case, question: "sparse")
    assert np.array_equal(project.mask("a").labels, LABELS)
    assert covered(project.mask("b")) == [4, 7]


def test_an_answer_can_stand_for_all_cases(monkeypatch):
    typed, standing = iter(["yes", "Sparse all"]), {}
    monkeypatch.setattr(files.typer, "prompt", lambda *_, **__: next(typed))
    assert (files._answer("coverage", standing), standing) == ("sparse", {"coverage": "sparse"})
