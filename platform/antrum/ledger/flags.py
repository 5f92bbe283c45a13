"""Comments on slices that need someone's attention. A flag stays up until a person resolves it."""

import uuid
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, insert, select, update

from antrum.errors import AntrumError
from antrum.imaging.box import Box
from antrum.ledger.records import Case
from antrum.ledger.schema import cases, flags

MAX_COMMENT = 2000


@dataclass(frozen=True)
class Flag:
    id: int
    case: str
    box: Box
    author: str
    comment: str
    created: datetime
    resolved_by: str | None


def add(db: Connection, case: Case, box: Box, author: str, comment: str, key: str | None = None) -> None:
    """Sending it again under the same `key` changes nothing."""
    if not 0 < len(comment := comment.strip()) <= MAX_COMMENT or "\0" in comment:
        raise AntrumError(f"a flag needs a comment in plain text, of {MAX_COMMENT:,} characters at most.")
    if not (key and db.scalar(select(flags.c.id).where(flags.c.key == key))):
        row = {"case_id": case.id, "box": box, "author": author, "comment": comment}
        db.execute(insert(flags).values(key=key or uuid.uuid4().hex, **row))


def listed(db: Connection, case: Case | None = None) -> list[Flag]:
    """Oldest first: all of one case's, or else the project's that are still up."""
    wanted = flags.c.case_id == case.id if case else flags.c.resolved_by.is_(None)
    return [
        Flag(row.id, row.name, Box.from_json(row.box), row.author, row.comment, row.created, row.resolved_by)
        for row in db.execute(select(flags, cases.c.name).join(cases).where(wanted).order_by(flags.c.id))
    ]


def resolve(db: Connection, flag: int, author: str) -> None:
    db.execute(update(flags).where(flags.c.id == flag, flags.c.resolved_by.is_(None)).values(resolved_by=author))
