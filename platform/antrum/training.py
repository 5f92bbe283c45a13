"""Submitting a training job and following it to its end."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from antrum.cluster import SETTINGS_VARIABLE, UNREACHED, Driver, PrivateRay, RayCluster
from antrum.config import Recipe
from antrum.errors import AntrumError
from antrum.evaluation import Evaluation
from antrum.job_lock import only_job
from antrum.ledger import cases, jobs, models, snapshots

if TYPE_CHECKING:
    from antrum.project import Project

DEFAULT_MINUTES = 10.0
POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Progress:
    phase: str
    done: float = 0.0
    """The share of the phase that is behind."""
    seconds_left: float | None = None
    """Of all the job's training."""
    loss: float | None = None
    dice: float | None = None
    """On patches of the validation masks."""
    plan: str | None = None


@dataclass(frozen=True)
class Outcome:
    """What a finished job did."""

    version: int
    model_uri: str
    parent: int | None
    snapshot: str
    plan: str
    steps: int
    workers: int
    not_learnt: list[str]
    """The structures that no training mask holds, and that the model therefore does not find."""
    validation: Evaluation
    champion: int | None
    """The version that holds the alias now."""
    verdict: str
    """Why the alias moved or stayed."""
    pool: int
    """How many scans wanted a pseudo mask. Those that there was no time for come first in the next round."""
    pseudo_labelled: int
    queued: int
    queued_reserved: int
    """How many of the queued slices belong to validation and test patients."""


def run(
    project: "Project",
    kind: jobs.Kind,
    recipe: Recipe,
    *,
    workers: int,
    address: str | None,
    fresh: bool,
    progress: Callable[[Progress], None],
) -> Outcome:
    """An interrupt stops the job. The ledger changes only at the start (reserved patients) and, at once, at the end."""
    if workers < 1:
        raise AntrumError(f"a job needs at least one worker, not {workers}.")
    if not (recipe.minutes or recipe.steps):
        recipe = recipe.model_copy(update={"minutes": DEFAULT_MINUTES})
    address = address or os.environ.get("RAY_ADDRESS") or None
    ray = RayCluster(address) if address else PrivateRay(project.folder / "logs")
    with only_job(project.folder):
        job = _record(project, kind, jobs.Request(recipe=recipe, workers=workers, parent=None, address=address), fresh)
        try:
            with ray.run(job.id, {SETTINGS_VARIABLE: project.settings.model_dump_json()}) as driver:
                return _follow(project, job.id, driver, progress)
        except BaseException as error:
            with project.ledger.write() as db:
                jobs.end(db, job.id, "failed" if isinstance(error, Exception) else "stopped", error=str(error) or None)
            raise


def _record(project: "Project", kind: jobs.Kind, request: jobs.Request, fresh: bool) -> jobs.Job:
    with project.ledger.write() as db:
        for earlier in jobs.listed(db):
            if earlier.state == "running" and not earlier.request.address:  # its terminal was killed
                jobs.end(db, earlier.id, "stopped")
        snapshot = snapshots.take(db, project.store, project.settings)
        if kind == "round" and not fresh and (parent := max(models.listed(db), default=None)):
            reserved = {case.patient for case in cases.listed(db) if case.role != "train"}
            models.refuse_seen(db, parent, reserved)
            request = request.model_copy(update={"parent": parent})
        job = jobs.add(db, kind, request, snapshots.save(project.store, snapshot))
        project.store.post(job.id, "progress", vars(Progress("starting Ray")))
    return job


def _follow(project: "Project", job_id: str, driver: Driver, progress: Callable[[Progress], None]) -> Outcome:
    while True:
        status = driver.exit_status()
        with project.ledger.read() as db:
            job = jobs.find(db, job_id)
        if job and job.state == "finished" and (status is not None or not job.request.address):
            return TypeAdapter(Outcome).validate_python(job.result)
        if status == UNREACHED:
            raise AntrumError(
                "the cluster's head does not reach this project's ledger and store. Run Antrum on the head itself, "
                "with the project in a folder that every node sees at the same path."
            )
        if status is not None:
            raise AntrumError(f"{(job and job.error) or 'the job ended early.'} Its log: {driver.where()}")
        progress(Progress(**project.store.peek(job_id, "progress")))
        time.sleep(POLL_SECONDS)
