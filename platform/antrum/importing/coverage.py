"""Which slices a mask file labels. Slices that were never drawn must not become background."""

from typing import NamedTuple

import numpy as np

from antrum.errors import AntrumError
from antrum.imaging import sparse
from antrum.imaging.geometry import PLANES, Geometry
from antrum.imaging.sparse import Slices
from antrum.importing.drawing import Drawing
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
    slices, looks_sparse = sparse.guess(labels)
    if not slices:
        if options.coverage == "sparse":
            return []
        raise Question("the mask is empty.", "coverage", REMEDY)
    if options.plane:
        slices = {(axis := axis_of(options.plane, geometry)): np.flatnonzero(sparse.profiles(labels)[axis])}
    if looks_sparse and not options.coverage:
        raise Question(f"the mask is drawn on {described(slices, geometry)} only.", "coverage", REMEDY)
    apart = _sparser(labels, scope, slices) if len(scope) > 1 and len(slices) == 1 else {}
    if apart and not options.coverage:
        value = min(apart)
        raise Question(f"{structures[value]} is drawn on {described(apart[value], geometry)} only.", "coverage", REMEDY)
    rest = Covered(scope.difference(apart), slices if options.coverage else every)
    return [covered for covered in (rest, *(Covered(frozenset([v]), s) for v, s in apart.items())) if covered.scope]


def _sparser(labels: np.ndarray, scope: frozenset[int], slices: Slices) -> dict[int, Slices]:
    """The structures that skip slices on which others were drawn."""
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
