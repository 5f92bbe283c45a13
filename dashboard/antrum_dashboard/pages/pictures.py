"""A model's masks of its validation cases, as pictures: its worst slices, and a surface."""

import numpy as np
import streamlit as st
from PIL import Image

from antrum import champions, overview
from antrum.evaluation import Miss, Prediction, reference
from antrum.imaging.box import Box
from antrum.imaging.colours import colour
from antrum.imaging.geometry import Volume
from antrum.ledger import cases, revisions
from antrum.ledger.masks import Origin, compose
from antrum.ledger.records import SnapshotCase
from antrum_dashboard.pages import ui
from antrum_dashboard.pages.ui import Visit
from antrum_dashboard.screen import Screen

WORST, ACROSS = 8, 4
PICTURE_PIXELS = 420
MARGIN_VOXELS = 16
AGREED, MISSED, EXTRA = (255, 255, 255), (213, 94, 0), (86, 180, 233)
MESH_VOXELS = 400_000
"""For all structures together, so that a browser turns them smoothly."""
COLOURINGS = ("Structure", "Surface error")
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
    from antrum import heat_maps
    from antrum.imaging.meshes import mesh

    project = visit.project
    if not (made := champions.predictions(project, version)):
        ui.text(NOTHING, "note")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Validation case", made, key="of", bind="query-params", width=320)
        by = st.segmented_control(
            "Colour by", COLOURINGS, default=COLOURINGS[0], required=True, key="colour", bind="query-params"
        )
    with project.ledger.read() as db:
        case = cases.get(db, name)
        entry = SnapshotCase(case, tuple(revisions.of_case(db, case)), made[name].held_out)
    labels, geometry = project.store.get_array(made[name].labels), project.store.get_geometry(case.scan)
    names, caption = project.structures(), "The model's mask, in mm."
    if by == COLOURINGS[0]:
        meshes = {value: mesh(labels == value, geometry, MESH_VOXELS // len(names)) for value in names}
        figure = heat_maps.scene(
            [
                heat_maps.trace(names[v], *own, color=f"rgb{colour(v)}", hoverinfo="name")
                for v, own in meshes.items()
                if own
            ]
        )
    else:
        figure = heat_maps.figure(heat_maps.heat_maps(reference(project.store, entry), Volume(labels, geometry), names))
        caption = "The model's mask, coloured by its distance from people's. It is grey where no mask validated it."
    if not figure.data:
        ui.text("This version found nothing in that case.", "note")
        return
    st.plotly_chart(figure, config={"displaylogo": False})
    ui.text(f"{caption} Drag to turn it, and click a name to hide a structure.")
