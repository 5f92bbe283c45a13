"""Fixing what a job may train and validate on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import TypeAdapter
from sqlalchemy import Connection, insert, select, update

from antrum.config import Settings
from antrum.errors import AntrumError
from antrum.imaging.box import Box
from antrum.ledger import cases, jobs, queue, revisions, splits, structures
from antrum.ledger.masks import Origin, compose
from antrum.ledger.records import Case, Revision, Role, Snapshot, SnapshotCase
from antrum.ledger.schema import held_out_slices
from antrum.store import Store

FEWEST_SLICES_TO_HOLD_ONE_OUT = 3

_SNAPSHOT = TypeAdapter(Snapshot)
_Histories = dict[int, list[Revision]]
_Slice = tuple[int, Box]
"""A case's id and a box."""


def save(store: Store, snapshot: Snapshot) -> str:
    return store.put_bytes(_SNAPSHOT.dump_json(snapshot))


def load(store: Store, digest: str) -> Snapshot:
    return _SNAPSHOT.validate_json(store.get_bytes(digest))


def trusted(db: Connection, settings: Settings) -> dict[int, list[Revision]]:
    """By case id, the revisions that may train or score a model."""
    return revisions.by_people(db, twice_read=settings.require_second_reader)


def take(db: Connection, store: Store, settings: Settings) -> Snapshot:
    """Reserve patients, or else slices, to validate on, and return the project as it then stands."""
    masks, known = trusted(db, settings), cases.listed(db)
    if not known:
        raise AntrumError("the project has no scans. Add some with `antrum import PATH --labels PATH`.")
    labelled = {case.patient for case in known if case.id in masks}
    shares: dict[Role, float] = {"validation": settings.validation_share, "test": settings.test_share}
    splits.reserve(db, {case.patient for case in known}, labelled, shares)
    known = cases.listed(db)
    training = [case for case in known if case.role == "train" and case.id in masks]
    taught = _structures_drawn(store, [masks[case.id] for case in training], set(structures.listed(db)))
    if not taught and settings.require_second_reader and (unread := queue.count(db, ["second"])):
        raise AntrumError(
            f"there is nothing to learn from until a second reader has seen some of the {unread} saves that wait for "
            "one. Add one with `antrum user add NAME`, or turn require_second_reader off in antrum.yaml."
        )
    if not taught:
        raise AntrumError(
            "no training patient has a mask with a structure drawn in it, so there is nothing to learn from. "
            "Import one with `antrum import PATH --labels PATH`; a few slices of one scan are enough. "
            "To draw some, `antrum suggest` says where."
        )
    validation = [masks[case.id] for case in known if case.role == "validation" and case.id in masks]
    if _structures_drawn(store, validation, taught) == taught:
        db.execute(update(held_out_slices).values(released=True))
    else:
        _hold_out_slices(db, store, {case.id: masks[case.id] for case in training}, settings.validation_share)
    return replace(current(db, settings), drawn=tuple(sorted(taught)))


def current(db: Connection, settings: Settings) -> Snapshot:
    """The project as it stands, with nothing more reserved."""
    masks, held = trusted(db, settings), _held_out(db)

    def entry(case: Case) -> SnapshotCase:
        own = [] if case.role == "test" else masks.get(case.id, [])
        return SnapshotCase(case, tuple(own), tuple(held[case.id]))

    return Snapshot(structures.listed(db), settings.modality, tuple(map(entry, cases.listed(db))))


def for_study(db: Connection, settings: Settings) -> Snapshot:
    """All but the project's test patients, with no roles: each fold gives its own."""
    whole = current(db, settings)
    others = (entry for entry in whole.cases if entry.case.role != "test")
    return replace(whole, cases=tuple(SnapshotCase(replace(e.case, role=None), e.revisions) for e in others))


def with_drawn(store: Store, snapshot: Snapshot) -> Snapshot:
    histories = [entry.revisions for entry in snapshot.with_role("train")]
    return replace(snapshot, drawn=tuple(sorted(_structures_drawn(store, histories, set(snapshot.structures)))))


def _structures_drawn(store: Store, histories: Sequence[Sequence[Revision]], wanted: set[int]) -> set[int]:
    """Which of `wanted` these cases' masks hold as they now stand. Reads only boxes that may add to the answer."""
    found: set[int] = set()
    for history in histories:
        for part in (part for revision in history for part in revision.parts):
            if (wanted - found).intersection(wanted if part.present is None else part.present):
                found |= wanted & _values(_undisputed(store, history, part.box))
    return found


def _undisputed(store: Store, history: Sequence[Revision], box: Box) -> np.ndarray:
    mask = compose(store, history, box)
    mask.labels[mask.origin == Origin.DISPUTED] = 0
    return mask.labels


def _values(labels: np.ndarray) -> set[int]:
    return set(np.flatnonzero(np.bincount(labels[labels > 0])).tolist())


def _held_out(db: Connection) -> dict[int, list[Box]]:
    held = defaultdict(list)
    for row in db.execute(select(held_out_slices).where(~held_out_slices.c.released).order_by(held_out_slices.c.id)):
        held[row.case_id].append(Box.from_json(row.box))
    return held


def _hold_out_slices(db: Connection, store: Store, training: _Histories, share: float) -> None:
    """Keep `share` of the labelled slices from training, evenly spread, among those that no model has learnt from.

    Slices with and without a structure are drawn apart, so that both misses and false alarms are seen. Every
    structure keeps a slice to be learnt from.
    """
    drawn, fresh = _labelled_slices(db, store, training)
    held = {(case_id, box) for case_id, boxes in _held_out(db).items() for box in boxes} & drawn.keys()
    teaching = Counter(structure for key in drawn.keys() - held for structure in drawn[key])
    for row in db.execute(select(held_out_slices).where(~held_out_slices.c.released)).all():
        key = row.case_id, Box.from_json(row.box)
        if key in held and any(teaching[structure] == 0 for structure in drawn[key]):
            db.execute(update(held_out_slices).where(held_out_slices.c.id == row.id).values(released=True))
            held.remove(key)
            teaching.update(drawn[key])
    for filled in (True, False):
        slices = sorted(key for key in drawn if bool(drawn[key]) == filled)
        least = filled and share > 0 and len(slices) >= FEWEST_SLICES_TO_HOLD_ONE_OUT
        wanted = max(round(share * len(slices)), least) - len(held.intersection(slices))
        free = [key for key in slices if key in fresh and key not in held and all(teaching[s] > 1 for s in drawn[key])]
        count = min(wanted, len(free))
        for key in (free[int((n + 0.5) * len(free) / count)] for n in range(count)):
            if all(teaching[structure] > 1 for structure in drawn[key]):
                teaching.subtract(drawn[key])
                db.execute(insert(held_out_slices).values(case_id=key[0], box=key[1]))


def _labelled_slices(db: Connection, store: Store, training: _Histories) -> tuple[dict[_Slice, set[int]], set[_Slice]]:
    """The structures on each slice that people labelled, and the slices whose labels no job has been given."""
    trained_up_to = jobs.last_trained_revision(db)
    drawn, fresh = {}, set()
    for case in (case for case in cases.listed(db) if case.id in training):
        history, ever = training[case.id], (r for r in revisions.of_case(db, case) if r.source != "pseudo")
        old = {part.box for revision in ever if revision.id <= trained_up_to for part in revision.parts}
        for whole in {part.box for revision in history for part in revision.parts}:
            labels = _undisputed(store, history, whole)
            for box in whole.cuts():
                drawn[case.id, box] = _values(labels[box.inside(whole)])
                if not any(earlier.overlap(box) and not earlier.crosses(box) for earlier in old):
                    fresh.add((case.id, box))
    return drawn, fresh
