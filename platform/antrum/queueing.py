"""Choosing the review queue after a round."""

from collections.abc import Mapping, Sequence

import numpy as np

from antrum.config import Recipe
from antrum.imaging.box import Box
from antrum.ledger import cases, queue, revisions, structures
from antrum.ledger.masks import compose, open_slices
from antrum.ledger.queue import Pick
from antrum.ledger.records import Case, Revision
from antrum.selection.spread import spread
from antrum.services import Services

SURVEYED_CASES = 12
"""How many labelled training scans are read to see where in a scan the structures tend to lie."""

REASONS = {
    "validation": "Validation patient, picked without a model. It decides which model is champion.",
    "test": "Test patient, picked without a model. Draw it from scratch.",
}


def choose(
    services: Services, scores: Mapping[int, tuple[int, Sequence[float]]], plane: int, recipe: Recipe, seed: int
) -> list[Pick]:
    """The training slices that the model is least sure of, with the reserved patients' share spread among them.

    Args:
        scores: by case id, an axis and the model's uncertainty for each slice on it.
        plane: the upright axis on which reserved patients' slices are taken.
    """
    with services.ledger.read() as db:
        known, masks = cases.listed(db), revisions.by_people(db)
        wanted, skipped = structures.listed(db), queue.skipped(db)

    def offered(case: Case, axis: int) -> np.ndarray:
        free = open_slices(masks.get(case.id, []), case.shape, wanted, axis)
        free[[box.start[axis] for box in skipped.get(case.id, []) if box.axis == axis]] = False
        return free

    rng, reserved = np.random.default_rng([recipe.seed, seed]), []
    low, high = _span(services, [case for case in known if case.role == "train" and case.id in masks], masks, plane)
    share = round(recipe.reserved_share * recipe.queue_size)
    for role, reason in REASONS.items():
        members = [case for case in known if case.role == role and offered(case, 0).any()]
        axes, chances = [], []
        for case in (members := [members[n] for n in rng.permutation(len(members))[:share]]):
            orientation = services.store.get_geometry(case.scan).orientation
            axes.append(axis := orientation.axes[plane])
            height = ((np.arange(case.shape[axis]) + 0.5) / case.shape[axis])[
                :: -1 if plane in orientation.flipped else 1
            ]
            likely = (height >= low - 0.5 / len(height)) & (height <= high + 0.5 / len(height))
            chances.append(rng.random(len(height)) * offered(case, axis) * likely)
        reserved.append(
            [Pick(members[n], Box.whole(members[n].shape).cut(axes[n], k), reason) for n, k in spread(chances, share)]
        )
    blind_and_not = _interleaved(*reserved)[:share]

    pool = [case for case in known if case.role == "train" and case.id in scores]
    doubts = [np.multiply(scores[case.id][1], offered(case, scores[case.id][0])) for case in pool]
    unsure = [
        Pick(
            pool[n],
            Box.whole(pool[n].shape).cut(scores[pool[n].id][0], k),
            f"The model is unsure here: {doubts[n][k]:.2f} of 1.",
        )
        for n, k in spread(doubts, recipe.queue_size - len(blind_and_not))
    ]
    return _interleaved(unsure, blind_and_not)


def _span(
    services: Services, labelled: list[Case], masks: dict[int, list[Revision]], plane: int
) -> tuple[float, float]:
    """From where to where, as shares of a scan's length, people's training masks usually hold a structure."""
    spans = []
    for case in sorted(labelled, key=lambda case: -sum(p.box.size for r in masks[case.id] for p in r.parts))[
        :SURVEYED_CASES
    ]:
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
