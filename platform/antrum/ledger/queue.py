"""The slices that wait for a person."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import Connection, insert, select, update

from antrum.imaging.box import Box
from antrum.ledger.exclusions import CASE_EXCLUDED
from antrum.ledger.records import Case, QueueItem, Revision
from antrum.ledger.schema import cases, queue


class Pick(NamedTuple):
    case: Case
    box: Box
    reason: str


def open_items(db: Connection, limit: int | None = None) -> list[QueueItem]:
    """In the order in which to take them."""
    waiting = select(queue, cases.c.name).join(cases).where(queue.c.state == "open", ~CASE_EXCLUDED)
    rows = db.execute(waiting.order_by(queue.c.id).limit(limit))
    return [QueueItem(row.id, row.name, Box.from_json(row.box), row.reason, row.blind) for row in rows]


def skipped(db: Connection) -> dict[int, list[Box]]:
    """By case id, the boxes that people passed over, which are not offered again."""
    boxes = defaultdict(list)
    for row in db.execute(select(queue).where(queue.c.state == "skipped")):
        boxes[row.case_id].append(Box.from_json(row.box))
    return dict(boxes)


def refill(db: Connection, picks: Iterable[Pick], job: str | None = None) -> None:
    """Replace what is still open. A test patient's slices are always drawn blind."""
    db.execute(update(queue).where(queue.c.state == "open").values(state="replaced"))
    for case, box, reason in picks:
        db.execute(insert(queue).values(case_id=case.id, box=box, reason=reason, blind=case.role == "test", job=job))


def skip(db: Connection, item: int) -> None:
    db.execute(update(queue).where(queue.c.id == item, queue.c.state == "open").values(state="skipped"))


def settle(db: Connection, case: Case, revision: Revision) -> None:
    """Close the items that a person's revision covers, however it was made."""
    for row in db.execute(select(queue).where(queue.c.case_id == case.id, queue.c.state == "open")).all():
        if any(part.box.holds(Box.from_json(row.box)) for part in revision.parts):
            db.execute(update(queue).where(queue.c.id == row.id).values(state="done", revision=revision.id))
