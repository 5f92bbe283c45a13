"""The command's contract: help with an example, JSON, and one line for each fault."""

import json
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk

import making
from antrum import Project

COMMANDS = "init import export train round review segment evaluate status history whois exclude structures demo"
COMMANDS += " suggest audit simulate"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    voxels = np.random.default_rng(0).integers(-1000, 1000, (6, 8, 8), np.int16)
    for name, array in (("a.nii.gz", voxels), ("nine.nii.gz", np.full(voxels.shape, 9, np.uint8) * (voxels > 0))):
        sitk.WriteImage(sitk.GetImageFromArray(array), tmp_path / name)
    (tmp_path / "broken.nii.gz").write_text("not a scan")
    (tmp_path / "misspelt.yaml").write_text("minuts: 2\n")


@pytest.mark.parametrize("command", COMMANDS.split())
def test_help_has_an_example(antrum, command):
    status, output, _ = antrum(command, "--help")
    assert (status, f"Example: antrum {command}" in output) == (0, True)


def test_help_cuts_no_summary_short(antrum):
    assert "...\n" not in antrum("--help")[1].partition("Commands:")[2]


def test_help_and_status_load_no_heavy_library(project):
    script = (
        "import sys; from antrum.cli.main import app; app(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    )
    heavy = {"torch", "ray", "mlflow", "streamlit", "SimpleITK", "pandas", "scipy", "alembic"}
    for arguments, also in ((["--help"], {"numpy", "sqlalchemy"}), (["-C", project.folder, "status"], set())):
        loaded = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
        assert (heavy | also) & set(loaded.stdout.splitlines()[-1].split()) == set()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("import nowhere", "nowhere"),
        ("import broken.nii.gz", "broken.nii.gz"),
        ("import a.nii.gz --labels nine.nii.gz", "9"),
        ("import a.nii.gz --split tset", "Did you mean 'test'?"),
        ("train", "no training patient has a mask"),
        ("round --recipe misspelt.yaml", "Did you mean 'minutes'?"),
        ("round --minutes 0", "minutes"),
        ("round --minutes 1 --steps 5", "not both"),
        ("round --minuts 1", "--minutes"),
        ("train --workers 0", "at least one worker"),
        ("segment a.nii.gz out", "no champion yet"),
        ("evaluate", "no champion yet"),
        ("history unlabeled", "Did you mean 'unlabelled'?"),
        ("exclude unlabelled --revision 3", "no revision 3"),
        ("structures add BONE", "already a structure"),
        ("export out --format nifty", "Did you mean 'nifti'?"),
    ],
)
def test_a_fault_gets_one_line_and_changes_nothing(antrum, project, files, arguments, cause):
    making.case(project, "unlabelled")
    before = project.status()
    status, _, errors = antrum(*arguments.split())
    assert status in (1, 2)
    assert (errors.count("\n"), errors.startswith("antrum: "), cause in errors) == (1, True, True), errors
    assert project.status() == before


def test_a_misspelt_project_setting_is_named(antrum, project):
    with (project.folder / "antrum.yaml").open("a") as file:
        file.write("validation_shar: 0.2\n")
    status, _, errors = antrum("status")
    assert (status, "Did you mean 'validation_share'?" in errors) == (1, True)


def test_status_and_history_as_json(antrum, project):
    making.draw(project, making.case(project), 1)
    assert json.loads(antrum("status", "--json")[1])["slices"] == {
        "manual": 1,
        "corrected": 0,
        "pseudo": 0,
        "unlabelled": 11,
    }
    (revision,) = json.loads(antrum("history", "a", "--json")[1])["revisions"]
    assert (revision["source"], revision["author"], revision["slices"]) == ("manual", "ana", {"axial": "0"})


def test_structures_are_added_and_renamed_on_a_live_project(antrum, project):
    making.draw(project, making.case(project), 1)
    antrum("structures", "add", "9=polyp")
    antrum("structures", "rename", "bone", "skull")
    assert json.loads(antrum("structures", "--json")[1]) == {"1": "skull", "2": "septum", "9": "polyp"}
    assert (project.mask("a").labels.sum(), project.mask("a").covers(9).sum()) == (1, 1)


def test_a_revision_is_excluded_and_brought_back(antrum, project):
    revision = str(making.draw(project, making.case(project), 1).id)
    antrum("exclude", "a", "--revision", revision, "--reason", "wrong side")
    assert not project.mask("a").labels.any()
    antrum("exclude", "a", "--revision", revision, "--undo")
    assert project.mask("a").labels.any()
    assert "wrong side" in antrum("history", "a")[1]


def test_a_value_from_a_file_cannot_steer_the_terminal(antrum, project):
    making.case(project, site="\x1b[2Jnorth")
    assert "site: \\x1b[2Jnorth" in antrum("history", "a")[1]


def test_a_preset_names_the_structures(antrum, tmp_path):
    assert antrum("init", tmp_path / "nose", "--preset", "Sinonasal").status == 0
    assert Project(tmp_path / "nose").structures()[4] == "optic nerve"
    assert "Did you mean 'sinus-bone'" in antrum("init", tmp_path / "a", "--preset", "sinusbone").err
    assert "not both" in antrum("init", tmp_path / "a", "--preset", "sinonasal", "--structures", "1=bone").err
    assert not (tmp_path / "a").exists()
