"""Submitting a job of any kind, and following it to its end."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from antrum.cluster import SETTINGS_VARIABLE, UNREACHED, Driver, PrivateRay, RayCluster
from antrum.errors import AntrumError
from antrum.job_lock import only_job
from antrum.ledger import jobs, snapshots
from antrum.ledger.records import Snapshot

if TYPE_CHECKING:
    from antrum.project import Project

POLL_SECONDS = 0.5
LOGS = "logs"
CANCEL = "cancel"
"""The topic of the note, holding a person's name, that asks whoever follows a job to stop it."""


class Cancelled(AntrumError):
    """Someone stopped the job from elsewhere."""


@dataclass(frozen=True)
class Progress:
    phase: str
    done: float = 0.0
    """The share of the phase that is behind."""
    seconds_left: float | None = None
    """Of all the job's training."""
    loss: float | None = None
    dice: float | None = None
    """On patches of the validation masks. In a search, the best trial's so far."""
    plan: str | None = None

    @property
    def figures(self) -> str:
        left = self.seconds_left
        figures = (
            "" if left is None else f"{round(left) // 60}:{round(left) % 60:02} left",
            "" if self.loss is None else f"loss {self.loss:.3f}",
            "" if self.dice is None else f"validation Dice {self.dice:.3f}",
        )
        return "  ".join(filter(None, figures))

    def __str__(self) -> str:
        return f"{self.phase}  {self.figures or (f'{self.done:.0%}' if self.done else '')}".rstrip()


def submitted(
    project: "Project",
    kind: jobs.Kind,
    prepare: Callable[[Connection], tuple[jobs.Request, Snapshot]],
    address: str | None,
    progress: Callable[[Progress], None],
    *,
    resume: bool | None = None,
) -> dict[str, Any]:
    """The job's result. An interrupt stops it. The ledger changes only in `prepare` and, at once, at the end.

    Args:
        resume: whether a request that was last interrupted goes on with the snapshot that it had then.
    """
    address = address or os.environ.get("RAY_ADDRESS") or None
    ray = RayCluster(address) if address else PrivateRay(project.folder / LOGS)
    with only_job(project.folder):
        with project.ledger.write() as db:
            for earlier in jobs.listed(db):
                if earlier.state == "running" and not earlier.request.address:  # its terminal was killed
                    jobs.end(db, earlier.id, "stopped")
            request, snapshot = prepare(db)
            request, digest = request.model_copy(update={"address": address}), snapshots.save(project.store, snapshot)
            alike = [job for job in jobs.listed(db) if resume and job.kind == kind and job.request.like(request)]
            if alike and alike[-1].state == "stopped" and _still_allowed(project, alike[-1].snapshot, snapshot):
                digest = alike[-1].snapshot
            job = jobs.add(db, kind, request, digest)
            project.store.post(job.id, "progress", vars(Progress("starting Ray")))
        try:
            with ray.run(job.id, {SETTINGS_VARIABLE: project.settings.model_dump_json()}) as driver:
                return _follow(project, job.id, driver, progress)
        except BaseException as error:
            failed = isinstance(error, Exception) and not isinstance(error, Cancelled)
            with project.ledger.write() as db:
                jobs.end(db, job.id, "failed" if failed else "stopped", error=str(error) or None)
            raise


def _still_allowed(project: "Project", earlier: str, today: Snapshot) -> bool:
    """Whether all that an earlier snapshot holds may still be used: nothing has been excluded or reserved since."""
    now = {entry.case.id: entry for entry in today.cases}
    return all(
        (same := now.get(then.case.id))
        and (same.case.role, same.case.patient) == (then.case.role, then.case.patient)
        and set(then.revisions) <= set(same.revisions)
        for then in snapshots.load(project.store, earlier).cases
    )


def _follow(project: "Project", job_id: str, driver: Driver, progress: Callable[[Progress], None]) -> dict[str, Any]:
    while True:
        status = driver.exit_status()
        with project.ledger.read() as db:
            job = jobs.find(db, job_id)
        if job and job.state == "finished" and (status is not None or not job.request.address):
            return job.result or {}
        if (author := project.store.peek(job_id, CANCEL)) and not (job and job.state == "finished"):
            raise Cancelled(f"{author} cancelled the job.")
        if status == UNREACHED:
            raise AntrumError(
                "the cluster's head does not reach this project's ledger and store. Run Antrum on the head itself, "
                "with the project in a folder that every node sees at the same path."
            )
        if status is not None:
            raise AntrumError(f"{(job and job.error) or 'the job ended early.'} Its log: {driver.where()}")
        progress(Progress(**project.store.peek(job_id, "progress")))
        time.sleep(POLL_SECONDS)
