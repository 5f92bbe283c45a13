"""What each Ray Train worker does. All of a round's phases run in one worker group, since starting one is slow."""

import tempfile
from dataclasses import replace
from math import inf
from pathlib import Path

import numpy as np
import torch

from antrum.errors import AntrumError
from antrum.imaging.box import Box
from antrum.ledger import snapshots
from antrum.ledger.masks import open_slices
from antrum.ledger.records import Part, Revision, SnapshotCase
from antrum.selection.entropy import slice_scores
from antrum.store import Store
from antrum.submitting import Progress
from antrum_workers.inference.model import Model
from antrum_workers.inference.predictor import Predictor
from antrum_workers.jobs.examples import shared_cache
from antrum_workers.jobs.fitting import Fitting
from antrum_workers.jobs.messages import Manifest, Order, PseudoMask
from antrum_workers.jobs.validation import Validation
from antrum_workers.training.prepared import Prepared

VALIDATION_BATCHES = 4
WATCHED_CASES = 4
"""The validation cases that give the progress bar its Dice, and the teacher its post-processing."""
POOL_SHARE = 0.5
"""Unless the recipe says otherwise, the pool may take this share of the training time on top of it."""
LEAST_POOL_MINUTES = 1.0
TEACHING_SHARE = 0.3
"""Of the pool's time. The rest is for the masks that people review."""
DOUBT_BITS = 0b11100000
"""Eight levels of uncertainty are enough to show, and take a fraction of the space."""


def work(order: Order, device: torch.device) -> None:
    """Run the order and post its manifest, or else the cause of its failure, in the store."""
    store = Store(order.store)
    try:
        with tempfile.TemporaryDirectory(prefix="antrum-") as scratch:
            worker = Worker(order, device, shared_cache(order.store) or Path(scratch))
            manifest = worker.run()
    except AntrumError as error:
        store.post(order.job, "error", str(error))
        raise
    if worker.team.rank == 0:
        store.post(order.job, "manifest", manifest.model_dump(mode="json"))


class Worker(Fitting):
    def __init__(self, order: Order, device: torch.device, cache: Path) -> None:
        super().__init__(order, device, cache)
        recipe = order.recipe
        planned = max(POOL_SHARE * recipe.minutes, LEAST_POOL_MINUTES) if recipe.minutes else inf
        self.pool_seconds = 60 * (recipe.pool_minutes or planned)

    def run(self) -> Manifest:
        model, pool = self.starting_model(), self._pool()
        self._train(model, [entry for entry in pool if entry.case.role == "train"])
        validation = Validation(self.team, self.store, self.validation, model)
        validation.tune(self.order.recipe.post_processing)
        champion = self.order.champion
        rival = champion and (champion[0], self.model(champion[1]))
        rows, duel = validation.score(self.snapshot.structures, rival, keep=True)
        pseudo = self._pseudo_label("scoring slices for review", model, pool, for_review=True)
        self.team.tell(Progress("registering the model"))
        if self.team.rank == 0:
            self.examples.keep_only(self.labelled, self.validation, model)
        return Manifest(
            model=self.store.put_bytes(model.to_bytes()) if self.team.rank == 0 else "",
            structures=list(model.structures),
            plan=str(model.plan),
            plane=model.plan.plane,
            continued=self.continued,
            steps=self.steps,
            curve=self.curve,
            snapshot=snapshots.save(self.store, self.snapshot),
            patients=sorted({entry.case.patient for entry in self.snapshot.with_role("train") if entry.revisions}),
            validation=rows,
            predictions=validation.predictions(),
            rival=champion[0] if champion else None,
            duel=duel,
            pool=len(pool),
            pseudo=pseudo,
        )

    def _pool(self) -> list[SnapshotCase]:
        """The cases that people have not labelled whole, in the order's turn."""
        by_id = {entry.case.id: entry for entry in self.snapshot.cases}
        return [
            entry
            for entry in (by_id[case] for case in self.order.turns)
            if open_slices(entry.revisions, entry.case.shape, self.snapshot.drawn, 0).any()
        ]

    def _train(self, model: Model, pool: list[SnapshotCase]) -> None:
        people = self.prepared(model, self.labelled)
        patches, budget = (
            self.validation_patches(model, WATCHED_CASES, VALIDATION_BATCHES),
            self.budget(model.plan, people),
        )
        first, second = budget.split(self.order.recipe.teacher_share) if pool else (budget, None)
        self.fit("training on people's masks", model, lambda _: ([people], None), first, patches, second)
        if second:
            # From the pool's far end: a model is unduly sure of masks that it has learnt, so others are scored first.
            guessed = self._teach(model, pool[::-1])
            self.fit("training on both", model, lambda _: ([people, guessed], None), second, patches)

    def _teach(self, teacher: Model, pool: list[SnapshotCase]) -> list[Prepared]:
        """Add the teacher's masks of the pool to the snapshot, and prepare this worker's share of them."""
        Validation(self.team, self.store, self.validation[:WATCHED_CASES], teacher).tune(
            self.order.recipe.post_processing
        )
        masks = self._pseudo_label("pseudo-labelling", teacher, pool, for_review=False)

        def with_pseudo(entry: SnapshotCase) -> SnapshotCase:
            parts = (Part(Box.whole(entry.case.shape), masks[entry.case.id].labels),)
            guess = Revision(0, "pseudo", parts, tuple(teacher.structures), note="this job's teacher")
            return replace(entry, revisions=(*entry.revisions, guess))

        cases = tuple(with_pseudo(entry) if entry.case.id in masks else entry for entry in self.snapshot.cases)
        self.snapshot = replace(self.snapshot, cases=cases)
        guessed = [entry for entry in cases if entry.case.id in masks]
        mine = self.team.each("preparing pseudo masks", guessed[self.team.rank :: self.team.size] or guessed)
        return [ready for entry in mine if (ready := self.examples.prepared(entry, teacher))]

    def _pseudo_label(
        self, phase: str, model: Model, entries: list[SnapshotCase], *, for_review: bool
    ) -> dict[int, PseudoMask]:
        """Masks for as many of the first entries as there is time for."""
        predictor = Predictor(model)

        def label(entry: SnapshotCase) -> tuple[int, PseudoMask]:
            scan = self.store.get_scan(entry.case.scan)
            doubt = np.zeros(entry.case.shape, np.uint8) if for_review else None
            labels, axis = predictor.segment(scan, doubt), scan.geometry.orientation.axes[model.plan.plane]
            scored = doubt is not None and entry.case.role == "train"
            scores = slice_scores(doubt, labels, axis).round(4).tolist() if doubt is not None and scored else []
            shown = None if doubt is None else self.store.put_array(np.bitwise_and(doubt, DOUBT_BITS, out=doubt))
            return entry.case.id, PseudoMask(labels=self.store.put_array(labels), doubt=shown, axis=axis, scores=scores)

        seconds = self.pool_seconds * (1 - TEACHING_SHARE if for_review else TEACHING_SHARE)
        return dict(self.team.shared(phase, label, entries, seconds))
