"""What each Ray Train worker does. All of a round's phases run in one worker group, since starting one is slow."""

import tempfile
from copy import deepcopy
from dataclasses import replace
from itertools import chain
from math import inf
from pathlib import Path

import numpy as np
import torch

from antrum.errors import AntrumError, Unaligned
from antrum.imaging.box import Box
from antrum.ledger import snapshots
from antrum.ledger.masks import open_slices
from antrum.ledger.records import Part, Revision, SnapshotCase
from antrum.recipes import ATLAS
from antrum.selection import STRATEGIES
from antrum.selection.ranges import region
from antrum.selection.tiles import Tiling
from antrum.store import Store
from antrum.submitting import Progress
from antrum_workers.inference.model import Model
from antrum_workers.inference.opinions import Opinions
from antrum_workers.inference.predictor import Predictor
from antrum_workers.jobs.examples import shared_cache
from antrum_workers.jobs.fitting import Fitting
from antrum_workers.jobs.messages import Manifest, Order, PseudoMask
from antrum_workers.jobs.validation import Validation
from antrum_workers.training.prepared import Prepared

VALIDATION_BATCHES = 4
WATCHED_CASES = 4
"""The validation cases that give the progress bar its Dice, and the teacher its post-processing."""
TEACHER_EPOCHS, LEAST_TEACHER_STEPS = 200, 1000
"""A teacher that trains on a few masks for longer than both gets worse."""
FEWEST_EPOCHS_TO_TEACH = 20
"""A shorter round has not learnt all that people's masks hold, and loses by spending steps on pseudo masks."""
JUDGING_CASES = 12
"""How many scans' masks decide what is cleaned from a teacher's."""
PATCHES_A_SCAN = 8
"""A budget in steps pseudo-labels no more scans to learn from than it draws this many patches of."""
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
        recipe, pool = self.order.recipe, self._pool()
        learns = recipe.pseudo_labels != "none" and recipe.network != ATLAS
        lessons = [entry for entry in pool if learns and entry.case.role == "train"]
        if recipe.network == ATLAS:
            from antrum_workers.jobs.atlases import trained_atlas  # which loads SimpleITK

            (model, aligned), teacher = trained_atlas(self), None
        else:
            teacher, aligned = self._train(model := self.starting_model(), lessons), None
        validation = Validation(self.team, self.store, self.validation, model)
        validation.tune(recipe.post_processing, self.labelled)
        champion = self.order.champion
        rival = champion and (champion[0], self.model(champion[1]))
        rows, duel = validation.score(self.snapshot.structures, rival, keep=True)
        pseudo = self._for_review(model, teacher, pool) if self.order.review else {}
        unaligned = dict(chain(*self.team.gathered([*(self.unaligned | validation.unaligned).items()])))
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
            patients=sorted(
                self.also_seen.union(e.case.patient for e in self.snapshot.with_role("train") if e.revisions)
            ),
            validation=rows,
            predictions=validation.predictions(),
            rival=champion[0] if champion else None,
            duel=duel,
            pool=sum(entry.case.name not in unaligned for entry in pool),
            too_short=bool(lessons) and teacher is None,
            pseudo=pseudo,
            aligned=aligned,
            unaligned=unaligned,
        )

    def _pool(self) -> list[SnapshotCase]:
        """The cases that people have not labelled whole, in the order's turn."""
        by_id = {entry.case.id: entry for entry in self.snapshot.cases}
        return [
            entry
            for entry in (by_id[case] for case in self.order.turns)
            if open_slices(entry.revisions, entry.case.shape, self.snapshot.drawn, 0).any()
        ]

    def _train(self, model: Model, pool: list[SnapshotCase]) -> Model | None:
        """Returns the model as it was when it taught, if it did."""
        people = self.prepared(model, self.labelled)
        patches, budget = (
            self.validation_patches(model, WATCHED_CASES, VALIDATION_BATCHES),
            self.budget(model.plan, people),
        )
        recipe = self.order.recipe
        epoch = self.epoch_steps(model.plan, people)
        must_teach = recipe.pseudo_labels == "plain" or recipe.selection == "teacher"
        fewest = 0 if must_teach else FEWEST_EPOCHS_TO_TEACH * epoch
        teaches = pool and (budget.steps or inf) >= fewest
        enough = max(TEACHER_EPOCHS * epoch, LEAST_TEACHER_STEPS)
        first = budget.part(recipe.teacher_share, enough) if teaches else budget
        used = self.fit("training on people's masks", model, lambda _: ([people], None), first, patches, budget)
        if not teaches:
            return None
        second = budget.less(used.seconds, used.steps)
        if budget.seconds and used.steps / budget.spent(used.seconds, used.steps) < fewest:
            self.fit("training on people's masks again", model, lambda _: ([people], None), second, patches)
            return None
        # From the pool's far end: a model is unduly sure of masks that it has learnt, so others are scored first.
        drawn = second.steps and second.steps * model.plan.batch * self.team.size // 2
        most = drawn and max(drawn // PATCHES_A_SCAN, JUDGING_CASES)
        guessed, teacher = self._teach(model, pool[::-1][:most]), deepcopy(model)
        strong = recipe.pseudo_labels != "plain" and model.plan.modality == "mr"  # Hounsfield units mean something
        self.fit("training on both", model, lambda _: ([people, guessed], None), second, patches, strong=strong)
        return teacher

    def _teach(self, teacher: Model, pool: list[SnapshotCase]) -> list[Prepared]:
        """Add the teacher's masks of the pool to the snapshot, and prepare this worker's share of them."""
        recipe, seconds = self.order.recipe, TEACHING_SHARE * self.pool_seconds
        judges = self.validation[:WATCHED_CASES]
        if strict := recipe.pseudo_labels != "plain":
            # A stray piece would be learnt, so all go that people's masks give no cause to keep.
            others = [e for e in judges if not e.held_out] + [replace(e, held_out=()) for e in self.labelled]
            judges = others[:JUDGING_CASES]
        Validation(self.team, self.store, judges, teacher).tune(recipe.post_processing, strict=strict, seconds=seconds)
        predictor = Predictor(teacher)

        def label(entry: SnapshotCase) -> tuple[int, str]:
            return entry.case.id, self.store.put_array(predictor.segment(self.store.get_scan(entry.case.scan)))

        masks = dict(self.team.shared("pseudo-labelling", label, pool, seconds))

        def with_pseudo(entry: SnapshotCase) -> SnapshotCase:
            parts = (Part(Box.whole(entry.case.shape), masks[entry.case.id]),)
            guess = Revision(0, "pseudo", parts, tuple(teacher.structures), note="this job's teacher")
            return replace(entry, revisions=(*entry.revisions, guess))

        cases = tuple(with_pseudo(entry) if entry.case.id in masks else entry for entry in self.snapshot.cases)
        self.snapshot = replace(self.snapshot, cases=cases)
        guessed = [entry for entry in cases if entry.case.id in masks]
        mine = self.team.each("preparing pseudo masks", guessed[self.team.rank :: self.team.size] or guessed)
        return [ready for entry in mine if (ready := self.examples.prepared(entry, teacher))]

    def _for_review(self, model: Model, teacher: Model | None, pool: list[SnapshotCase]) -> dict[int, PseudoMask]:
        """Masks for as many of the pool's first cases as there is time for. No reserved patient's is measured."""
        store, recipe = self.store, self.order.recipe
        opinions = Opinions(model, STRATEGIES[recipe.selection].needs, teacher)
        planes = recipe.upright_planes or [model.plan.plane]

        def label(entry: SnapshotCase) -> tuple[int, PseudoMask] | None:
            scan = store.get_scan(entry.case.scan)
            inside = region(scan.geometry, recipe.within) if entry.case.role == "train" else None
            tiling = inside and Tiling(scan.geometry, inside, planes, recipe.unit, recipe.box_mm)
            try:
                labels, doubt, measures = opinions.of(scan, tiling)
            except Unaligned as error:
                self.unaligned[entry.case.name] = error.fault
                return None
            return entry.case.id, PseudoMask(
                labels=store.put_array(labels),
                doubt=store.put_array(np.bitwise_and(doubt, DOUBT_BITS, out=doubt)),
                measures=store.put_bytes(measures.to_bytes()) if measures else None,
            )

        seconds = (1 - TEACHING_SHARE) * self.pool_seconds
        return dict(filter(None, self.team.shared("scoring slices for review", label, pool, seconds)))
