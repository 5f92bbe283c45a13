"""Masks drawn on the regular grid of a tilted or uneven scan, which shows some of the scan's slices several times."""

from dataclasses import replace

import numpy as np

from antrum.imaging import formats
from antrum.imaging.align import fits
from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry, Volume
from antrum.imaging.regrid import from_regular, is_regular, regular_grid, repeats
from antrum.importing.drawing import Drawing, limited, read_drawing
from antrum.importing.edits import exported
from antrum.importing.task import Errand
from antrum.ledger.masks import compose
from antrum.store import Store


def on_regular_grid(errand: Errand, geometry: Geometry) -> bool:
    if is_regular(geometry):
        return False
    grids = (formats.read_geometry(file.source) for file in errand.task.masks)
    return all(own and not fits(own, geometry) and fits(own, regular_grid(geometry)) for own in grids)


def read_repeated(errand: Errand, store: Store, geometry: Geometry) -> Drawing:
    """Each slice comes from whichever of its repeats was drawn on last, as far as the exports show."""
    grid = regular_grid(geometry)
    drawing = read_drawing(errand, Volume(np.broadcast_to(0, grid.shape), grid))
    masks = (compose(store, b.seen, Box.whole(geometry.shape), pseudo=b.pseudo) for b in exported(errand.past))
    labels, lost, inside = np.zeros(geometry.shape, np.uint8), 0, 0
    states = [limited(mask.labels, drawing.scope) for mask in masks] or [labels.copy()]
    for index, planes in enumerate(map(list, repeats(drawing.labels, geometry))):
        ages = [next((n for n, old in enumerate(states) if (old[index] == plane).all()), -1) for plane in planes]
        labels[index] = planes[np.argmin(ages)]
        lost += any(age < 0 and (plane != labels[index]).any() for age, plane in zip(ages, planes, strict=True))
        inside += sum(map(np.count_nonzero, planes))
    if lost:
        drawing.notes.append(f"{lost} of the scan's slices are drawn differently on their repeats; the nearest counts")
    if (outside := np.count_nonzero(drawing.labels) - inside) > 0:
        drawing.notes.append(f"{outside:,} voxels are drawn beside the scan, and have no place in it")
    known = None if drawing.known is None else from_regular(drawing.known, geometry)
    return replace(drawing, labels=labels, known=known)
