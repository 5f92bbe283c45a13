"""Starting, watching and cancelling a job from outside the command that follows it."""

import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from antrum.cluster import RayCluster
from antrum.errors import AntrumError
from antrum.job_lock import is_running
from antrum.ledger import jobs
from antrum.recipes import Recipe
from antrum.submitting import CANCEL, LOGS, Progress

if TYPE_CHECKING:
    from antrum.project import Project

LOG_BYTES = 2**16


def start_round(project: "Project", minutes: float) -> str:
    """Run `antrum round` in a process that outlives this one. Returns the job's id, or raises what it refused."""
    Recipe.load(None, minutes=minutes)
    earlier = {job.id for job in listed(project)}
    command = [sys.executable, "-P", "-m", "antrum.cli", "-C", str(project.folder), "round", f"--minutes={minutes}"]
    with tempfile.TemporaryFile("w+") as errors:
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=errors, start_new_session=True)
        threading.Thread(target=process.wait, daemon=True).start()
        while True:
            ended = process.returncode is not None
            if new := {job.id for job in listed(project)} - earlier:
                return new.pop()
            if ended:
                errors.seek(0)
                raise AntrumError(errors.read().strip().rpartition("\n")[2].removeprefix("antrum: "))
            time.sleep(0.1)


def listed(project: "Project") -> list[jobs.Job]:
    """Oldest first. A job on a private Ray has stopped if the command that followed it is gone."""
    with project.ledger.read() as db:
        known = jobs.listed(db)
    orphans = [job.id for job in known if job.state == "running" and not job.request.address]
    if orphans and not is_running(project.folder):
        with project.ledger.read() as db:  # it may have finished just now
            known = [
                replace(j, state="stopped") if j.id in orphans and j.state == "running" else j for j in jobs.listed(db)
            ]
    return known


def progress(project: "Project", job: jobs.Job) -> Progress:
    return Progress(**project.store.peek(job.id, "progress") or {"phase": "starting"})


def cancel(project: "Project", job: jobs.Job, author: str) -> None:
    project.store.post(job.id, CANCEL, author)
    if not is_running(project.folder):
        if job.request.address:
            RayCluster(job.request.address).stop(job.id)
        with project.ledger.write() as db:
            jobs.end(db, job.id, "stopped", error=f"{author} cancelled the job.")


def log(project: "Project", job: jobs.Job) -> str:
    """Its end."""
    if job.request.address:
        return RayCluster(job.request.address).log(job.id)[-LOG_BYTES:]
    if not (file := project.folder / LOGS / f"{job.id}.log").is_file():
        return ""
    with file.open("rb") as opened:
        opened.seek(max(0, file.stat().st_size - LOG_BYTES))
        return opened.read().decode(errors="replace")
