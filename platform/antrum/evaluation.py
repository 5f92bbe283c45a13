"""Scoring a model's masks against people's."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry
from antrum.ledger.masks import Mask, compose, slice_makers
from antrum.ledger.records import Revision, Snapshot, SnapshotCase
from antrum.metrics.intervals import interval
from antrum.metrics.scores import Scores, score
from antrum.store import Store

MOST_GROUPS = 24
"""An attribute with more values than this is a measure or an identifier: numbers go into quartiles, text is left out."""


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
        roles = sorted({f"{entry.case.role} patients" for entry in entries if not entry.held_out})
        if any(entry.held_out for entry in entries):
            roles.append("held-out slices of training patients, until validation patients have labels")
        makers = [revision for entry in entries for revision in _scored_slices(entry)]
        corrected = sum(revision.model is not None for revision in makers)
        attributes = {entry.case.name: entry.case.attributes for entry in entries}
        breakdown = {}
        for name in sorted({name for known in attributes.values() for name in known}):
            if values := _grouped([attributes[row.case].get(name, "") for row in rows]):
                breakdown[name] = _groups(rows, values)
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


def compare(first: Iterable[Row], second: Iterable[Row]) -> tuple[float, float] | None:
    """Two models' mean Dice over the same rows. Rightly finding nothing where the other found something scores 1."""
    dice = [{(row.case, row.structure): row.scores.dice for row in rows} for rows in (first, second)]
    if not (keys := sorted(dice[0].keys() | dice[1].keys())):
        return None
    one, other = (float(np.mean([model.get(key, 1.0) for key in keys])) for model in dice)
    return one, other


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


def _grouped(values: list[str]) -> list[str] | None:
    """The group of each value, or None if they fall into none."""
    numbers: Any
    try:
        numbers = np.array([value.replace(",", ".") or "nan" for value in values], float)
    except ValueError:
        numbers = None
    if numbers is None or len(set(values)) <= 4:
        return [value or "unknown" for value in values] if len(set(values)) <= MOST_GROUPS else None
    edges = np.nanquantile(numbers, (0.25, 0.5, 0.75), method="lower")
    quartile = np.where(np.isnan(numbers), -1, np.searchsorted(edges, numbers))
    names = {q: f"{numbers[quartile == q].min():g} to {numbers[quartile == q].max():g}" for q in set(quartile) - {-1}}
    return [names.get(q, "unknown") for q in quartile]
