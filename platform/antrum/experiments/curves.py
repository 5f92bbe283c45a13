"""A simulation's runs as learning curves, and how each compares with the baseline's."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from antrum.experiments.report import Spread
from antrum.experiments.simulation import Run, Simulation
from antrum.recipes import worded


@dataclass(frozen=True)
class Point:
    """One budget of one arm, over its seeds."""

    slices: float
    minutes: float
    dice: Spread
    asd_mm: Spread


@dataclass(frozen=True)
class Curve:
    name: str
    settings: str
    points: list[Point]
    area: Spread
    """The mean Dice under the curve, with slices on a logarithmic axis."""
    slices_to_match: list[float | None]
    minutes_to_match: list[float | None]
    """For each of the baseline's points, what this arm needs for that Dice. None if it never gets there."""
    errors: dict[int, str]
    """By seed. A run that failed is in no figure."""
    runs: dict[int, Run]


def curves(simulation: Simulation, runs: Sequence[Run]) -> list[Curve]:
    """`runs` come seed by seed, and then arm by arm."""
    made: list[Curve] = []
    for number, arm in enumerate(simulation.arms):
        own = dict(zip(simulation.seeds, runs[number :: len(simulation.arms)], strict=True))
        whole = [run for run in own.values() if not run.error]
        minutes = np.array([_minutes(simulation, run) for run in whole])
        points = [
            Point(
                float(np.mean([one.slices for one in rounds])),
                float(minutes[:, at].mean()),
                Spread.of([one.dice for one in rounds]),
                Spread.of([one.asd_mm for one in rounds]),
            )
            for at, rounds in enumerate(zip(*(run.rounds for run in whole), strict=True))
        ]
        dice, baseline = [point.dice.mean or 0 for point in points], made[0].points if made else points
        slices, spent = (
            [needed([getattr(point, cost) for point in points], dice, goal.dice.mean or 0) for goal in baseline]
            for cost in ("slices", "minutes")
        )
        areas = [
            area([r.slices for r in run.rounds], [r.dice for r in run.rounds], simulation.budgets) for run in whole
        ]
        errors = {seed: run.error for seed, run in own.items() if run.error}
        made.append(Curve(arm.name, worded(arm.recipe), points, Spread.of(areas), slices, spent, errors, own))
    return made


def _minutes(simulation: Simulation, run: Run) -> list[float]:
    spent = (
        sum(simulation.minutes_to_look + mm / simulation.mm_per_minute for mm in one.redrawn_mm) for one in run.rounds
    )
    return list(accumulate(spent))


def area(slices: Sequence[float], dice: Sequence[float], budgets: Sequence[int]) -> float:
    """Between the first and the last budget, for a run that may have overshot some."""
    at = np.log(budgets)
    heights = np.interp(at, np.log(slices), dice)
    return float(np.trapezoid(heights, at) / np.ptp(at) if len(at) > 1 else heights[0])


def needed(costs: Sequence[float], dice: Sequence[float], goal: float) -> float | None:
    """The cost at which a curve first reaches `goal`, on a logarithmic axis. Before its first point, that point's."""
    if (first := next((n for n, height in enumerate(dice) if height >= goal), None)) is None:
        return None
    around = slice(max(first - 1, 0), first + 1)
    return float(np.exp(np.interp(goal, dice[around], np.log(np.maximum(costs[around], 1e-9)))))
