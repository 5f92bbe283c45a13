import shutil
from pathlib import Path

import pytest
import zstandard

from antrum import Project
from importing.files import listed, refusal, series, write

HEADER = {
    "PatientName": "Quixote^Zebulon",
    "PatientID": "MRN884213",
    "PatientBirthDate": "19470315",
    "StudyDate": "20190722",
    "AccessionNumber": "ACC55102",
    "SeriesDescription": "Sinus of Quixote",
    "StudyInstanceUID": "1.2.826.0.1.991",
    "SeriesInstanceUID": "1.2.826.0.1.992",
    "FrameOfReferenceUID": "1.2.826.0.1.993",
}
FOLDER = "in/Quixote_Zebulon_19470315_MRN884213"


def contents(folder):
    for file in filter(Path.is_file, folder.rglob("*")):
        yield file.relative_to(folder).as_posix().encode()
        yield zstandard.decompress(file.read_bytes()) if "objects" in file.parts else file.read_bytes()


@pytest.mark.parametrize("way", ["folder", "zip", "table"])
def test_nothing_that_identifies_reaches_the_project(project, tmp_path, way):
    series(FOLDER, **HEADER), write(f"{FOLDER}/Quixote_seg.nii.gz", origin=(0, 0, 0))
    path = shutil.make_archive(FOLDER, "zip", FOLDER) if way == "zip" else "in"
    table = project.import_files(path, dry_run=True, ignore_label_geometry=True).table if way == "table" else None
    assert project.import_files(path, patients=table, ignore_label_geometry=True).items[0].state.endswith("labels")
    everything = b"\0".join(contents(project.folder)).lower()
    secrets = [*HEADER.values(), "Quixote", "Zebulon", "1947-03-15", str(tmp_path / "in")]
    assert [secret for secret in secrets if secret.lower().encode() in everything] == []


def test_whois_gives_the_source_back(project, antrum):
    name = project.import_files(series(FOLDER, **HEADER)).items[0].case
    assert all(text in antrum("whois", name).out for text in (FOLDER, "MRN884213", "1.2.826.0.1.992"))


def test_a_moved_series_keeps_its_pseudonym_and_whois_follows(project):
    name = project.import_files(series(FOLDER, **HEADER)).items[0].case
    assert project.import_files(shutil.move(FOLDER, "moved")).items[0].state == "unchanged"
    assert project.whois(name).source.endswith("moved")


def test_each_project_has_pseudonyms_of_its_own(project):
    other = Project.init("other", {1: "bone"})
    assert project.import_files(series(FOLDER, **HEADER)).items[0].case != other.import_files(FOLDER).items[0].case


def test_the_table_may_name_a_series(project):
    series("in/P001/dicom", **HEADER), Path("in/cases.csv").write_text("case,patient\nP001,ana\n")
    project.import_files("in")
    assert listed(project)["P001"].patient == "ana"


def test_an_import_under_another_key_is_refused(project, monkeypatch, tmp_path):
    project.import_files(series(FOLDER, **HEADER))
    monkeypatch.setenv("ANTRUM_USER_DATA", str(tmp_path / "colleague"))
    assert "another key" in refusal(project, series("next", PatientID="MRN884213"))


def test_the_key_and_the_map_are_the_users_alone(project, monkeypatch, tmp_path):
    monkeypatch.setenv("ANTRUM_USER_DATA", str(tmp_path / "own"))
    project.import_files(series(FOLDER, **HEADER))
    modes = {file.name: file.stat().st_mode & 0o777 for file in tmp_path.glob("own/projects/*/*")}
    assert (modes["key"], modes["sources.jsonl"]) == (0o600, 0o600)


def test_an_exported_copy_does_not_displace_the_source(project):
    name = project.import_files(series(FOLDER, **HEADER)).items[0].case
    project.export("out", images=True)
    assert project.import_files("out").items[0].state == "unchanged"
    assert project.whois(name).patient_id == "MRN884213"
