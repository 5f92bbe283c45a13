"""A study's tables and tests, from its folds' scores."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, stdev
from typing import Any

from antrum.evaluation import NEVER_MEASURES, UNKNOWN, grouped
from antrum.experiments.folds import Fold
from antrum.experiments.label_counts import Series, series
from antrum.experiments.protocol import Experiment, Study
from antrum.experiments.results import Arm, Measures, Row, Shown, chosen, teaching
from antrum.experiments.space import Point
from antrum.experiments.testing import together
from antrum.ledger.records import Snapshot
from antrum.metrics.significance import Tests, compared


@dataclass(frozen=True)
class Spread:
    values: list[float | None]
    """By fold, or in a breakdown by patient. None for a fold that failed or had nothing to score."""
    mean: float | None
    deviation: float | None
    """The sample's."""

    @classmethod
    def of(cls, values: Iterable[float | None]) -> "Spread":
        values = list(values)
        known = [value for value in values if value is not None]
        return cls(values, fmean(known) if known else None, stdev(known) if len(known) > 1 else None)


@dataclass(frozen=True)
class Comparison:
    first: str
    second: str
    difference: float
    """The second's mean Dice per slice less the first's."""
    tests: Tests

    @classmethod
    def of(cls, names: Sequence[str], first: Spread, second: Spread, *, paired: bool) -> "Comparison | None":
        sides = [first.values, second.values]
        if paired:
            both = [pair for pair in zip(*sides, strict=True) if None not in pair]
            sides = [[pair[side] for pair in both] for side in range(2)]
        one, other = ([value for value in side if value is not None] for side in sides)
        return (
            cls(names[0], names[1], fmean(other) - fmean(one), compared(one, other, paired=paired))
            if one and other
            else None
        )


@dataclass(frozen=True)
class Breakdown:
    groups: dict[str, Spread]
    comparisons: list[Comparison]


@dataclass(frozen=True)
class ArmReport:
    name: str
    settings: Point
    recipe: dict[str, Any] | None
    plan: str | None
    steps: list[int]
    pseudo_slices: list[int]
    seconds: float
    validation_dice: float | None
    errors: dict[int, str]
    """By fold."""
    final: dict[str, Spread]
    raw: dict[str, Spread]
    """By measure, after post-processing and before."""
    structures: dict[str, Spread]
    breakdown: dict[str, Breakdown]
    shown: list[Shown]
    rows: list[Row]


@dataclass(frozen=True)
class ExperimentReport:
    name: str
    title: str
    folds: list[Fold]
    arms: list[ArmReport]
    lead: str | None
    """The name of the arm that is best on validation, or with no validation the last."""
    comparisons: list[Comparison]
    by_labels: list[Series]


@dataclass(frozen=True)
class Report:
    title: str
    experiments: list[ExperimentReport]
    notes: list[str]


def report(
    study: Study, snapshot: Snapshot, folds: Mapping[str, list[Fold]], arms: Mapping[str, list[Arm]], notes: list[str]
) -> Report:
    attributes = {entry.case.name: entry.case.attributes for entry in snapshot.cases}
    reports: dict[str, ExperimentReport] = {}
    for experiment in study.experiments:
        own = [_arm(arm, attributes, study.breakdown) for arm in arms[experiment.name]]
        lead = own[arms[experiment.name].index(chosen(arms[experiment.name]))] if own else None
        pairs = [((other.name, lead.name), other, lead) for other in own if lead and other is not lead]
        if lead and (earlier := _built_on(study, experiment, folds, arms)):
            before = reports[earlier[0]].arms[earlier[1]]
            pairs.append(
                ((f"{earlier[0]} {before.name}".strip(), f"{experiment.name} {lead.name}".strip()), before, lead)
            )
        comparisons = [
            Comparison.of(names, *(arm.final["slice_dice"] for arm in two), paired=True) for names, *two in pairs
        ]
        reports[experiment.name] = ExperimentReport(
            experiment.name,
            experiment.title,
            folds[experiment.name],
            own,
            lead.name if lead else None,
            [*filter(None, comparisons)],
            series(arms[experiment.name]),
        )
    return Report(study.title, list(reports.values()), notes)


def _built_on(
    study: Study, experiment: Experiment, folds: Mapping[str, list[Fold]], arms: Mapping[str, list[Arm]]
) -> tuple[str, int] | None:
    """The experiment and the arm to compare this one's lead with: its teacher's, or a like experiment's before it."""
    tests, recipe = [fold.test for fold in folds[experiment.name]], chosen(arms[experiment.name]).recipe
    before = reversed(study.experiments[: study.experiments.index(experiment)])
    for source in (study.named(experiment.teacher), study.named(experiment.start), *before):
        if (
            source
            and source.structures == experiment.structures
            and arms[source.name]
            and [fold.test for fold in folds[source.name]] == tests
        ):
            taught = recipe and source in map(study.named, (experiment.teacher, experiment.start))
            arm = teaching(arms[source.name], recipe) if recipe and taught else chosen(arms[source.name])
            return source.name, arms[source.name].index(arm)
    return None


def _by_patient(rows: Iterable[Row], stage: str = "final", measure: str = "slice_dice") -> list[float]:
    values = defaultdict(list)
    for row in rows:
        if (value := getattr(getattr(row, stage), measure)) is not None:
            values[row.patient].append(value)
    return [fmean(own) for own in values.values()]


def _arm(arm: Arm, attributes: Mapping[str, dict[str, str]], columns: Iterable[str]) -> ArmReport:
    tested = [together([fold.tested[arm.prompt]] if fold.tested else []) for fold in arm.folds]
    whole = together(tested)

    def spread(stage: str, measure: str, structure: str | None = None) -> Spread:
        chosen_rows = ([row for row in fold.rows if structure in (None, row.structure)] for fold in tested)
        return Spread.of(Spread.of(_by_patient(rows, stage, measure)).mean for rows in chosen_rows)

    breakdowns = {name: _breakdown(whole.rows, attributes, name.casefold()) for name in columns}
    return ArmReport(
        name=arm.name,
        settings=arm.settings,
        recipe=arm.recipe.model_dump(mode="json", exclude_defaults=True) if arm.recipe else None,
        plan=next((fold.plan for fold in arm.folds if fold.plan), None),
        steps=[fold.steps for fold in arm.folds],
        pseudo_slices=[fold.pseudo_slices for fold in arm.folds],
        seconds=sum(fold.seconds for fold in arm.folds),
        validation_dice=arm.validation_dice,
        errors={number: fold.error for number, fold in enumerate(arm.folds, start=1) if fold.error},
        final={measure: spread("final", measure) for measure in Measures._fields},
        raw={measure: spread("raw", measure) for measure in Measures._fields},
        structures={
            name: spread("final", "slice_dice", name) for name in dict.fromkeys(row.structure for row in whole.rows)
        },
        breakdown={name: breakdown for name, breakdown in breakdowns.items() if breakdown.groups},
        shown=whole.shown,
        rows=whole.rows,
    )


def _breakdown(rows: list[Row], attributes: Mapping[str, dict[str, str]], column: str) -> Breakdown:
    values = {row.case: attributes[row.case].get(column, "").strip() for row in rows}
    named = grouped(list(values.values()), may_be_measure=column not in NEVER_MEASURES)
    members = {
        name: [row for row in rows if named.get(values[row.case], UNKNOWN) == name]
        for name in (*named.values(), UNKNOWN)
    }
    groups = {name: Spread.of(_by_patient(own)) for name, own in members.items() if own and named}
    pairs = combinations([name for name in groups if name != UNKNOWN and groups[name].deviation is not None], 2)
    comparisons = (Comparison.of(pair, *(groups[name] for name in pair), paired=False) for pair in pairs)
    return Breakdown(groups, [*filter(None, comparisons)])
