"""Model versions, and whose voxels each has seen."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, func, insert, select

from antrum.errors import AntrumError
from antrum.ledger.schema import jobs, models, promotions


@dataclass(frozen=True)
class Model:
    version: int
    """As in MLflow's registry."""
    job: str
    parent: int | None
    """The version whose weights it started from."""
    snapshot: str
    content: str
    """The model file's digest in the store."""
    patients: tuple[str, ...]
    predictions: str | None = None
    """The digest of its `antrum.evaluation.PREDICTIONS` of the validation cases."""


def _model(row: Row[Any]) -> Model:
    return Model(row.version, row.job, row.parent, row.snapshot, row.content, tuple(row.patients), row.predictions)


def listed(db: Connection) -> dict[int, Model]:
    """By version, oldest first."""
    return {row.version: _model(row) for row in db.execute(select(models).order_by(models.c.version))}


def add(db: Connection, model: Model) -> None:
    db.execute(insert(models).values(vars(model)))


def record_promotion(db: Connection, version: int, back_to: int | None, author: str | None = None) -> None:
    newest = db.scalar(select(func.max(models.c.version)))
    db.execute(insert(promotions).values(version=version, back_to=back_to, newest=newest, author=author))


def before(db: Connection, champion: int | None) -> int | None:
    """The version that rolling `champion` back leads to."""
    own = select(promotions.c.back_to).where(promotions.c.version == champion)
    return db.scalar(own.order_by(promotions.c.id.desc()).limit(1))


def to_continue(db: Connection) -> int | None:
    """The newest version, unless a person has since made another the champion."""
    newest = db.scalar(select(func.max(models.c.version)))
    since = select(promotions.c.version).where(promotions.c.newest == newest, promotions.c.author.is_not(None))
    return db.scalar(since.order_by(promotions.c.id.desc()).limit(1)) or newest


class Ancestry(NamedTuple):
    patients: list[str]
    unknown: bool
    """Whether it descends from outside weights, which may have seen anyone."""


def ancestry(db: Connection, version: int) -> Ancestry:
    known, patients = listed(db), set[str]()
    while True:
        patients.update(known[version].patients)
        if (parent := known[version].parent) is None:
            start = db.execute(select(jobs.c.request).where(jobs.c.id == known[version].job)).scalar_one().get("start")
            return Ancestry(sorted(patients), bool(start and start["unknown"]))
        version = parent


def refuse_seen(db: Connection, version: int, held_out: Iterable[str]) -> None:
    """Raise if any of these patients trained this version or one that it descends from."""
    known, patients = listed(db), set(held_out)
    if version not in known:
        raise AntrumError(f"this project did not train a model version {version}, so whom it has seen is not known.")
    ancestor: int | None = version
    while ancestor is not None:
        if seen := patients.intersection(known[ancestor].patients):
            through = "" if ancestor == version else f", through version {ancestor} that it started from,"
            raise AntrumError(f"model version {version}{through} was trained on the held-out patient {min(seen)!r}.")
        ancestor = known[ancestor].parent
