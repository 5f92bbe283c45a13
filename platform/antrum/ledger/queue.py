"""The slices that wait for a person: for a label, to settle a dispute, for a second reader, or after an audit."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Select, func, insert, select, update

from antrum.imaging.box import Box
from antrum.ledger import revisions, schema, structures
from antrum.ledger.records import Case, ItemKind, QueueItem, Revision
from antrum.ledger.schema import CASE_EXCLUDED, CASES_WITH_ROLES, REVISION_EXCLUDED, assignments, cases, queue, skips

DISPUTE = "Two people labelled some of these voxels differently. Decide between them."
SECOND = "{} saved this. Approve it, or amend it."

_WAITING = update(queue).where(queue.c.state == "open")
_ITEMS = queue.join(CASES_WITH_ROLES, queue.c.case_id == cases.c.id).outerjoin(
    schema.revisions, queue.c.cause == schema.revisions.c.id
)


class Pick(NamedTuple):
    case: Case
    box: Box
    reason: str


def due(second_reader_required: bool) -> list[ItemKind]:
    """The kinds of item that training waits for, in the order to take them."""
    return ["dispute", "second", "audit", "label"] if second_reader_required else ["dispute", "audit", "label"]


def waiting(kinds: Collection[ItemKind]) -> Select[Any]:
    """Oldest first, each with its case's name and role."""
    live = queue.c.state == "open", queue.c.kind.in_(kinds), ~CASE_EXCLUDED, ~REVISION_EXCLUDED
    return select(queue, cases.c.name, assignments.c.role).select_from(_ITEMS).where(*live).order_by(queue.c.id)


def item_of(row: Row[Any]) -> QueueItem:
    return QueueItem(row.id, row.name, Box.from_json(row.box), row.reason, row.role == "test", row.kind, row.cause)


def open_items(
    db: Connection, kinds: Iterable[ItemKind] = ("dispute", "audit", "label"), case: Case | None = None
) -> list[QueueItem]:
    """Kind by kind."""
    own = [queue.c.case_id == case.id] if case else []
    return [item_of(row) for kind in kinds for row in db.execute(waiting([kind]).where(*own))]


def count(db: Connection, kinds: Collection[ItemKind], *conditions: Any) -> int:
    return db.scalar(waiting(kinds).where(*conditions).with_only_columns(func.count()).order_by(None)) or 0


def skipped(db: Connection) -> dict[int, list[Box]]:
    """By case id, the boxes that people passed over, which are not offered again."""
    boxes = defaultdict(list)
    for row in db.execute(select(queue).where(queue.c.state == "skipped")):
        boxes[row.case_id].append(Box.from_json(row.box))
    return dict(boxes)


def refill(db: Connection, picks: Iterable[Pick], job: str | None = None) -> None:
    """Replace the items that still want a label. One that is in a reviewer's hands stays."""
    _refill(db, "label", ((pick, None) for pick in picks), job)


def refill_audits(db: Connection, picks: Iterable[tuple[Pick, int]], job: str) -> None:
    """The same for an audit's items, each with the revision that is in doubt."""
    _refill(db, "audit", picks, job)


def _refill(db: Connection, kind: ItemKind, picks: Iterable[tuple[Pick, int | None]], job: str | None) -> None:
    free = queue.c.held_until.is_(None) | (queue.c.held_until <= schema.now())
    db.execute(_WAITING.where(queue.c.kind == kind, free).values(state="replaced"))
    held = {(item.case, item.box) for item in open_items(db, [kind])}
    for pick, cause in picks:
        if (pick.case.name, pick.box) not in held:
            _add(db, pick, kind, job=job, cause=cause)


def audited(db: Connection) -> set[tuple[int, Box]]:
    """The revisions and boxes that a person has saved, or passed over, when an audit asked."""
    ended = select(func.coalesce(queue.c.answer, queue.c.cause), queue.c.box).where(
        queue.c.kind == "audit", queue.c.state.in_(["done", "skipped"])
    )
    return {(revision, Box.from_json(box)) for revision, box in db.execute(ended)}


def add_disputes(db: Connection, case: Case, revision: Revision, boxes: Iterable[Box]) -> None:
    """Queue the slices on which `revision` is disputed, for someone to settle. Doing it again changes nothing."""
    known = _boxes(db, queue.c.cause == revision.id, queue.c.kind == "dispute")
    for box in sorted(set(boxes) - known):
        _add(db, Pick(case, box, DISPUTE), "dispute", cause=revision.id)


def ask_second_reader(db: Connection, case: Case, revision: Revision) -> None:
    """For each slice of a settled revision, but those on which it is itself the second reading."""
    read = (queue.c.answer == revision.id) & (queue.c.state == "done")
    known = _boxes(db, queue.c.kind == "second", (queue.c.cause == revision.id) | read)
    for box in (box for part in revision.parts for box in part.box.cuts() if box not in known):
        _add(db, Pick(case, box, SECOND.format(revision.author)), "second", cause=revision.id)


def is_review(db: Connection, revision: Revision) -> bool:
    """As against an imported mask, which needs no second reader."""
    return bool(_boxes(db, queue.c.kind == "second", (queue.c.cause == revision.id) | (queue.c.answer == revision.id)))


def close(db: Connection, items: Collection[int], revision: Revision, state: str = "done") -> None:
    """Close reviewed items, even with structures left unlabelled, but none whose cause the author had not seen."""
    seen = func.coalesce(queue.c.cause, 0) <= (revision.parent or 0)
    db.execute(_WAITING.where(queue.c.id.in_(items), seen).values(state=state, answer=revision.id))


def reopen(db: Connection, revision: Revision) -> None:
    """What an excluded revision had answered waits again."""
    db.execute(update(queue).where(queue.c.answer == revision.id).values(state="open", answer=None))


def hand_over(db: Connection, earlier: Revision, revision: Revision) -> None:
    db.execute(update(queue).where(queue.c.answer == earlier.id).values(answer=revision.id))


def skip(db: Connection, item: int, author: str, seconds: float = 0) -> None:
    """The item leaves the queue, but a dispute or a second reading waits for someone else."""
    if not db.scalar(select(queue.c.id).where(queue.c.id == item)):
        return
    if not db.scalar(select(skips.c.item).where(skips.c.item == item, skips.c.author == author)):
        db.execute(insert(skips).values(item=item, author=author, seconds=seconds))
    own = _WAITING.where(queue.c.id == item, func.coalesce(queue.c.holder, author) == author)
    db.execute(own.where(queue.c.kind.in_(["label", "audit"])).values(state="skipped"))
    db.execute(own.values(holder=None, held_until=None))


def settle(db: Connection, case: Case, revision: Revision) -> None:
    """Close the items that a person's revision answers, however it was made.

    An item stays open while a structure is still not labelled on it, and a dispute until someone who saw it saves.
    Saving over one's own work is no second reading of it.
    """
    history = {r.id: r for r in revisions.of_case(db, case)}
    people = [r for r in history.values() if r.source != "pseudo" and not r.excluded]
    wanted = structures.listed(db).keys()
    for row in db.execute(select(queue).where(queue.c.case_id == case.id, queue.c.state == "open")).all():
        box = Box.from_json(row.box)
        if revision.source == "pseudo" or not any(part.box.holds(box) for part in revision.parts):
            continue
        if row.kind != "second":
            answers = [r for r in people if any(part.box.holds(box) for part in r.parts)]
            if wanted <= {structure for answer in answers for structure in answer.structures}:
                close(db, [row.id], revision)
        elif set((first := history[row.cause]).structures) <= set(revision.structures):
            close(db, [row.id], revision, "replaced" if first.author == revision.author else "done")


def _boxes(db: Connection, *conditions: Any) -> set[Box]:
    return set(map(Box.from_json, db.scalars(select(queue.c.box).where(*conditions))))


def _add(db: Connection, pick: Pick, kind: ItemKind, **columns: object) -> None:
    db.execute(insert(queue).values(case_id=pick.case.id, box=pick.box, reason=pick.reason, kind=kind, **columns))
