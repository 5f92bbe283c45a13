"""Jobs on the Ray that the command starts for itself."""

import ipaddress
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

import running
from antrum import Project
from antrum.ledger import jobs
from antrum.phantoms import STRUCTURES, generate, write_dicom
from antrum_workers.jobs.__main__ import _start_ray
from running import antrum

PLANTED = {"PatientName": "Quillfeather^Zebulon", "PatientID": "MRN7731902", "PatientBirthDate": "19470723"}
SECRETS = [b"Quillfeather", b"MRN7731902", b"19470723", b"1947-07-23", b"1.2.826.0.1.3680043.8.498.7731"]

ISOLATED = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$0" "$@"']
"""Should a setting fail, what the job tries is seen and reaches nobody."""
SYSTEM_CALLS = "trace=bind,connect,sendto,sendmsg,sendmmsg"


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """A round with two workers, on scans with planted identifiers, and the addresses in all its system calls."""
    if not all(map(shutil.which, ("strace", "unshare", "ip"))) or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("needs strace, ip, and the right to make a network namespace")
    folder = tmp_path_factory.mktemp("traced")
    project = Project.init(folder / "sinus", STRUCTURES)
    for seed in range(3):
        phantom, source = generate(seed, running.SHAPE), folder / f"Quillfeather MRN7731902 19470723 {seed}"
        uid = f"1.2.826.0.1.3680043.8.498.7731.{seed}"
        header = PLANTED | {"PatientID": f"MRN7731902{seed}", "StudyInstanceUID": uid, "SeriesInstanceUID": f"{uid}.1"}
        write_dicom(phantom.scan, source, **header)
        (item,) = project.import_files(source, split="train").items
        if seed == 0:
            project.save(project.view(item.case), phantom.mask.voxels)
    return project, *trace(folder, "-C", project.folder, "round", "--steps", 6, "--workers", 2, "--json")


def trace(folder, *arguments):
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-s0", "-e", SYSTEM_CALLS, "-o", folder / "trace"]
    done = antrum(*arguments, wrapper=[*ISOLATED, *strace], env=running.with_mark(str(folder)))
    calls = re.findall(r'(\w+)\(.*?inet_(?:addr\(|pton\(AF_INET6, )"([^"]+)"', (folder / "trace").read_text())
    return done, set(calls)


def test_a_round_and_a_search_listen_on_loopback_alone_and_connect_to_nothing_else(traced, tmp_path):
    def is_loopback(text):
        address = ipaddress.ip_address(text)
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback

    (search := tmp_path / "search.yaml").write_text("recipe: {steps: 2}\nspace: {network: [swinunetr], dimensions: 2}")
    for calls in (traced[2], trace(tmp_path, "-C", traced[0].folder, "search", search)[1]):
        assert {"bind", "connect"} <= {call for call, _ in calls}
        assert {(call, address) for call, address in calls if not is_loopback(address)} == set()


def test_two_workers_share_a_round(traced):
    outcome = json.loads(traced[1].stdout)
    assert (outcome["workers"], outcome["steps"], outcome["pseudo_labelled"], outcome["champion"]) == (2, 6, 2, 1)


def test_a_finished_job_leaves_no_process(traced):
    assert running.marked(str(traced[0].folder.parent)) == []


def test_no_identifier_reaches_the_project_mlflow_or_the_logs(traced):
    project, done, _ = traced
    files = [file for file in project.folder.rglob("*") if file.is_file()]
    assert {"mlflow.db", "MLmodel"} <= {file.name for file in files}
    assert any(file.suffix == ".log" for file in files)
    stored = [project.store.get_bytes(f.parent.name + f.name) for f in files if f.parents[1].name == "objects"]
    texts = [*stored, *(file.read_bytes() + bytes(file) for file in files), (done.stdout + done.stderr).encode()]
    assert [secret for secret in SECRETS if any(secret.lower() in text.lower() for text in texts)] == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_a_stopped_job_leaves_no_process_and_the_project_usable(imported, no_ray, number):
    mark, command = str(imported.folder), [*running.COMMAND, "-C", imported.folder, "round", "--minutes", "10"]
    command = ["env", "--default-signal=INT", *command]  # a shell's background jobs inherit it as ignored
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=running.with_mark(mark)) as process:
        try:
            assert any("loss" in line for line in process.stderr)
            assert "another job is running" in antrum("-C", imported.folder, "train", check=False).stderr
        finally:
            process.send_signal(number)
        last_words = process.stderr.read()
    if number == signal.SIGINT:
        assert (process.returncode, last_words.splitlines()[-1], running.marked(mark)) == (130, "antrum: stopped.", [])
    running.wait_for(lambda: not running.marked(mark))
    assert imported.train(steps=1).version == 1
    with imported.ledger.read() as db:
        assert [job.state for job in jobs.listed(db)] == ["stopped", "finished"]


def test_the_private_ray_takes_only_the_cores_that_the_command_may_use(monkeypatch):
    started = {}
    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(init=lambda _, **settings: started.update(settings)))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    _start_ray("home")
    assert started["num_cpus"] == 1
