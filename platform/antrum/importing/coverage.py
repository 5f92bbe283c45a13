"""Which slices a mask file labels. Slices that were never drawn must not become background."""

from typing import NamedTuple

import numpy as np

from antrum.errors import AntrumError
from antrum.imaging import sparse
from antrum.imaging.geometry import PLANES, Geometry
from antrum.imaging.sparse import Slices
from antrum.importing.drawing import Drawing, limited
from antrum.importing.options import ImportOptions, Question
from antrum.reports import ranges

FEWEST_INTERRUPTIONS = 2
"""To take one structure for sparse in a mask that is otherwise not."""
REMEDY = "Give --sparse if the other slices are not labelled, or --dense if they are empty on purpose."


class Covered(NamedTuple):
    scope: frozenset[int]
    slices: Slices


def described(slices: Slices, geometry: Geometry) -> str:
    return " and ".join(
        f"{len(indices)} of {geometry.shape[axis]} {geometry.plane(axis)} slices ({ranges(indices.tolist())})"
        for axis, indices in slices.items()
    )


def axis_of(plane: str, geometry: Geometry) -> int:
    return geometry.orientation.axes[PLANES.index(plane)]


def coverage(drawing: Drawing, geometry: Geometry, structures: dict[int, str], options: ImportOptions) -> list[Covered]:
    labels, every = drawing.labels, {0: np.arange(geometry.shape[0])}
    scope = frozenset(drawing.scope if options.coverage == "dense" else drawing.scope - drawing.unsure or drawing.scope)
    if options.coverage == "dense":
        return [Covered(scope, every)]
    if drawing.known is not None and not drawing.known.all():
        return [Covered(scope, _stated(drawing, drawing.known))]
    if options.coverage == "sparse":
        return _drawn(drawing, scope, geometry, options.plane)
    slices, looks_sparse = sparse.guess(labels, geometry.spacing)
    if not slices:
        raise Question("the mask is empty.", "coverage", REMEDY)
    if looks_sparse:
        slices = _slices(labels, geometry, options.plane)
        raise Question(f"the mask is drawn on {described(slices, geometry)} only.", "coverage", REMEDY)
    if apart := _sparser(labels, scope, slices) if len(scope) > 1 else {}:
        value = min(apart)
        raise Question(f"{structures[value]} is drawn on {described(apart[value], geometry)} only.", "coverage", REMEDY)
    return [Covered(scope, every)]


def _slices(labels: np.ndarray, geometry: Geometry, plane: str | None) -> Slices:
    if not (plane and labels.any()):
        return sparse.guess(labels, geometry.spacing).slices
    return {(axis := axis_of(plane, geometry)): np.flatnonzero(sparse.profiles(labels)[axis])}


def _drawn(drawing: Drawing, scope: frozenset[int], geometry: Geometry, plane: str | None) -> list[Covered]:
    """Each file answers for its own slices, and a structure that was drawn apart from the others for its own."""
    found = []
    for group in filter(None, (scope & held for held in drawing.files)):
        labels = limited(drawing.labels, group)
        if not (slices := _slices(labels, geometry, plane)):
            continue
        apart = _sparser(labels, group, slices) or _skipping(labels, group, slices) if len(group) > 1 else {}
        found += [Covered(frozenset([value]), own) for value, own in apart.items()]
        if rest := group.difference(apart):
            found.append(Covered(rest, _slices(limited(labels, rest), geometry, plane) if apart else slices))
    return [covered for covered in found if covered.slices]


def _skipping(labels: np.ndarray, scope: frozenset[int], slices: Slices) -> dict[int, Slices]:
    """The structures that go on unchanged on both sides of a drawn slice that lacks them."""
    found = {}
    for value in scope if len(slices) == 1 else ():
        ((axis, drawn),) = slices.items()
        own = np.take(labels, drawn, axis) == value
        if sparse.interruptions(own, axis, profile := sparse.profiles(own)[axis]):
            found[value] = {axis: drawn[profile > 0]}
    return found


def _sparser(labels: np.ndarray, scope: frozenset[int], slices: Slices) -> dict[int, Slices]:
    """In a mask that is solid as a whole, the structures that were drawn on some slices only."""
    if len(slices) > 1:
        return {}
    ((main, drawn),), found = slices.items(), {}
    solid = bool((np.diff(drawn) == 1).mean() > 0.5) if len(drawn) > 1 else False
    for value in scope if solid else ():
        counts = sparse.profiles(own := labels == value)
        axis = sparse.drawn_axis(counts)
        if sparse.interruptions(own, axis, counts[axis]) >= FEWEST_INTERRUPTIONS and (
            axis != main or np.count_nonzero(counts[axis]) < len(drawn)
        ):
            found[value] = {axis: np.flatnonzero(counts[axis])}
    return found


def _stated(drawing: Drawing, known: np.ndarray) -> Slices:
    """The slices, on any axis, that the files hold whole."""
    slices = {axis: np.flatnonzero(known.all(tuple({0, 1, 2} - {axis}))) for axis in range(3)}
    left = drawing.labels > 0
    for axis, indices in slices.items():
        np.moveaxis(left, axis, 0)[indices] = False
    if left.any():
        raise AntrumError(
            f"{np.count_nonzero(left):,} drawn voxels lie on slices that are only partly labelled. "
            "Finish or clear those slices, or give --dense to take what is not labelled as background."
        )
    return {axis: indices for axis, indices in slices.items() if len(indices)}
