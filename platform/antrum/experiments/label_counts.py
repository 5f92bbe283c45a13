"""Scores by how many patients were labelled, as Sahu et al. tabulate and plot them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from statistics import fmean
from typing import Any

import numpy as np

from antrum.experiments.results import Arm, Row
from antrum.imaging.colours import colour
from antrum.recipes import worded

LABELLED, BY = "labelled", "by"
"""Among an arm's settings, beside those of its recipe."""
WAYS = {"propagation": "registration network", "": "segmentation network"}
"""By an arm's prompt."""
ENOUGH_MM = 1.0
PLOTTED_MM = 5
"""One miss would flatten all the other violins."""
PLOTTED = {"dice": "Dice", "asd_mm": f"average surface distance, up to {PLOTTED_MM} mm"}


@dataclass(frozen=True)
class Summary:
    """Over the test cases of all folds."""

    values: list[float]
    mean: float
    deviation: float | None
    median: float
    interquartile_range: float

    @classmethod
    def of(cls, values: list[float]) -> "Summary":
        low, middle, high = np.percentile(values, (25, 50, 75)).tolist()
        return cls(
            values, fmean(values), float(np.std(values, ddof=1)) if len(values) > 1 else None, middle, high - low
        )


@dataclass(frozen=True)
class Series:
    """The arms that differ in their labels alone."""

    name: str
    counts: list[int]
    scores: dict[str, dict[int, dict[str, Summary]]]
    """By structure, count and measure. A count is missing where all its folds failed."""
    fewest: dict[str, int | None]
    """By structure, the fewest labelled patients with which the median surface distance is under `ENOUGH_MM`."""
    folding: dict[int, float]


def series(arms: Sequence[Arm]) -> list[Series]:
    families: dict[str, list[Arm]] = defaultdict(list)
    for arm in (arm for arm in arms if LABELLED in arm.settings):
        others = {name: value for name, value in arm.settings.items() if name not in (LABELLED, BY)}
        families[", ".join(filter(None, (worded(others), arm.settings.get(BY))))].append(arm)
    return [_series(name, family) for name, family in families.items()]


def _series(name: str, arms: list[Arm]) -> Series:
    rows: dict[str, dict[int, list[Row]]] = defaultdict(lambda: defaultdict(list))
    folding = {}
    for arm in arms:
        for row in (row for fold in arm.folds if fold.tested for row in fold.tested[arm.prompt].rows):
            rows[row.structure][arm.settings[LABELLED]].append(row)
        if arm.prompt and (shares := [fold.folding for fold in arm.folds if fold.folding is not None]):
            folding[arm.settings[LABELLED]] = fmean(shares)
    scores = {
        structure: {
            count: {measure: Summary.of([getattr(row.final, measure) for row in own]) for measure in PLOTTED}
            for count, own in by_count.items()
        }
        for structure, by_count in rows.items()
    }
    fewest = {
        structure: min((count for count, own in by_count.items() if own["asd_mm"].median < ENOUGH_MM), default=None)
        for structure, by_count in scores.items()
    }
    return Series(name, [arm.settings[LABELLED] for arm in arms], scores, fewest, folding)


def violins(own: Series) -> Any:
    from plotly.subplots import make_subplots

    figure = make_subplots(1, len(PLOTTED), horizontal_spacing=0.08)
    for column, (measure, title) in enumerate(PLOTTED.items(), start=1):
        for number, (structure, by_count) in enumerate(own.scores.items(), start=1):
            x, y = zip(*((str(n), v) for n, each in by_count.items() for v in each[measure].values), strict=True)
            named = {"name": escape(structure), "legendgroup": str(number), "offsetgroup": str(number)}
            style = {"line_color": f"rgb{colour(number)}", "box_visible": True, "spanmode": "hard", "points": False}
            figure.add_violin(
                x=x,
                y=y,
                **named,
                **style,
                scalemode="width",
                scalegroup=f"{column} {number}",
                showlegend=column == 1,
                row=1,
                col=column,
            )
        figure.update_xaxes(title="labelled patients", type="category", row=1, col=column)
        figure.update_yaxes(title=title, rangemode="tozero", row=1, col=column)
    figure.update_yaxes(range=(0, PLOTTED_MM), row=1, col=len(PLOTTED))
    figure.add_hline(ENOUGH_MM, line={"dash": "dot", "width": 1}, row=1, col=len(PLOTTED))
    legend = {"orientation": "h", "y": 1.02, "yanchor": "bottom"}
    return figure.update_layout(
        template="plotly_white", violinmode="group", height=400, legend=legend, margin={"t": 40, "l": 60, "r": 10}
    )
