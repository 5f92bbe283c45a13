"""Filling the queue before there is a model."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count as numbers
from itertools import islice
from math import lcm

import numpy as np

from antrum.errors import AntrumError, Exhausted
from antrum.imaging.box import Box
from antrum.ledger import models, queue, structures
from antrum.ledger.records import Case
from antrum.parallel import in_threads
from antrum.queueing import Picker, exhausted, refuse_range, slices_of
from antrum.recipes import Recipe
from antrum.reports import Tell
from antrum.selection import first
from antrum.selection.pool import Ranking, Turn
from antrum.selection.ranges import region
from antrum.services import Services

SURVEYED_SCANS = 64
"""Drawn by lot, and twice the queue's size if that is more."""
REASON = "There is no model yet. This scan stands for others, and the suggested slices spread through the anatomy."


def suggest(services: Services, recipe: Recipe, tell: Tell) -> int:
    """Replace the queue, and return how many slices it has. Reserved patients are left out."""
    with services.ledger.read() as db:
        if models.listed(db):
            raise AntrumError("the project has a model, which chooses better. Fill the queue with `antrum round`.")
        names = structures.listed(db)
    picker, store = Picker(services, names, np.random.default_rng(recipe.seed)), services.store
    if not (known := [case for case in picker.cases if case.role in (None, "train")]):
        raise AntrumError("the project has no scans to train on. Add some with `antrum import PATH`.")
    drawn = sorted((known[n] for n in picker.rng.permutation(len(known))), key=lambda case: case.id in picker.masks)
    refuse_range(services, known, recipe)
    in_range = (case for case in drawn if region(store.get_geometry(case.scan), recipe.within))
    surveyed, thumbnails = list(islice(in_range, max(SURVEYED_SCANS, 2 * recipe.queue_size))), []
    for thumbnail in in_threads(lambda case: _thumbnail(services, case, recipe), surveyed):
        thumbnails.append(thumbnail)
        tell(len(thumbnails), len(surveyed))
    order = first.representatives(np.array(thumbnails), max(1, recipe.queue_size))
    planes = recipe.upright_planes or [store.get_geometry(surveyed[order[0]].scan).orientation.axes.index(0)]
    views = [(n, plane) for n in order for plane in planes]
    slices = ((surveyed[n], slices_of(services, surveyed[n], plane, recipe)) for n, plane in views)
    scans = [(case, replace(own, found=own.found + 1)) for case, own in slices if own]  # any may hold a structure

    def rank(turn: Turn) -> Iterator[Ranking]:
        """Scan by scan and plane by plane, the slice that is nearest to its place, or else any other."""
        start = int(turn.rng.integers(2**10)) if recipe.seed else 0
        for number in numbers():
            view = (number + number // lcm(len(order), len(planes))) % len(order) * len(planes) + number % len(planes)
            place = first.place(thumbnails[views[view][0]], views[view][1], start + number)
            nearness = 1 / (1e-3 + np.abs(turn.pool.place - place))
            yield Ranking(nearness * np.where(turn.scan == view, 1e9, 1), lambda _: REASON)

    picks = picker.picks(rank, scans, recipe.queue_size)
    if recipe.queue_size and not picks:
        raise Exhausted(exhausted(recipe)[0].lower() + exhausted(recipe)[1:])
    with services.ledger.write() as db:
        queue.refill(db, picks)
    return len(picks)


def _thumbnail(services: Services, case: Case, recipe: Recipe) -> np.ndarray:
    """Upright, of the part that is within the recipe's range. It reads only the slices that it shows."""
    import cv2

    geometry = services.store.get_geometry(case.scan)
    inside = region(geometry, recipe.within) or Box.whole(case.shape)
    indices = (inside.start[0] + (np.arange(first.SIDE) + 0.5) * inside.shape[0] / first.SIDE).astype(int)
    slices = np.stack([services.store.get_voxels(case.scan, inside.cut(0, index).slices)[0] for index in indices])
    slices = slices.clip(*np.percentile(slices[:, ::2, ::2], (1, 99.8))).astype(np.float32)
    small = [cv2.resize(own, (first.SIDE, first.SIDE), interpolation=cv2.INTER_AREA) for own in slices]
    return geometry.orientation.upright(np.stack(small))
