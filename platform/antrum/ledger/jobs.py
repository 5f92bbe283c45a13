"""Training jobs: what was asked, and how it ended."""

import uuid
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import Connection, Row, func, insert, select, update

from antrum.config import Recipe
from antrum.ledger import revisions
from antrum.ledger.schema import jobs

Kind = Literal["train", "round"]
State = Literal["running", "finished", "failed", "stopped"]


class Request(BaseModel, frozen=True):
    recipe: Recipe
    workers: int
    parent: int | None
    """The model version to start from."""
    address: str | None


@dataclass(frozen=True)
class Job:
    id: str
    kind: Kind
    request: Request
    snapshot: str
    state: State = "running"
    error: str | None = None
    result: dict[str, Any] | None = None


def _job(row: Row[Any]) -> Job:
    return Job(row.id, row.kind, Request.model_validate(row.request), row.snapshot, row.state, row.error, row.result)


def add(db: Connection, kind: Kind, request: Request, snapshot: str) -> Job:
    job = Job(f"antrum-{uuid.uuid4().hex[:16]}", kind, request, snapshot)
    db.execute(
        insert(jobs).values(vars(job) | {"request": request.model_dump(), "last_revision": revisions.last_id(db)})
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
    return db.scalar(select(func.max(jobs.c.last_revision)).where(jobs.c.state.in_(["running", "finished"]))) or 0


def end(db: Connection, job: str, state: State, *, error: str | None = None, result: Any = None) -> None:
    """The first ending stands, unless the job finishes after all."""
    still_open = jobs.c.state != "finished" if state == "finished" else jobs.c.state == "running"
    db.execute(update(jobs).where(jobs.c.id == job, still_open).values(state=state, error=error, result=result))
