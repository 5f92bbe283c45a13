"""A model's masks of its validation cases, as pictures: its worst slices, and a surface."""

from html import escape

import numpy as np
import streamlit as st
from PIL import Image

from antrum import champions, overview
from antrum.evaluation import Miss, Prediction
from antrum.imaging.box import Box
from antrum.imaging.colours import colour
from antrum.ledger import cases, revisions
from antrum.ledger.masks import Origin, compose
from antrum_dashboard.pages import ui
from antrum_dashboard.pages.ui import Visit
from antrum_dashboard.screen import Screen

WORST, ACROSS = 8, 4
PICTURE_PIXELS = 420
MARGIN_VOXELS = 16
AGREED, MISSED, EXTRA = (255, 255, 255), (213, 94, 0), (86, 180, 233)
MESH_VOXELS = 400_000
"""For all structures together, so that a browser turns them smoothly."""
NOTHING = "No validation patient or slice had a mask when this version was trained."


def worst_slices(visit: Visit, version: int) -> None:
    made = champions.predictions(visit.project, version).values()
    worst = sorted(((miss, own) for own in made for miss in own.worst), key=lambda pair: -pair[0].wrong_mm2)[:WORST]
    if not worst:
        ui.text("It got every validation slice right." if made else NOTHING, "note")
        return
    ui.text("The validation slices with the most area wrong. Orange: missed. Blue: extra or mistaken. Pale: agreed.")
    columns = [column for _ in range(0, len(worst), ACROSS) for column in st.columns(ACROSS)]
    for number, (column, (miss, own)) in enumerate(zip(columns, worst, strict=False)):
        picture, screen = _picture(visit, miss, own)
        with column:
            st.image(picture, width="stretch", output_format="PNG")
            where = f"{own.case}, {overview.place(screen.geometry, miss.box)}"
            link = ui.link(where, "", **ui.slice_query(own.case, screen.geometry, miss.box))
            ui.table(f"worst{number}", [f"{miss.wrong_mm2:,.0f} mm² wrong, Dice {miss.dice:.2f}"], [[link]])


def _picture(visit: Visit, miss: Miss, made: Prediction) -> tuple[Image.Image, Screen]:
    """A square around both masks, in true proportions."""
    store = visit.project.store
    with visit.project.ledger.read() as db:
        history = revisions.of_case(db, case := cases.get(db, made.case))
    screen, truth = Screen(store.get_geometry(case.scan)), compose(store, history, miss.box)
    found = store.get_array(made.labels, miss.box.slices) * (truth.origin != Origin.UNLABELLED)
    arrays = store.get_voxels(case.scan, miss.box.slices), truth.labels, found
    plane = screen.plane(miss.box)
    values, drawn, found = (screen.turn.upright(array).squeeze(plane) for array in arrays)
    whole = (1, *values.shape)
    _, *crop = (
        (Box.around((drawn | found)[None]) or Box.whole(whole)).grown((0, MARGIN_VOXELS, MARGIN_VOXELS), whole).slices
    )
    values, drawn, found = (array[*crop] for array in (values, drawn, found))
    pixels = np.interp(values, np.percentile(values, (0.5, 99.5)), (0, 220))[..., None].repeat(3, 2)
    for where, tint, share in (
        ((drawn > 0) & (drawn == found), AGREED, 0.35),
        ((drawn > 0) & (found == 0), MISSED, 0.8),
        ((found > 0) & (drawn != found), EXTRA, 0.8),
    ):
        pixels[where] += share * (tint - pixels[where])
    extent = np.delete(screen.geometry.spacing[list(screen.turn.axes)], plane) * values.shape
    height, width = np.maximum(PICTURE_PIXELS * extent / extent.max(), 1).astype(int).tolist()
    square = Image.new("RGB", (PICTURE_PIXELS,) * 2)
    scaled = Image.fromarray(pixels.astype(np.uint8)).resize((width, height), Image.Resampling.NEAREST)
    square.paste(scaled, ((PICTURE_PIXELS - width) // 2, (PICTURE_PIXELS - height) // 2))
    return square, screen


def surface(visit: Visit, version: int) -> None:
    from plotly.graph_objects import Figure, Mesh3d

    from antrum.imaging.meshes import mesh

    project = visit.project
    if not (made := champions.predictions(project, version)):
        ui.text(NOTHING, "note")
        return
    name = st.selectbox("Validation case", made, key="of", bind="query-params", width=320)
    with project.ledger.read() as db:
        geometry = project.store.get_geometry(cases.get(db, name).scan)
    labels, names, figure = project.store.get_array(made[name].labels), project.structures(), Figure()
    for value, structure in names.items():
        if found := mesh(labels == value, geometry, MESH_VOXELS // len(names)):
            corners = dict(zip("xyzijk", (*found.points.T, *found.faces.T), strict=True))
            style = {"color": f"rgb{colour(value)}", "lighting": {"ambient": 0.45, "diffuse": 0.8}, "hoverinfo": "name"}
            figure.add_trace(Mesh3d(**corners, **style, name=escape(structure), showlegend=True))
    if not figure.data:
        ui.text("This version found nothing in that case.", "note")
        return
    axes = {f"{axis}axis": {"title": title} for axis, title in zip("xyz", ("R to L", "A to P", "I to S"), strict=True)}
    scene = axes | {"aspectmode": "data", "camera": {"eye": {"x": 0.8, "y": -1.9, "z": 0.5}}}
    figure.update_layout(scene=scene, height=420, margin=dict.fromkeys("lrtb", 0))
    st.plotly_chart(figure, config={"displaylogo": False})
    ui.text("The model's mask, in mm. Drag to turn it, and click a name to hide a structure.")
