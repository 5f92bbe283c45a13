"""Jobs: what was asked, and how it ended."""

import uuid
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import Connection, Row, func, insert, select, update

from antrum.experiments.protocol import Study
from antrum.experiments.simulation import Simulation
from antrum.experiments.space import Search
from antrum.ledger import revisions, tallies
from antrum.ledger.schema import jobs, now
from antrum.recipes import Recipe

Kind = Literal["train", "round", "search", "study", "simulate", "audit"]
State = Literal["running", "finished", "failed", "stopped"]


class Start(BaseModel, frozen=True):
    """Weights that a user named."""

    content: str
    """Their digest in the store."""
    version: int | None = None
    """If they are a version of this project's model."""
    patients: list[str] = []
    """Those of this project whose voxels they are known to have seen."""
    unknown: bool = True
    """Whether they come from elsewhere, or descend from weights that do."""


class Request(BaseModel, frozen=True):
    recipe: Recipe = Recipe.checked({})
    workers: int = 1
    parent: int | None = None
    """The model version to start from."""
    start: Start | None = None
    address: str | None = None
    search: Search | None = None
    study: Study | None = None
    simulation: Simulation | None = None
    scored: str | None = None
    """The digest of a snapshot of the cases that score a simulation."""
    folds: int | None = None
    """Of an audit."""
    weights: dict[str, str] = {}
    """The digests of pretrained weights, by the names that were given for them."""
    starts: dict[str, Start] = {}
    """A study's teachers and starting weights from outside it, by name."""

    def like(self, other: "Request") -> bool:
        """Whether the two differ only in where and for how long they run."""
        placed = {"cores", "gpus", "minutes", "trials"}
        left_out: Any = {"address": True, "search": placed, "study": placed}
        return self.model_dump(mode="json", exclude=left_out) == other.model_dump(mode="json", exclude=left_out)


@dataclass(frozen=True)
class Job:
    id: str
    kind: Kind
    request: Request
    snapshot: str
    state: State = "running"
    error: str | None = None
    result: dict[str, Any] | None = None
    slices: int = 0
    """How many people had labelled of the training patients when it began."""
    seconds: float = 0.0
    """How long they had then worked in the editor, on all patients."""
    created: datetime | None = None
    ended: datetime | None = None


def _job(row: Row[Any]) -> Job:
    stored = {name: getattr(row, name) for name in Job.__annotations__}
    stored["request"] = Request.model_validate(row.request)
    return Job(**stored)


def add(db: Connection, kind: Kind, request: Request, snapshot: str) -> Job:
    job = Job(f"antrum-{uuid.uuid4().hex[:16]}", kind, request, snapshot, created=now(), **tallies.effort(db))
    db.execute(
        insert(jobs).values(
            vars(job) | {"request": request.model_dump(mode="json"), "last_revision": revisions.last_id(db)}
        )
    )
    return job


def find(db: Connection, job: str) -> Job | None:
    row = db.execute(select(jobs).where(jobs.c.id == job)).first()
    return _job(row) if row else None


def listed(db: Connection) -> list[Job]:
    """Oldest first."""
    return [_job(row) for row in db.execute(select(jobs).order_by(jobs.c.created))]


def last_trained_revision(db: Connection) -> int:
    """No model has learnt, or is now learning, from a revision after this one."""
    learning = jobs.c.state.in_(["running", "finished"]), jobs.c.kind.in_(["train", "round"])
    return db.scalar(select(func.max(jobs.c.last_revision)).where(*learning)) or 0


def end(db: Connection, job: str, state: State, *, error: str | None = None, result: Any = None) -> None:
    """The first ending stands, unless the job finishes after all."""
    still_open = jobs.c.state != "finished" if state == "finished" else jobs.c.state == "running"
    db.execute(
        update(jobs).where(jobs.c.id == job, still_open).values(state=state, error=error, result=result, ended=now())
    )
