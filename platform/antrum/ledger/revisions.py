"""Masks, as revisions that are only ever added."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, exists, func, insert, select

from antrum.errors import AntrumError
from antrum.imaging.box import Box
from antrum.ledger import structures as structure_table
from antrum.ledger import tallies
from antrum.ledger.masks import Origin, among, compose, latest_pseudo
from antrum.ledger.records import Case, Part, Revision, Source
from antrum.ledger.schema import REVISION_EXCLUDED, queue, revisions
from antrum.store import Store

_PSEUDO_KEY = "pseudo:"
_REVISIONS = select(revisions, REVISION_EXCLUDED.label("excluded")).order_by(revisions.c.id)


@dataclass(frozen=True)
class Draft:
    """A person's mask whose arrays are safely in the store, ready for `commit`."""

    source: Source
    parts: tuple[Part, ...]
    structures: tuple[int, ...]
    parent: int | None
    model: int | None
    changed: int


def _part(stored: dict[str, Any]) -> Part:
    present = None if stored["present"] is None else tuple(stored["present"])
    return Part(Box.from_json(stored["box"]), stored["labels"], stored["edits"], present, stored["doubt"])


def _revision(row: Row[Any]) -> Revision:
    parts = tuple(map(_part, row.parts))
    return Revision(
        *(row.id, row.source, parts, tuple(row.structures), row.parent, row.author, row.model),
        *(row.changed, row.note, row.seconds, row.created, bool(row.excluded)),
    )


def of_case(db: Connection, case: Case) -> list[Revision]:
    """Oldest first, the excluded ones too."""
    return [_revision(row) for row in db.execute(_REVISIONS.where(revisions.c.case_id == case.id))]


def get(db: Connection, case: Case, revision: int) -> Revision:
    if row := db.execute(_REVISIONS.where(revisions.c.case_id == case.id, revisions.c.id == revision)).first():
        return _revision(row)
    raise AntrumError(f"case {case.name} has no revision {revision}. `antrum history` lists those it has.")


def newest(db: Connection, case: Case, before: int | None = None) -> int | None:
    own = select(func.max(revisions.c.id)).where(revisions.c.case_id == case.id)
    return db.scalar(own if before is None else own.where(revisions.c.id < before))


def by_people(db: Connection, *, twice_read: bool = False) -> dict[int, list[Revision]]:
    """People's revisions that count, by case id. With `twice_read`, none that lacks its second reader."""
    found, counting = defaultdict(list), _REVISIONS.where(revisions.c.source != "pseudo", ~REVISION_EXCLUDED)
    unread = exists().where(queue.c.cause == revisions.c.id, queue.c.kind == "second", queue.c.state != "done")
    for row in db.execute(counting.where(~unread) if twice_read else counting):
        found[row.case_id].append(_revision(row))
    return dict(found)


def pseudo_labelled(db: Connection) -> dict[int, int]:
    """For the id of each case that has a pseudo mask, the newest model version that made one."""
    newest = select(revisions.c.case_id, func.max(revisions.c.model)).group_by(revisions.c.case_id)
    return dict(db.execute(newest.where(revisions.c.source == "pseudo", ~REVISION_EXCLUDED)).all())


def with_key(db: Connection, key: str) -> Revision | None:
    row = db.execute(_REVISIONS.where(revisions.c.key == key)).first()
    return _revision(row) if row else None


def last_id(db: Connection) -> int:
    return db.scalar(select(func.max(revisions.c.id))) or 0


def draft(
    store: Store,
    case: Case,
    history: Sequence[Revision],
    drawn: Iterable[tuple[Box, np.ndarray]],
    *,
    structures: Iterable[int],
    parent: int | None,
    saw_pseudo: bool,
) -> Draft:
    """Store what a person drew in some boxes, and work out how it differs from what they saw as of `parent`.

    This holds no lock. `saw_pseudo` says whether a model's mask was shown where people had drawn nothing.
    """
    if parent is not None and parent not in {revision.id for revision in history}:
        raise AntrumError(f"revision {parent} is not one of case {case.name}'s, so it cannot be this save's parent.")
    seen = [revision for revision in history if revision.id <= (parent or 0) and not revision.excluded]
    scope = tuple(sorted(set(map(int, structures))))
    if not scope or not 1 <= scope[0] <= scope[-1] <= structure_table.MAX_VALUE:
        raise AntrumError(f"case {case.name}: a mask must answer for some structures, by value, not {list(scope)}.")
    parts, models, changed, corrects = [], set(), 0, False
    for given, sent in drawn:
        box = Box.from_json(given)
        labels = _checked(case, box, sent, scope)
        before = compose(store, seen, box, pseudo=saw_pseudo)
        shown = np.logical_or.reduce([before.covers(structure) for structure in scope]) if seen else np.False_
        differs = (labels != before.labels) & ((labels > 0) | among(before.labels, scope))
        edits = differs | ~shown
        present = tuple(structure for structure in scope if (labels == structure).any())
        parts.append(Part(box, store.put_array(labels), None if edits.all() else store.put_array(edits), present))
        changed += int(differs.sum())
        earlier = [revision for revision in seen if revision.source != "pseudo"]
        if (before.origin == Origin.PSEUDO).any() and (pseudo := latest_pseudo(seen)):
            earlier.append(pseudo)
        under = [(r, part.box) for r in earlier if set(r.structures) & set(scope) for part in r.parts]
        # The one line that a slice shares with a slice of another plane makes it neither a correction nor a model's.
        corrects |= any(other.overlap(box) and not other.crosses(box) for _, other in under)
        models |= {revision.model for revision, other in under if revision.model and other.holds(box)}
    if not parts:
        raise AntrumError(f"case {case.name}: this mask covers no voxel.")
    return Draft("corrected" if corrects else "manual", tuple(parts), scope, parent, max(models, default=None), changed)


def commit(
    db: Connection,
    case: Case,
    mask: Draft,
    *,
    author: str,
    key: str | None = None,
    note: str = "",
    seconds: float | None = None,
) -> Revision:
    """Add a person's revision. Sending it again under the same `key` returns the first."""
    if not author.strip():
        raise AntrumError("a mask needs its author's name.")
    if unlisted := set(mask.structures) - structure_table.listed(db).keys():
        raise AntrumError(f"the project has no structure with the value {min(unlisted)}.")
    key = key or uuid.uuid4().hex
    if key.startswith(_PSEUDO_KEY):
        raise AntrumError(f"keys that start with {_PSEUDO_KEY!r} are kept for models' masks. Choose another.")
    if first := with_key(db, key):
        owner = db.scalar(select(revisions.c.case_id).where(revisions.c.id == first.id))
        if (owner, first.author, _content(first)) != (case.id, author.strip(), _content(mask)):
            raise AntrumError(f"the key {key!r} was used for another mask. Send each save under a key of its own.")
        return first
    return _insert(db, case, mask, key, author=author.strip(), note=note, seconds=seconds)


def add_pseudo(
    db: Connection, case: Case, labels: str, *, structures: Iterable[int], model: int, doubt: str | None = None
) -> Revision:
    """Add a model's mask of the whole scan, from its digest. Adding it again changes nothing."""
    key = f"{_PSEUDO_KEY}{model}:{case.id}"
    parts = (Part(Box.whole(case.shape), labels, doubt=doubt),)
    mask = Draft("pseudo", parts, tuple(sorted(map(int, structures))), newest(db, case), model, 0)
    return with_key(db, key) or _insert(db, case, mask, key, note="")


def recount(db: Connection, case: Case) -> list[Revision]:
    """Bring the case's tally up to date, and return its revisions."""
    tallies.update_from(db, case, history := of_case(db, case))
    return history


def _content(mask: Draft | Revision) -> object:
    return mask.structures, [(part.box, part.labels) for part in mask.parts]


def _insert(db: Connection, case: Case, mask: Draft, key: str, **columns: Any) -> Revision:
    values = vars(mask) | {"parts": [vars(part) for part in mask.parts]} | columns
    db.execute(insert(revisions).values(key=key, case_id=case.id, **values))
    return recount(db, case)[-1]


def _checked(case: Case, box: Box, labels: np.ndarray, scope: tuple[int, ...]) -> np.ndarray:
    if not Box.whole(case.shape).holds(box):
        raise AntrumError(f"case {case.name}: the box from {box.start} to {box.stop} is not inside {case.shape}.")
    if labels.shape != box.shape:
        raise AntrumError(f"case {case.name}: labels of shape {labels.shape} do not fit a box of {box.shape}.")
    with np.errstate(invalid="ignore"):
        small = labels.astype(np.uint8, copy=False)
    if (strays := labels[(small != labels) | ~among(small, (0, *scope))]).size:
        raise AntrumError(f"case {case.name}: the label value {strays[0]} is not one of {list(scope)}.")
    return small
