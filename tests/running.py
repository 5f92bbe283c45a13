"""The `antrum` command in a subprocess, small phantom projects, and jobs with no Ray."""

import os
import pkgutil
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import psutil

from antrum import AntrumError, Project
from antrum.cluster import SETTINGS_VARIABLE
from antrum.config import Settings
from antrum.ledger import jobs
from antrum.phantoms import STRUCTURES, write_phantoms
from antrum.services import Services

COMMAND = [sys.executable, "-m", "antrum.cli"]
SHAPE = (16, 48, 48)
PATIENCE_SECONDS = 300
MARK = "ANTRUM_TEST_MARK"
"""Every descendant inherits this variable, so they can be found after their parent is gone."""


def antrum(*arguments, wrapper=(), check=True, **options):
    command = [*wrapper, *COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, **options)
    assert not (check and done.returncode), done.stderr
    return done


def phantom_project(folder):
    """Two labelled and two unlabelled training patients, a labelled one to validate and an unlabelled one to test."""
    project = Project.init(folder / "sinus", STRUCTURES)
    for split, seeds, labelled in (("train", range(4), 2), ("validation", [4], 1), ("test", [5], 0)):
        for name in write_phantoms(folder / split, seeds, SHAPE)[labelled:]:
            (folder / split / "labels" / f"{name}.nii.gz").unlink()
        project.import_files(folder / split, split=split, coverage="dense")
    return project


def marked(mark):
    def has_mark(process):
        try:
            return process.environ().get(MARK) == mark and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False

    return list(filter(has_mark, psutil.process_iter()))


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)


def with_mark(mark):
    return os.environ | {MARK: mark}


class TasksHere:
    """In place of Ray's tasks."""

    at_once = 1

    def __init__(self, _):
        import torch

        self.threads, self._device = torch.get_num_threads(), torch.device("cpu")

    def run(self, work, orders, tick=None):
        for number, order in enumerate(orders):
            try:
                yield number, pkgutil.resolve_name(work)(order, self._device)
            except AntrumError as error:
                yield number, error


@contextmanager
def run_here(_, job_id, variables):
    """In place of `PrivateRay.run`: the driver's and the worker's own code, in this process."""
    import torch

    from antrum_workers.jobs.__main__ import experiment
    from antrum_workers.jobs.commit import commit
    from antrum_workers.jobs.messages import Manifest
    from antrum_workers.jobs.orders import order_for
    from antrum_workers.jobs.worker import work

    services = Services(Settings.model_validate_json(variables[SETTINGS_VARIABLE]))
    with services.ledger.read() as db:
        job = jobs.find(db, job_id)
    if job.kind not in ("train", "round"):
        experiment(services, job, TasksHere)
    else:
        services.registry.connect()
        work(order_for(services, job, torch.get_num_threads()), torch.device("cpu"))
        commit(services, job, Manifest.model_validate(services.store.peek(job_id, "manifest")))
    services.ledger.close()
    yield SimpleNamespace(exit_status=lambda: 0)
