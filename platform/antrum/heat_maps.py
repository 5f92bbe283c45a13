"""Surface errors in colour: as a figure to turn in a browser, and as mesh files."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from antrum.imaging.geometry import Volume
from antrum.ledger.masks import Mask
from antrum.metrics.surface_errors import HeatMap, heat_map
from antrum.outbox import outbox

MOST_MM = 5.0
SCALE = np.array([(49, 54, 149), (116, 173, 209), (255, 255, 191), (244, 109, 67), (165, 0, 38)])
"""From blue at no error to red at `MOST_MM`, by way of a light yellow, so that colour-blind readers can follow it."""
UNKNOWN = (150, 150, 150)
VTK_HEADER = "# vtk DataFile Version 4.2\nAntrum SPACE=LPS\nBINARY\nDATASET POLYDATA\n"
SHOWN_POINTS = 60_000
"""For all structures together, so that a browser turns them smoothly."""


Maps = Mapping[str, HeatMap | None]
"""By the structure's name. None for one that was not found."""


def heat_maps(truth: Mask, predicted: Volume, structures: Mapping[int, str]) -> Maps:
    return {
        name: heat_map(truth.labels == value, predicted.voxels == value, predicted.geometry, truth.covers(value))
        for value, name in structures.items()
    }


def colours(errors: np.ndarray) -> np.ndarray:
    steps = np.linspace(0, MOST_MM, len(SCALE))
    shades = np.column_stack([np.interp(errors.clip(max=MOST_MM), steps, channel) for channel in SCALE.T])
    return np.where(np.isnan(errors)[:, None], UNKNOWN, shades).round().astype(np.uint8)


def scene(traces: list[Any]) -> Any:
    """A Plotly figure of meshes in the patient's space, seen from the front."""
    from plotly.graph_objects import Figure

    axes = {f"{axis}axis": {"title": title} for axis, title in zip("xyz", ("R to L", "A to P", "I to S"), strict=True)}
    view = axes | {"aspectmode": "data", "camera": {"eye": {"x": 0.8, "y": -1.9, "z": 0.5}}}
    layout = {"scene": view, "height": 420, "margin": dict.fromkeys("lrtb", 0), "legend": {"x": 0}}
    return Figure(traces, layout)


def trace(name: str, points: np.ndarray, faces: np.ndarray, **style: Any) -> Any:
    from plotly.graph_objects import Mesh3d

    corners = dict(zip("xyzijk", (*points.T, *faces.T), strict=True))
    lighting = {"ambient": 0.45, "diffuse": 0.8}
    return Mesh3d(**corners, **style, name=escape(name), showlegend=True, lighting=lighting)  # Plotly reads tags in it


def figure(maps: Maps) -> Any:
    traces = []
    for name, whole in ((name, whole) for name, whole in maps.items() if whole):
        points, faces, errors = whole.simplified(SHOWN_POINTS // len(maps))
        known = np.isfinite(shown := errors.clip(max=MOST_MM))[faces].all(1)
        coloured = {"intensity": np.nan_to_num(shown), "coloraxis": "coloraxis", "hovertemplate": "%{intensity:.1f} mm"}
        traces += [trace(name, points, faces[known], **coloured)] if known.any() else []
        grey = {"color": f"rgb{UNKNOWN}", "hoverinfo": "name"}
        traces += [] if known.all() else [trace(f"{name}, not labelled", points, faces[~known], **grey)]
    shades = [f"rgb{tuple(shade)}" for shade in SCALE.tolist()]
    return scene(traces).update_coloraxes(colorscale=shades, cmin=0, cmax=MOST_MM, colorbar={"title": "mm"})


def write(maps: Maps, folder: Path, case: str, *, overwrite: bool) -> None:
    """`CASE/STRUCTURE.vtk`, with each point's error and its colour. A structure that was missed has an empty one."""
    nothing = HeatMap(np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0))
    with outbox(folder / case, overwrite=overwrite) as scratch:
        for name, own in maps.items():
            (scratch / f"{name}.vtk").write_bytes(_vtk(own or nothing))


def _vtk(own: HeatMap) -> bytes:
    """VTK's legacy binary format. 3D Slicer takes the space from its title."""
    points, faces = len(own.points), len(own.faces)
    errors = np.nan_to_num(own.errors, nan=-1, posinf=MOST_MM)
    parts = {
        f"{VTK_HEADER}POINTS {points} float": own.points.astype(">f4"),
        f"POLYGONS {faces} {4 * faces}": np.insert(own.faces, 0, 3, axis=1).astype(">i4"),
        f"POINT_DATA {points}\nCOLOR_SCALARS RGB 3": colours(own.errors),
        f"FIELD FieldData 1\nerror_mm 1 {points} float": errors.astype(">f4"),
    }
    return b"".join(f"{heading}\n".encode() + values.tobytes() + b"\n" for heading, values in parts.items())
