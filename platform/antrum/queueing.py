"""Choosing the review queue after a round."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from math import ceil

import numpy as np
from sqlalchemy import Connection

from antrum.imaging.box import Box
from antrum.ledger import cases, queue, revisions
from antrum.ledger.masks import compose, open_slices
from antrum.ledger.queue import Pick
from antrum.ledger.records import Case, Revision
from antrum.recipes import Recipe
from antrum.selection.spread import spread
from antrum.services import Services

SURVEYED_CASES = 12
"""How many labelled training scans are read to see where in a scan the structures tend to lie."""

REASONS = {
    "validation": "Validation patient, picked without a model. It decides which model is champion.",
    "test": "Test patient, picked without a model. Draw it from scratch.",
}

_Candidate = tuple[Case, int, np.ndarray]
"""A case, an axis, and a score for each slice on it."""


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


def choose(
    services: Services,
    scores: Mapping[int, tuple[int, Sequence[float]]],
    wanted: Collection[int],
    plane: int,
    recipe: Recipe,
    seed: int,
) -> list[Pick]:
    """The training slices that the model is least sure of, with the reserved patients' share spread among them.

    Args:
        scores: by case id, an axis and the model's uncertainty for each slice on it.
        wanted: the model's structures. A slice that people have labelled for all of them is not offered.
        plane: the upright axis on which reserved patients' slices are taken.
    """
    with services.ledger.read() as db:
        known, masks = cases.listed(db), revisions.by_people(db)
        skipped = queue.skipped(db)

    def offered(case: Case, axis: int) -> np.ndarray:
        free = open_slices(masks.get(case.id, []), case.shape, wanted, axis)
        free[[box.start[axis] for box in skipped.get(case.id, []) if box.axis == axis]] = False
        return free

    rng = np.random.default_rng([recipe.seed, seed])
    share = round(recipe.reserved_share * recipe.queue_size)
    labelled = [case for case in known if case.role == "train" and case.id in masks]
    low, high = _span(services, labelled, masks, plane) if share else (0, 1)

    def by_lot(role: str) -> list[Pick]:
        members = [case for case in known if case.role == role]
        lots: list[_Candidate] = []
        drawn = (members[n] for n in rng.permutation(len(members)))
        for case in sorted(drawn, key=lambda case: case.id not in scores):  # first those with a mask to correct
            if len(lots) == share:
                break
            orientation = services.store.get_geometry(case.scan).orientation
            free = offered(case, axis := orientation.axes[plane])
            height = (np.arange(len(free)) + 0.5) / len(free)
            height = 1 - height if plane in orientation.flipped else height
            likely = free & (height >= low - 0.5 / len(free)) & (height <= high + 0.5 / len(free))
            if free.any():
                lots.append((case, axis, rng.random(len(free)) * (likely if likely.any() else free)))
        return [Pick(case, box, REASONS[role]) for case, box, _ in _best(lots, share)]

    reserved = _interleaved(*map(by_lot, REASONS))[:share]
    pool = [(case, *scores[case.id]) for case in known if case.role == "train" and case.id in scores]
    doubts = [(case, axis, np.multiply(doubt, offered(case, axis))) for case, axis, doubt in pool]
    unsure = _best(doubts, recipe.queue_size - len(reserved))
    return _interleaved([Pick(c, box, f"The model is unsure here: {d:.2f} of 1.") for c, box, d in unsure], reserved)


def _best(candidates: list[_Candidate], count: int) -> list[tuple[Case, Box, float]]:
    taken = [(*candidates[n], index) for n, index in spread([scores for _, _, scores in candidates], count)]
    return [(case, Box.whole(case.shape).cut(axis, index), scores[index]) for case, axis, scores, index in taken]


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
