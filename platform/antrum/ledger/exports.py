"""What went out, so that an edited copy that comes back is compared with the right thing."""

from typing import NamedTuple

from sqlalchemy import Connection, insert, select

from antrum.ledger.records import Case
from antrum.ledger.schema import exports, revisions

IMPORT_KEY = "import:"


class Export(NamedTuple):
    revision: int
    """The case's newest at the time."""
    pseudo: bool


def record(db: Connection, export: Export) -> None:
    if not db.execute(select(exports).filter_by(**export._asdict())).first():
        db.execute(insert(exports).values(**export._asdict()))


def of_case(db: Connection, case: Case) -> list[Export]:
    """Newest first."""
    own = select(exports).join(revisions).where(revisions.c.case_id == case.id)
    return [Export(*row) for row in db.execute(own.order_by(exports.c.revision.desc(), exports.c.pseudo))]


def imported(db: Connection, case: Case) -> dict[int, str]:
    """The keys of the case's revisions that came from files, by id."""
    own = select(revisions.c.id, revisions.c.key).where(revisions.c.case_id == case.id)
    return {row.id: row.key for row in db.execute(own.where(revisions.c.key.startswith(IMPORT_KEY)))}
