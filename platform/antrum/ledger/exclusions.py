"""Setting a case or a revision aside, and bringing it back. Nothing is deleted, and both are on record."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, false, func, insert, select

from antrum.errors import AntrumError
from antrum.ledger.schema import cases, exclusions, revisions


@dataclass(frozen=True)
class Exclusion:
    revision: int | None
    """None: the whole case."""
    excluded: bool
    author: str
    reason: str
    created: datetime


def _latest(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    latest = select(exclusions.c.excluded).where(*conditions).order_by(exclusions.c.id.desc()).limit(1)
    return func.coalesce(latest.scalar_subquery(), false())


CASE_EXCLUDED = _latest(exclusions.c.case_id == cases.c.id, exclusions.c.revision.is_(None))
REVISION_EXCLUDED = _latest(exclusions.c.revision == revisions.c.id)


def record(db: Connection, case_id: int, revision: int | None, *, excluded: bool, author: str, reason: str) -> None:
    """Exclude a case, or one `revision` of it, or bring it back."""
    if revision is not None and db.scalar(select(revisions.c.case_id).where(revisions.c.id == revision)) != case_id:
        raise AntrumError(f"this case has no revision {revision}. `antrum history CASE` lists its revisions.")
    db.execute(
        insert(exclusions).values(case_id=case_id, revision=revision, excluded=excluded, author=author, reason=reason)
    )


def of_case(db: Connection, case_id: int) -> list[Exclusion]:
    rows = db.execute(select(exclusions).where(exclusions.c.case_id == case_id).order_by(exclusions.c.id))
    return [Exclusion(row.revision, row.excluded, row.author, row.reason, row.created) for row in rows]
