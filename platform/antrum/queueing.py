"""Choosing the review queue after a round."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from math import ceil
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from antrum.errors import AntrumError
from antrum.imaging.box import Box
from antrum.ledger import cases, queue, revisions
from antrum.ledger.masks import compose, open_slices
from antrum.ledger.queue import Pick
from antrum.ledger.records import Case, Revision
from antrum.recipes import MOST_QUEUED, Recipe
from antrum.reports import count
from antrum.selection import STRATEGIES
from antrum.selection.lots import foreground
from antrum.selection.pool import Ranking, Turn
from antrum.selection.ranges import region
from antrum.selection.taking import take
from antrum.selection.tiles import Measures, Tiling
from antrum.services import Services

SURVEYED_CASES = 12
"""How many labelled training scans are read to see where in a scan the structures tend to lie."""

REASONS = {
    "validation": "Validation patient, picked without a model. It decides which model is champion.",
    "test": "Test patient, picked without a model. Draw it from scratch.",
}
EXHAUSTED = "The pool is exhausted: people have labelled or skipped every slice of the training patients{}."
THIN = (
    "Queued {} of the training patients. The others are labelled, skipped or next to a queued one, or the model "
    "finds nothing in them. To draw one anyway, open its case in `antrum review`."
)


class Chosen(NamedTuple):
    picks: list[Pick]
    shortfall: str | None
    """Why there are fewer than were asked for."""


def turns(db: Connection, recipe: Recipe, seed: int) -> list[int]:
    """The ids of the cases in the order to pseudo-label them: those with no mask or the oldest first, and else by lot.

    Enough validation patients for the queue come early, and the others last.
    """
    known, newest = cases.listed(db), revisions.pseudo_labelled(db)
    by_lot = [known[n] for n in np.random.default_rng([recipe.seed, seed]).permutation(len(known))]
    waiting = sorted(by_lot, key=lambda case: newest.get(case.id, 0))
    train, validation = ([case.id for case in waiting if case.role == role] for role in ("train", "validation"))
    early = min(ceil(recipe.reserved_share * recipe.queue_size / len(REASONS)), len(train), len(validation))
    return [*chain(*zip(train, validation[:early], strict=False)), *train[early:], *validation[early:]]


class Picker:
    """What is open to be queued, as the ledger now stands."""

    def __init__(self, services: Services, structures: Mapping[int, str], rng: np.random.Generator) -> None:
        """What people have labelled for all of `structures` is not offered."""
        self._structures, self.rng = structures, rng
        with services.ledger.read() as db:
            self.cases, self.masks, self._skipped = cases.listed(db), revisions.by_people(db), queue.skipped(db)

    def closed(self, case: Case, boxes: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of these boxes are labelled, and which were skipped."""
        history, labelled = self.masks.get(case.id, []), np.zeros(len(boxes), bool)

        def within(outer: Sequence[Box]) -> np.ndarray:
            held = np.zeros(len(boxes), bool)
            for box in outer:
                held |= ((boxes[:, 0] >= box.start) & (boxes[:, 1] <= box.stop)).all(1)
            return held

        if history:
            parts = {v: [p.box for r in history if v in r.structures for p in r.parts] for v in self._structures}
            labelled = np.all([within(own) for own in {*map(tuple, parts.values())}], 0)
            for axis in np.unique(axes):
                before = np.r_[0, open_slices(history, case.shape, self._structures, axis).cumsum()]
                labelled |= (axes == axis) & (before[boxes[:, 0, axis]] == before[boxes[:, 1, axis]])
        return labelled, within(self._skipped.get(case.id, []))

    def picks(
        self,
        rank: Callable[[Turn], Iterator[Ranking]],
        scans: Sequence[tuple[Case, Measures]],
        wanted: int,
        rounds: int = 0,
    ) -> list[Pick]:
        """A whole scan comes as its open slices, and all of them even if that makes more than `wanted`."""
        if not scans:
            return []
        pool = Measures.joined([measures for _, measures in scans])
        scan = np.repeat(range(len(scans)), [len(measures.boxes) for _, measures in scans])
        patient = np.unique([case.patient for case, _ in scans], return_inverse=True)[1][scan]
        labelled, skipped = np.hstack([self.closed(case, own.boxes, own.axis) for case, own in scans])
        names, picks = list(self._structures.values()), list[Pick]()
        taken = take(rank, Turn(pool, scan, patient, labelled, skipped, names, wanted, rounds, self.rng))
        while len(picks) < wanted and (found := next(taken, None)):
            row, reason = found
            case, box, axis = scans[scan[row]][0], Box.from_json(pool.boxes[row]), int(pool.axis[row])
            cuts = [box.cut(axis, index) for index in range(box.start[axis], box.stop[axis])]
            closed = np.any(self.closed(case, np.array(cuts), np.full(len(cuts), axis)), 0)
            picks += [Pick(case, cut, reason) for cut, done in zip(cuts, closed, strict=True) if not done]
        return picks


def choose(
    services: Services,
    measures: Mapping[int, Measures | None],
    structures: Mapping[int, str],
    plane: int,
    recipe: Recipe,
    rounds: int,
) -> Chosen:
    """The training patients' items by the recipe's strategy, with the reserved patients' share spread among them.

    Args:
        measures: by the id of each case that has a new pseudo mask.
        structures: the model's.
        plane: the upright axis on which reserved patients' slices are taken.
    """
    picker = Picker(services, structures, np.random.default_rng([recipe.seed, rounds]))
    share = round(recipe.reserved_share * recipe.queue_size)
    labelled = [case for case in picker.cases if case.role == "train" and case.id in picker.masks]
    reserving = share and any(case.role in REASONS for case in picker.cases)
    low, high = _span(services, labelled, picker.masks, plane) if reserving else (0, 1)

    def likely(case: Case) -> tuple[Case, Measures] | None:
        """As if a model had found a structure on the open slices at the usual height, or else on all."""
        if (slices := slices_of(services, case, plane, recipe)) is None:
            return None
        axis, free = slices.axis[0], ~np.any(picker.closed(case, slices.boxes, slices.axis), 0)
        height, slack = (slices.boxes[:, 0, axis] + 0.5) / case.shape[axis], 0.5 / case.shape[axis]
        height = 1 - height if slices.place[0] > slices.place[-1] else height
        usual = free & (height >= low - slack) & (height <= high + slack)
        found = usual if usual.any() else free
        return (case, replace(slices, found=found[:, None], in_play=found)) if free.any() else None

    def by_lot(role: str) -> list[Pick]:
        members = [case for case in picker.cases if case.role == role]
        drawn = (members[n] for n in picker.rng.permutation(len(members)))
        ordered = sorted(drawn, key=lambda case: case.id not in measures)  # first those with a mask to correct
        scans = list(islice(filter(None, map(likely, ordered)), share))
        return [pick._replace(reason=REASONS[role]) for pick in picker.picks(foreground, scans, share)]

    reserved = _interleaved(*map(by_lot, REASONS))[:share]
    scans = [(case, own) for case in picker.cases if case.role == "train" and (own := measures.get(case.id))]
    wanted, shortfall = recipe.queue_size - len(reserved), None
    picks = picker.picks(STRATEGIES[recipe.selection].rank, scans, wanted, rounds)
    if len(picks) < wanted:
        left = any(likely(case) for case in picker.cases if case.role == "train")
        shortfall = THIN.format(count(len(picks), "slice")) if left else exhausted(recipe)
    return Chosen(_interleaved(picks, reserved), shortfall)


def refuse_range(services: Services, known: Iterable[Case], recipe: Recipe) -> None:
    if recipe.within and not any(region(services.store.get_geometry(case.scan), recipe.within) for case in known):
        raise AntrumError("no scan has a slice within that range. `antrum history CASE` gives a scan's size.")


def queue_size(slices: int | None) -> int | None:
    """Of a command that does nothing but fill the queue."""
    if slices is not None and not 1 <= slices <= MOST_QUEUED:
        raise AntrumError(f"ask for 1 to {MOST_QUEUED:,} slices, not {slices}.")
    return slices


def exhausted(recipe: Recipe) -> str:
    return EXHAUSTED.format(" within the range" * bool(recipe.within))


def slices_of(services: Services, case: Case, plane: int, recipe: Recipe) -> Measures | None:
    """Those within the recipe's range, with nothing measured."""
    geometry = services.store.get_geometry(case.scan)
    inside = region(geometry, recipe.within)
    return inside and Tiling(geometry, inside, [plane], "slice", 0).unmeasured()


def _span(
    services: Services, labelled: list[Case], masks: dict[int, list[Revision]], plane: int
) -> tuple[float, float]:
    """From where to where, as shares of a scan's length, people's training masks usually hold a structure."""
    spans = []
    fullest = sorted(labelled, key=lambda case: -sum(part.box.size for r in masks[case.id] for part in r.parts))
    for case in fullest[:SURVEYED_CASES]:
        labels = compose(services.store, masks[case.id], Box.whole(case.shape)).labels
        upright = services.store.get_geometry(case.scan).orientation.upright(labels)
        if box := Box.around(upright):
            spans.append(np.arange(box.start[plane] + 0.5, box.stop[plane]) / upright.shape[plane])
    low, high = np.percentile(np.concatenate(spans), (5, 95)) if spans else (0, 1)
    return low, high


def _interleaved(first: list[Pick], second: list[Pick]) -> list[Pick]:
    """Both lists in their own order, mixed evenly, so that a reviewer who stops early has done a fair share of each."""
    places = [((n + 0.5) / len(picks), pick) for picks in (first, second) for n, pick in enumerate(picks)]
    return [pick for _, pick in sorted(places, key=lambda place: place[0])]
