"""Scoring a model's masks against people's."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter

from antrum.errors import Unaligned
from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry, Volume
from antrum.ledger.masks import Mask, Origin, among, compose, slice_makers
from antrum.ledger.records import Revision, Snapshot, SnapshotCase
from antrum.metrics.intervals import interval
from antrum.metrics.scores import Scores, score
from antrum.store import Store

MOST_GROUPS = 24
"""Where an attribute has more values than this, the rarer ones are pooled."""
QUARTILES = 4
WORST_SLICES = 3
"""Of each case."""
UNKNOWN = "unknown"
BLANKS = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null", UNKNOWN)
"""How tables say that a value is not known."""
NEVER_MEASURES = ("maker", "kernel")
"""Their values are names even where they are digits."""


@dataclass(frozen=True)
class Row:
    """One structure of one case."""

    case: str
    patient: str
    structure: str
    scores: Scores
    missed: bool
    """People drew it and the model found none of it."""


@dataclass(frozen=True)
class Miss:
    """A slice that a model got wrong."""

    box: Box
    wrong_mm2: float
    dice: float


@dataclass(frozen=True)
class Prediction:
    """A model's mask of a validation case, kept so that it can be shown and compared without running the model."""

    case: str
    labels: str
    """Its digest in the store."""
    held_out: tuple[Box, ...]
    """Of a training patient, the slices that the model had not learnt from."""
    worst: list[Miss]


PREDICTIONS = TypeAdapter(list[Prediction])


@dataclass(frozen=True)
class Group:
    """The mean scores of some rows. Each structure of each case counts once."""

    cases: int
    patients: int
    missed: int
    mean: Scores
    low: Scores | None
    high: Scores | None
    """With `low`, the 95% interval of the mean. None with fewer than three patients."""

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Group":
        values, patients = np.array([row.scores for row in rows]), [row.patient for row in rows]
        bounds = interval(values, patients)
        low, high = (None, None) if bounds is None else (Scores(*bound) for bound in bounds.tolist())
        cases, missed = len({row.case for row in rows}), sum(row.missed for row in rows)
        return cls(cases, len(set(patients)), missed, Scores(*values.mean(0).tolist()), low, high)


@dataclass(frozen=True)
class Evaluation:
    basis: str
    """What was scored, in words."""
    slices_from_scratch: int
    slices_corrected: int
    """From a model's mask, which they may resemble for that reason alone."""
    overall: Group | None
    """None if there was nothing to score."""
    structures: dict[str, Group]
    breakdown: dict[str, dict[str, Group]]
    """By attribute, then by its value."""
    rows: list[Row]

    @classmethod
    def of(cls, entries: Sequence[SnapshotCase], rows: list[Row]) -> "Evaluation":
        roles = sorted({f"{entry.case.role or 'unassigned'} patients" for entry in entries if not entry.held_out})
        if any(entry.held_out for entry in entries):
            roles.append("held-out slices of training patients, until validation patients have labels")
        makers = [revision for entry in entries for revision in _scored_slices(entry)]
        corrected = sum(revision.model is not None for revision in makers)
        scored = {row.case for row in rows}
        attributes = {entry.case.name: entry.case.attributes for entry in entries if entry.case.name in scored}
        breakdown = {}
        for name in sorted({name for known in attributes.values() for name in known}):
            values = {case: known.get(name, "").strip() for case, known in attributes.items()}
            if named := grouped(list(values.values()), may_be_measure=name not in NEVER_MEASURES):
                groups = _groups(rows, [named.get(values[row.case], UNKNOWN) for row in rows])
                breakdown[name] = {key: groups[key] for key in (*named.values(), UNKNOWN) if key in groups}
        basis = " and ".join(roles) or "nothing"
        by_structure = _groups(rows, [row.structure for row in rows])
        overall = Group.of(rows) if rows else None
        return cls(basis, len(makers) - corrected, corrected, overall, by_structure, breakdown, rows)


def validation_cases(snapshot: Snapshot) -> list[SnapshotCase]:
    return [e for e in snapshot.cases if e.revisions and (e.case.role == "validation" or e.held_out)]


def reference(store: Store, entry: SnapshotCase, unchanged_from: Collection[int] = ()) -> Mask:
    """The people's masks that score this case, less those accepted unchanged from the given model versions."""
    revisions = [r for r in entry.revisions if r.changed or r.model not in unchanged_from]
    mask = compose(store, revisions, Box.whole(entry.case.shape))
    if entry.held_out:
        mask.forget(~held_out_voxels(entry))
    return mask


def taught(store: Store, entry: SnapshotCase) -> Mask:
    """What trains of a case, pseudo masks included once the snapshot has them."""
    mask = compose(store, entry.revisions, Box.whole(entry.case.shape), pseudo=True)
    for box in entry.held_out:
        mask.forget(box.slices)
    mask.forget(mask.origin == Origin.DISPUTED)
    return mask


def or_nothing(segment: Callable[[Volume], np.ndarray], scan: Volume, case: str, faults: dict[str, str]) -> np.ndarray:
    """A scan that cannot be aligned scores as one in which nothing was found, and is noted in `faults`."""
    try:
        return segment(scan)
    except Unaligned as error:
        faults[case] = error.fault
        return np.zeros(scan.geometry.shape, np.uint8)


def held_out_voxels(entry: SnapshotCase) -> np.ndarray:
    held = np.zeros(entry.case.shape, bool)
    for box in entry.held_out:
        held[box.slices] = True
    return held


def score_case(
    entry: SnapshotCase, truth: Mask, predicted: np.ndarray, geometry: Geometry, structures: dict[int, str]
) -> list[Row]:
    rows = []
    for value, name in structures.items():
        drawn, found, covered = truth.labels == value, predicted == value, truth.covers(value)
        if scores := score(drawn, found, geometry, covered):
            rows.append(Row(entry.case.name, entry.case.patient, name, scores, not (found & covered).any()))
    return rows


def worst_slices(
    truth: Mask, predicted: np.ndarray, geometry: Geometry, axis: int, structures: Collection[int]
) -> list[Miss]:
    """The slices on `axis` with the most area wrong. By Dice, a structure's tips would always lead."""
    others = tuple(other for other in range(3) if other != axis)
    drawn, found = among(truth.labels, structures), np.zeros(predicted.shape, bool)
    for value in structures:
        found |= (predicted == value) & truth.covers(value)
    drawn &= truth.origin != np.uint8(Origin.DISPUTED)
    same = truth.labels == predicted
    wrong, shared, true, guessed = (
        np.count_nonzero(where, others) for where in ((drawn | found) & ~same, drawn & same, drawn, found)
    )
    area = float(geometry.spacing[list(others)].prod())
    return [
        Miss(truth.box.cut(axis, n), area * int(wrong[n]), float(2 * shared[n] / (true[n] + guessed[n])))
        for n in np.argsort(-wrong, kind="stable")[:WORST_SLICES].tolist()
        if wrong[n]
    ]


class Duel(NamedTuple):
    """Two models' mean Dice on the same masks."""

    own: float
    rival: float
    interval: tuple[float, float] | None
    """The 95% interval of the first less the second. None with fewer than three patients."""


def compare(first: Iterable[Row], second: Iterable[Row]) -> Duel | None:
    """Over the same rows. Rightly finding nothing where the other found something scores 1."""
    dice = [{(row.patient, row.case, row.structure): row.scores.dice for row in rows} for rows in (first, second)]
    if not (keys := sorted(dice[0].keys() | dice[1].keys())):
        return None
    one, other = (np.array([model.get(key, 1.0) for key in keys]) for model in dice)
    bounds = interval((one - other)[:, None], [patient for patient, *_ in keys])
    return Duel(float(one.mean()), float(other.mean()), None if bounds is None else (bounds.item(0), bounds.item(1)))


def _scored_slices(entry: SnapshotCase) -> list[Revision]:
    """The revision behind each slice that scores."""
    makers = slice_makers(entry.revisions, entry.case.shape)
    held = [makers[box.axis][box.start[box.axis]] for box in entry.held_out]
    return [entry.revisions[index] for index in held or np.concatenate(makers) if index >= 0]


def _groups(rows: Sequence[Row], keys: Sequence[str]) -> dict[str, Group]:
    members = defaultdict(list)
    for row, key in zip(rows, keys, strict=True):
        members[key].append(row)
    return {key: Group.of(group) for key, group in members.items()}


def grouped(values: list[str], *, may_be_measure: bool) -> dict[str, str]:
    """The group of each known value, in the order to show them. `values` has one for each case."""
    known = sorted(value for value in values if value.casefold() not in BLANKS)
    try:
        numbers = {value: float(value.replace(",", ".")) for value in known}
    except ValueError:
        numbers = {}
    if may_be_measure and len(set(numbers.values())) > QUARTILES and all(map(math.isfinite, numbers.values())):
        return _by_quartile(known, numbers)
    spelling = {value.casefold(): value for value in reversed(known)}
    counts = Counter(value.casefold() for value in known)
    if len(counts) > MOST_GROUPS:
        spelling = {key: spelling[key] for key, count in counts.most_common(MOST_GROUPS - 1) if count > 1}
    if not spelling:
        return {}
    in_order = sorted(known, key=lambda value: (value.casefold() not in spelling, numbers.get(value, 0), value))
    return {value: spelling.get(value.casefold(), "all others") for value in in_order}


def _by_quartile(values: list[str], numbers: dict[str, float]) -> dict[str, str]:
    edges = np.quantile([numbers[value] for value in values], np.arange(1, QUARTILES) / QUARTILES, method="lower")
    members = defaultdict(list)
    for value in sorted(numbers, key=numbers.__getitem__):
        members[np.searchsorted(edges, numbers[value])].append(value)
    spans = [(group[0] if len(group) == 1 else f"{group[0]} to {group[-1]}", group) for group in members.values()]
    return {value: span for span, group in spans for value in group}
