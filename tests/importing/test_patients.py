from pathlib import Path

import numpy as np
import pytest

from antrum.reports import SomeFailed
from antrum.tables import read_table, write_table
from importing.files import LABELS, listed, refusal, rows, save_rows, scan, series, state, write


def table(text, path="scans/cases.csv"):
    scan(), scan("scans/b.nii.gz")
    Path(path).write_bytes(text.encode())
    return "scans"


def patients(project):
    return {name: (case.patient, case.role) for name, case in listed(project).items()}


@pytest.mark.parametrize(
    "text",
    [
        "case,patient,split\na,ana,test\nb,ben,\n",
        "\ufeffCase;Patient;Split\r\na;ana;Test\r\n;;\r\n\r\nb;ben;\r\n",
        "Sinus study\n\nCase ID\tPatient ID\tsplit\n A \tana\ttest\nb.nii.gz\tben\n",
        "patient,case,split,,\rana,a,testing,,\rben,b,,,\r",
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(project, text):
    project.import_files(table(text))
    assert patients(project) == {"a": ("ana", "test"), "b": ("ben", None)}


def test_other_columns_are_kept_with_the_case(project):
    project.import_files(table("case,Site,#remark\na,Oslo,x\nb,,y\n"))
    assert [case.attributes for case in listed(project).values()] == [{"site": "Oslo"}, {}]


def test_a_table_can_come_later(project):
    project.import_files(table("case,patient\na,ana\nb,Ana\n", "later.csv"))
    project.import_files(patients="later.csv")
    assert patients(project) == {"a": ("ana", None), "b": ("ana", None)}


def test_the_table_beside_an_images_folder_is_read(project):
    project.import_files(table("case,patient\na,ana\nb,ana\n", "cases.csv"))
    assert patients(project) == {"a": ("ana", None), "b": ("ana", None)}


def test_several_tables_are_not_mixed(project):
    for part in ("train", "test"):
        scan(f"set/{part}/{part}.nii.gz"), Path(f"set/{part}/cases.csv").write_text(f"case\n{part}\n")
    assert "one by one" in refusal(project, "set")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("case,patient\na,ana\nA,ben\n", "line 3: A is also on line 2"),
        ("case,split\na,exam\n", "line 2: unknown split 'exam'"),
        ("name,who\na,ana\n", "a column named 'case'"),
        ("case,patient\n", "no rows"),
        ("case,patient\na,ana,x\n", "more cells than the header"),
        ("case,patient\na,ana\nbb,ana\n", "line 3 matches no scan"),
        ("case,patient,split\na,ana,train\nb,Ana,test\n", "both the test and the train split"),
    ],
)
def test_a_faulty_table_is_refused_with_its_cause(project, antrum, text, cause):
    assert cause in antrum("import", table(text)).err
    assert "b" not in listed(project)


def test_a_patient_cannot_join_a_second_split(project):
    project.import_files(scan(), patient="ana", split="train")
    assert "both the test and the train" in refusal(project, scan("b.nii.gz"), patient="ana", split="test")


def test_a_later_scan_joins_its_patients_split(project):
    project.import_files(series("one", PatientID="7"), split="test")
    assert "joins the test split" in project.import_files(series("two", PatientID="7")).items[0].notes[0]
    assert len(set(patients(project).values())) == 1


def test_a_blank_identifier_is_asked_about(project):
    assert "identifier is blank" in refusal(project, series("in"))
    project.import_files("in", ask=lambda place, question: "ana")
    assert list(patients(project).values()) == [("ana", None)]


@pytest.mark.parametrize(("identifier", "names"), [("7", ("Ana", "Ben")), ("ANONYMOUS", ("", "")), ("0000", ("", ""))])
def test_a_shared_identifier_is_asked_about(project, identifier, names):
    (
        series("in/1", PatientID=identifier, PatientName=names[0]),
        series("in/2", PatientID=identifier, PatientName=names[1]),
    )
    assert "identifier is shared" in refusal(project, "in")


def test_one_name_is_not_given_to_several_identified_patients(project):
    series("in/1", PatientID="7"), series("in/2", PatientID="8"), series("in/3")
    assert "2 patient identifiers" in refusal(project, "in", patient="ana")


def test_a_dry_run_changes_nothing_and_its_table_imports_the_same(project, antrum):
    scan("in/a.nii.gz"), write("in/a_seg.nii.gz"), series("in/b", PatientID="7")
    before = state(project)
    assert antrum("import", "in", "--dry-run", "--table", "plan.csv").status == 0
    assert state(project) == before
    assert antrum("import", "in", "--patients", "plan.csv").status == 0
    assert {(row["case"], row["patient"]) for row in rows("plan.csv")} == {
        (case.name, case.patient) for case in listed(project).values()
    }
    assert np.array_equal(project.mask("a").labels, LABELS)


def test_the_table_settles_an_ambiguous_mask(project):
    scan("in/a.nii.gz"), scan("in/b.nii.gz"), write("drawn/monday.nii.gz")
    with pytest.raises(SomeFailed):
        project.import_files("in", labels="drawn", dry_run=True, table="plan.csv")
    a, b, spare = rows("plan.csv")
    save_rows("plan.csv", [a, b | {"labels": spare["labels"]}, spare], ";")
    project.import_files("in", labels="drawn", patients="plan.csv")
    assert np.array_equal(project.mask("b").labels, LABELS)


def test_the_table_chooses_another_series_of_the_study(project):
    for number, kernel in enumerate(("soft", "bone")):
        series(f"in/{kernel}", PatientID="7", StudyInstanceUID="1.2.3", SeriesNumber=number, ConvolutionKernel=kernel)
    plan = rows(project.import_files("in", dry_run=True).table)
    assert {row["#kernel"]: row["use"] for row in plan} == {"soft": "yes", "bone": "no"}
    project.import_files("in", patients=save_rows("plan.csv", [plan[0] | {"use": "no"}, plan[1] | {"use": "Yes"}]))
    assert [case.attributes["kernel"] for case in listed(project).values()] == ["bone"]


def test_a_scan_that_the_table_asks_for_must_be_there(project, antrum):
    project.import_files(table("case\na\nb\n"), dry_run=True, table="plan.csv")
    Path("scans/b.nii.gz").unlink()
    assert "line 3 asks for it" in antrum("import", "scans", "--patients", "plan.csv").err
    assert "same PATH" in refusal(project, patients="plan.csv")


@pytest.mark.parametrize(
    "text", ["007", "1-2", "1e5", "3.10", "MAR1", "TRUE", "=1+1", "@a", "12345678901234567", "'007"]
)
def test_text_stays_text_in_a_dry_runs_table(project, text):
    project.import_files(scan(), patient=text, dry_run=True, table="plan.csv")
    assert rows("plan.csv")[0]["patient"] == f"'{text}"
    project.import_files(scan(), patients="plan.csv")
    assert listed(project)["a"].patient == text


def test_other_tables_guard_formulas_alone():
    write_table(Path("t.csv"), ["a", "b", "c"], [["007", "=x", "'007"]])
    assert rows("t.csv") == [{"a": "007", "b": "'=x", "c": "''007"}]
    assert read_table(Path("t.csv"), ["a"], {}) == {2: {"a": "007", "b": "=x", "c": "'007"}}


def test_zeros_that_a_spreadsheet_dropped_still_match(project):
    scan("scans/007.nii.gz"), Path("scans/cases.csv").write_text("case,patient\n7,ana\n")
    project.import_files("scans")
    assert patients(project) == {"007": ("ana", None)}


@pytest.mark.parametrize(("path", "cause"), [("project/plan.csv", "outside the project"), ("scans/a.nii.gz", "exists")])
def test_a_dry_run_writes_neither_into_the_project_nor_over_a_file(project, path, cause):
    assert cause in refusal(project, scan(), dry_run=True, table=path)


def test_one_person_under_two_names_is_pointed_out(project):
    project.import_files(series("one", PatientID="7"), patient="ana", split="train")
    report = project.import_files(series("two", PatientID="7"), patient="ben", split="test")
    assert "same person as patient ana" in report.items[0].notes[0]


def test_a_mask_that_the_table_turns_down_stays_out(project):
    project.import_files(scan())
    (row,) = rows(project.import_files(labels=write("a.nii.gz"), dry_run=True).table)
    assert project.import_files(labels="a.nii.gz", patients=save_rows("plan.csv", [row | {"use": "no"}])).items == []


@pytest.mark.parametrize("typed", ["ANA  b", "ana\xa0b", "ana b.", "\uff41na b"], ids=ascii)
def test_one_patient_typed_in_two_ways_is_one(project, typed):
    project.import_files(table(f"case,patient,site\na,ana b,St Olav\nb,{typed},St\xa0Olav\n"))
    assert {(case.patient, case.attributes["site"]) for case in listed(project).values()} == {("ana b", "St Olav")}


def test_paths_match_however_their_accents_are_encoded(project):
    scan("in/Mu\u0308ller.nii.gz"), write("drawn/Mu\u0308ller.nii.gz")
    save_rows("plan.csv", [{"use": "yes", "source": "M\xfcller.nii.gz", "labels": "M\xfcller.nii.gz"}])
    assert project.import_files("in", labels="drawn", patients="plan.csv").items[0].state == "imported with labels"


def test_a_table_that_names_no_patients_is_pointed_out(project):
    assert "names no patients" in project.import_files(table("case,person\na,ana\nb,ana\n")).notes[-1]
