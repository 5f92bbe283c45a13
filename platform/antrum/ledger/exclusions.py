"""Setting a case or a revision aside, and bringing it back. Nothing is deleted, and both are on record."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, insert, select

from antrum.ledger import queue, revisions
from antrum.ledger.records import Case
from antrum.ledger.schema import exclusions


@dataclass(frozen=True)
class Exclusion:
    revision: int | None
    """None: the whole case."""
    excluded: bool
    author: str
    reason: str
    created: datetime

    def __str__(self) -> str:
        what = f"revision {self.revision}" if self.revision else "the case"
        verb, why = "excluded" if self.excluded else "brought back", self.reason and f": {self.reason}"
        return f"{self.created.astimezone():%Y-%m-%d %H:%M} {self.author} {verb} {what}{why}"


def record(db: Connection, case: Case, revision: int | None, *, excluded: bool, author: str, reason: str) -> bool:
    """Exclude a case, or one `revision` of it, or bring it back. Returns whether that changed anything."""
    own = None if revision is None else revisions.get(db, case, revision)
    if (own or case).excluded == excluded:
        return False
    db.execute(
        insert(exclusions).values(case_id=case.id, revision=revision, excluded=excluded, author=author, reason=reason)
    )
    if own:
        revisions.recount(db, case)
        queue.reopen(db, own) if excluded else queue.settle(db, case, own)
    return True


def of_case(db: Connection, case_id: int) -> list[Exclusion]:
    rows = db.execute(select(exclusions).where(exclusions.c.case_id == case_id).order_by(exclusions.c.id))
    return [Exclusion(row.revision, row.excluded, row.author, row.reason, row.created) for row in rows]
