"""Learning curves, as a piece of a page that loads nothing."""

from collections.abc import Sequence
from html import escape
from itertools import product

from antrum.experiments.curves import Curve
from antrum.imaging.colours import colour

COSTS = {"slices": "labelled slices", "minutes": "estimated expert minutes"}
SCORES = {"dice": "mean Dice", "asd_mm": "median surface distance, mm"}
DASHES = ("solid", "dash", "dot")
SOLID_CURVES = 6


def plotted(curves: Sequence[Curve]) -> str:
    """Bars reach from the lowest seed to the highest."""
    from plotly.subplots import make_subplots

    figure = make_subplots(2, 2, horizontal_spacing=0.08, vertical_spacing=0.1)
    for (row, score), (column, cost) in product(enumerate(SCORES, 1), enumerate(COSTS, 1)):
        for number, curve in enumerate(curves):
            spreads = [getattr(point, score) for point in curve.points]
            figure.add_scatter(
                x=[getattr(point, cost) for point in curve.points],
                y=[spread.mean for spread in spreads],
                error_y={
                    "array": [max(spread.values) - spread.mean for spread in spreads],
                    "arrayminus": [spread.mean - min(spread.values) for spread in spreads],
                    "thickness": 1,
                },
                name=escape(curve.name, quote=False),  # Plotly reads tags in it
                legendgroup=str(number),
                showlegend=row == column == 1,
                line={"color": f"rgb{colour(number + 1)}", "dash": DASHES[number // SOLID_CURVES % len(DASHES)]},
                row=row,
                col=column,
            )
        figure.update_xaxes(title=COSTS[cost], type="log", minorloglabels="complete", row=row, col=column)
        kind = "linear" if score == "dice" else "log"
        figure.update_yaxes(title=SCORES[score], type=kind, minorloglabels="complete", row=row, col=column)
    legend = {"orientation": "h", "y": 1.02, "yanchor": "bottom"}
    figure.update_layout(template="plotly_white", height=760, legend=legend, margin={"t": 40, "l": 60, "r": 10})
    return str(figure.to_html(full_html=False, config={"displayModeBar": False}, div_id="curves"))
