"""Jobs through the Jobs API of a one-machine cluster, which these tests share."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import browser
from antrum import AntrumError, Project
from antrum.cluster import SETTINGS_VARIABLE, UNREACHED, RayCluster, end_session, private_environment, private_home
from antrum.ledger.masks import compose
from antrum.phantoms import STRUCTURES
from running import antrum

HEAD = """
import sys, ray
head = ray.init("local", include_dashboard=True, dashboard_port=int(sys.argv[1]), object_store_memory=2**27)
print(head.dashboard_url, flush=True)
sys.stdin.read()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def cluster():
    """Its address, and the variables that its clients need."""
    with private_home() as home:
        environment = private_environment(home) | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command = [sys.executable, "-c", HEAD, str(free_port())]
        with subprocess.Popen(command, env=environment, cwd=home, start_new_session=True, **pipes) as head:
            try:
                token = {name: environment[name] for name in ("RAY_AUTH_MODE", "RAY_AUTH_TOKEN")}
                yield f"http://{head.stdout.readline().strip()}", os.environ | token
            finally:
                end_session(head.pid)


def test_a_slice_corrected_in_the_browser_trains_the_next_round_on_a_cluster(trained, cluster):
    item = trained.queue()[0]
    before = trained.view(item.case, item.box).labels
    with browser.chromium() as chromium, browser.dashboard(trained.folder) as link:
        browser.Editor(chromium.new_page(), link).correct()
    corrected = trained.view(item.case, item.box).labels
    assert (corrected != before).any()

    done = antrum("-C", trained.folder, "round", "--steps", 2, "--address", cluster[0], "--json", env=cluster[1])
    assert json.loads(done.stdout)["parent"] == 1
    assert [entry.source for entry in trained.history(item.case).revisions] == ["pseudo", "corrected", "pseudo"]
    entry = next(entry for entry in trained.snapshot(2).cases if entry.case.name == item.case)
    np.testing.assert_array_equal(compose(trained.store, entry.revisions, item.box).labels, corrected)


def test_an_import_on_a_cluster_gives_the_same_cases(imported, sources, cluster, tmp_path):
    project = Project.init(tmp_path / "remote", STRUCTURES)
    antrum("-C", project.folder, "import", sources / "train", "--dense", "--address", cluster[0], env=cluster[1])
    assert len(project.status().cases) == 4
    np.testing.assert_array_equal(project.scan("phantom-003").voxels, imported.scan("phantom-003").voxels)
    np.testing.assert_array_equal(project.mask("phantom-001").labels, imported.mask("phantom-001").labels)


@pytest.mark.parametrize(
    ("command", "text"),
    [("search", "space: {seed: [1]}"), ("study", "experiments: [{name: A, folds: 2, validation: no}]")],
)
def test_a_search_and_a_study_run_on_a_cluster(command, text, imported, cluster, tmp_path):
    (file := tmp_path / "file.yaml").write_text("recipe: {steps: 2}\n" + text)
    result = json.loads(
        antrum("-C", imported.folder, command, file, "--address", cluster[0], "--json", env=cluster[1]).stdout
    )
    assert result["resumed"] == 0
    assert result["recipe"] if command == "search" else result["report"]["experiments"][0]["arms"][0]["rows"]


def test_a_head_that_sees_another_ledger_refuses_the_job(project):
    environment = os.environ | {SETTINGS_VARIABLE: project.settings.model_dump_json()}
    assert subprocess.run([sys.executable, "-m", "antrum_workers.jobs", "x"], env=environment).returncode == UNREACHED


def test_a_wrong_token_is_refused_in_one_line(imported, cluster):
    environment = cluster[1] | {"RAY_AUTH_TOKEN": "wrong"}
    done = antrum("-C", imported.folder, "train", "--address", cluster[0], env=environment, check=False)
    assert (done.returncode, done.stderr.count("\n"), "token" in done.stderr) == (1, 1, True)


def test_an_address_that_is_not_of_the_jobs_api_is_refused():
    with pytest.raises(AntrumError, match="http://HEAD:8265"):
        RayCluster("ray://127.0.0.1:10001")
