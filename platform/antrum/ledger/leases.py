"""Handing out the queue: each reviewer holds one item at a time, and gets as many as fit their time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from math import inf
from statistics import fmean

from sqlalchemy import Connection, exists, func, select, update

from antrum.imaging.box import Box
from antrum.ledger import queue as items
from antrum.ledger.records import ItemKind, QueueItem
from antrum.ledger.schema import now, queue, revisions, skips, tallies

USUAL_SECONDS = {"draw": 3600.0, "correct": 1500.0, "read": 300.0}
"""Until someone's own times are known. The first two are Sun et al.'s, for sinus bone; the last is a guess."""
RECENT_SAVES = 20
LOOK_AHEAD = 200
"""How many items of each kind are considered."""


@dataclass(frozen=True)
class Hand:
    item: QueueItem | None
    """Now leased to the reviewer."""
    ahead: QueueItem | None
    """Likely to be their next."""
    waiting: int
    """How many items they could still be given, this one included."""
    fitting: int
    """How many of those fit their time."""
    seconds: float
    """How long those would take them."""
    with_others: int
    """How many items are in other hands, or wait for another person."""


def take(
    db: Connection, reviewer: str, kinds: Sequence[ItemKind], lease_minutes: float, seconds_left: float = inf
) -> Hand:
    """Lease the item that they hold already, or else the first that is free and that they have the time for."""
    leased = select(queue.c.id, queue.c.case_id, queue.c.box).where(
        queue.c.state == "open", queue.c.holder > "", queue.c.holder != reviewer, queue.c.held_until > now()
    )
    busy = {(row.case_id, Box.from_json(row.box)) for row in db.execute(leased)}
    theirs = (
        ~exists().where(skips.c.item == queue.c.id, skips.c.author == reviewer),
        (queue.c.kind != "second") | (func.coalesce(revisions.c.author, "") != reviewer),
    )
    guessed = select(tallies.c.pseudo > 0).where(tallies.c.case_id == queue.c.case_id).scalar_subquery()
    wanted = [items.waiting([kind]).where(*theirs).add_columns(guessed.label("guessed")) for kind in kinds]
    rows = [row for of_kind in wanted for row in db.execute(of_kind.limit(LOOK_AHEAD))]
    free = [row for row in rows if (row.case_id, Box.from_json(row.box)) not in busy]
    times, planned, seconds = pace(db, reviewer), [], 0.0
    for row in sorted(free, key=lambda row: row.holder != reviewer):
        work = "read" if row.cause else "correct" if row.guessed and row.role != "test" else "draw"
        if seconds + times[work] <= seconds_left:
            planned.append(row)
            seconds += times[work]
    release(db, reviewer)
    item, ahead = (items.item_of(planned[n]) if n < len(planned) else None for n in range(2))
    if item:
        renew(db, item.id, reviewer, lease_minutes)
    waiting = items.count(db, kinds, *theirs) - (len(rows) - len(free))
    return Hand(item, ahead, waiting, len(planned), seconds, items.count(db, kinds) - waiting)


def renew(db: Connection, item: int, reviewer: str, lease_minutes: float) -> str | None:
    """Hold an item for longer, or take it back if it is free. If someone else has or had it, returns who."""
    free = (func.coalesce(queue.c.holder, reviewer) == reviewer) | (queue.c.held_until <= now())
    until = now() + timedelta(minutes=lease_minutes)
    own = update(queue).where(queue.c.id == item, queue.c.state == "open", free)
    db.execute(own.values(holder=reviewer, held_until=until))
    answerer = select(revisions.c.author).where(revisions.c.id == queue.c.answer).scalar_subquery()
    holder = db.scalar(select(func.coalesce(answerer, queue.c.holder)).where(queue.c.id == item))
    return None if holder == reviewer else holder


def release(db: Connection, reviewer: str) -> None:
    db.execute(update(queue).where(queue.c.holder == reviewer).values(holder=None, held_until=None))


def pace(db: Connection, reviewer: str) -> dict[str, float]:
    """Seconds for each kind of work: the mean of their own last saves, else of everyone's, else the usual."""
    reads = exists().where(queue.c.answer == revisions.c.id, queue.c.cause.is_not(None), queue.c.state == "done")
    timed = select(revisions.c.author, revisions.c.source, revisions.c.seconds, reads).where(revisions.c.seconds > 0)
    saves = [
        (author, "read" if read else "draw" if source == "manual" else "correct", seconds)
        for author, source, seconds, read in db.execute(timed.order_by(revisions.c.id.desc()).limit(LOOK_AHEAD))
    ]

    def mean(work: str) -> float:
        alike = [(author, seconds) for author, kind, seconds in saves if kind == work]
        times = [seconds for author, seconds in alike if author == reviewer] or [seconds for _, seconds in alike]
        return fmean(times[:RECENT_SAVES]) if times else USUAL_SECONDS[work]

    return {work: mean(work) for work in USUAL_SECONDS}
