"""The slices that wait for a person."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlalchemy import Connection, func, insert, select, update

from antrum.imaging.box import Box
from antrum.ledger import revisions, structures
from antrum.ledger.exclusions import CASE_EXCLUDED
from antrum.ledger.records import Case, QueueItem, Revision
from antrum.ledger.schema import cases, queue

DISPUTE = "Two people labelled some of these voxels differently. Decide between them."

_WAITING = update(queue).where(queue.c.state == "open")


class Pick(NamedTuple):
    case: Case
    box: Box
    reason: str


def open_items(db: Connection, limit: int | None = None) -> list[QueueItem]:
    """In the order in which to take them: disputes first."""
    waiting = select(queue, cases.c.name).join(cases).where(queue.c.state == "open", ~CASE_EXCLUDED)
    rows = db.execute(waiting.order_by(queue.c.revision.is_(None), queue.c.id).limit(limit))
    return [QueueItem(row.id, row.name, Box.from_json(row.box), row.reason, row.blind) for row in rows]


def skipped(db: Connection) -> dict[int, list[Box]]:
    """By case id, the boxes that people passed over, which are not offered again."""
    boxes = defaultdict(list)
    for row in db.execute(select(queue).where(queue.c.state == "skipped")):
        boxes[row.case_id].append(Box.from_json(row.box))
    return dict(boxes)


def refill(db: Connection, picks: Iterable[Pick], job: str | None = None) -> None:
    """Replace what is still open, but for disputes. A test patient's slices are always drawn blind."""
    db.execute(_WAITING.where(queue.c.revision.is_(None)).values(state="replaced"))
    for pick in picks:
        _add(db, pick, job=job)


def add_disputes(db: Connection, case: Case, revision: Revision, boxes: Iterable[Box]) -> None:
    """Queue the slices on which `revision` is disputed, for someone to settle. Doing it again changes nothing."""
    own = select(queue).where(queue.c.revision == revision.id, queue.c.reason == DISPUTE)
    known = {Box.from_json(row.box): row.id for row in db.execute(own)}
    for box in sorted(set(boxes)):
        if box in known:  # a save may settle one dispute on a slice and raise another
            db.execute(update(queue).where(queue.c.id == known[box], queue.c.state == "done").values(state="open"))
        else:
            _add(db, Pick(case, box, DISPUTE), revision=revision.id)


def withdraw_disputes(db: Connection, revision: Revision) -> None:
    db.execute(_WAITING.where(queue.c.revision == revision.id).values(state="replaced"))


def close(db: Connection, items: Collection[int], revision: Revision) -> None:
    """Close reviewed items, even with structures left unlabelled, but no dispute that the author had not seen."""
    seen = func.coalesce(queue.c.revision, 0) <= (revision.parent or 0)
    db.execute(_WAITING.where(queue.c.id.in_(items), seen).values(state="done", revision=revision.id))


def _add(db: Connection, pick: Pick, **columns: object) -> None:
    case, box, reason = pick
    db.execute(insert(queue).values(case_id=case.id, box=box, reason=reason, blind=case.role == "test", **columns))


def skip(db: Connection, item: int) -> None:
    db.execute(_WAITING.where(queue.c.id == item).values(state="skipped"))


def settle(db: Connection, case: Case, revision: Revision) -> None:
    """Close the items that a person's revision answers, however it was made.

    An item stays open while a structure is still not labelled on it, and a dispute until someone who saw it saves.
    """
    people = [r for r in revisions.of_case(db, case) if r.source != "pseudo" and not r.excluded]
    wanted = structures.listed(db).keys()
    for row in db.execute(select(queue).where(queue.c.case_id == case.id, queue.c.state == "open")).all():
        box = Box.from_json(row.box)
        answers = [r for r in people if any(part.box.holds(box) for part in r.parts)]
        complete = wanted <= {structure for answer in answers for structure in answer.structures}
        if complete and revision.id in {r.id for r in answers}:
            close(db, [row.id], revision)
