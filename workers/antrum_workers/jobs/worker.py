"""What each Ray Train worker does. All of a round's phases run in one worker group, since starting one is slow."""

import tempfile
from dataclasses import replace
from math import inf
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from antrum import evaluation
from antrum.errors import AntrumError
from antrum.imaging.box import Box
from antrum.ledger import snapshots
from antrum.ledger.masks import open_slices
from antrum.ledger.records import Part, Revision, SnapshotCase
from antrum.selection.entropy import slice_scores
from antrum.store import Store
from antrum.training import Progress
from antrum_workers.inference.model import Model
from antrum_workers.inference.predictor import Predictor
from antrum_workers.jobs.examples import Examples
from antrum_workers.jobs.messages import Manifest, Order, PseudoMask
from antrum_workers.jobs.team import Team
from antrum_workers.jobs.validation import Validation
from antrum_workers.losses import planned_loss
from antrum_workers.training import loop
from antrum_workers.training.patches import Batch, Sampler
from antrum_workers.training.planner import make_plan
from antrum_workers.training.prepared import Prepared

GPU_CORES = 150
"""Roughly how many CPU cores a GPU is worth in training, for sizing the network."""
MINUTES_PLANNED_FOR_STEPS = 2.0
"""A budget in steps must not depend on the clock, so the network is sized as for this many minutes."""
CONTINUED_RATE = 0.5
"""Trained weights go on at this share of the learning rate."""
VALIDATION_BATCHES = 4
WATCHED_CASES = 4
"""The validation cases that give the progress bar its Dice, and the teacher its post-processing."""
POOL_SHARE = 0.5
"""Unless the recipe says otherwise, the pool may take this share of the training time on top of it."""
LEAST_POOL_MINUTES = 1.5
TEACHING_SHARE = 0.3
"""Of the pool's time. The rest is for the masks that people review."""


def work(order: Order, device: torch.device) -> None:
    """Run the order and post its manifest, or else the cause of its failure, in the store."""
    torch.set_num_threads(order.threads)
    store = Store(order.store)
    try:
        with tempfile.TemporaryDirectory(prefix="antrum-") as scratch:
            worker = Worker(order, store, device, Path(scratch))
            manifest = worker.run()
    except AntrumError as error:
        store.post(order.job, "error", str(error))
        raise
    if worker.team.rank == 0:
        store.post(order.job, "manifest", manifest.model_dump(mode="json"))


class Worker:
    def __init__(self, order: Order, store: Store, device: torch.device, scratch: Path) -> None:
        self.order, self.store, self.device = order, store, device
        self.team, self.examples = Team(store, order.job), Examples(store, scratch)
        self.snapshot = snapshots.load(store, order.snapshot)
        self.labelled = [entry for entry in self.snapshot.with_role("train") if entry.revisions]
        self.validation = evaluation.validation_cases(self.snapshot)
        self.curve: list[tuple[int, float, float | None]] = []
        self.steps = 0
        recipe = order.recipe
        planned = max(POOL_SHARE * recipe.minutes, LEAST_POOL_MINUTES) if recipe.minutes else inf
        self.pool_seconds = 60 * (recipe.pool_minutes or planned)

    def run(self) -> Manifest:
        model, pool = self._starting_model(), self._pool()
        self._train(model, [entry for entry in pool if entry.case.role == "train"])
        validation = Validation(self.team, self.store, self.validation, model)
        validation.tune()
        champion = self.order.champion
        rows, duel = validation.score(self.snapshot.structures, champion and (champion[0], self._model(champion[1])))
        pseudo = self._pseudo_label("scoring slices for review", model, pool, for_review=True)
        self.team.tell(Progress("registering the model"))
        if self.team.rank == 0:
            self.examples.keep_only(self.labelled, self.validation, model)
        return Manifest(
            model=self.store.put_bytes(model.to_bytes()) if self.team.rank == 0 else "",
            structures=list(model.structures),
            plan=str(model.plan),
            plane=model.plan.plane,
            steps=self.steps,
            curve=self.curve,
            snapshot=snapshots.save(self.store, self.snapshot),
            patients=sorted({entry.case.patient for entry in self.snapshot.with_role("train") if entry.revisions}),
            validation=rows,
            rival=champion[0] if champion else None,
            duel=duel,
            pool=len(pool),
            pseudo=pseudo,
        )

    def _model(self, digest: str) -> Model:
        model = Model.from_bytes(self.store.get_bytes(digest))
        model.network.to(self.device)
        return model

    def _starting_model(self) -> Model:
        order, recipe = self.order, self.order.recipe
        self.team.tell(Progress("planning"))
        torch.manual_seed(recipe.seed)
        structures = {value: self.snapshot.structures[value] for value in self.snapshot.drawn}
        if order.parent:
            parent = self._model(order.parent)
            if (
                recipe.dimensions not in (None, parent.plan.dimensions)
                or parent.plan.modality != self.snapshot.modality
            ):
                raise AntrumError(f"the last model ({parent.plan}) does not fit the settings. Start anew with --fresh.")
            model = parent.continued(
                structures | {value: self.snapshot.structures[value] for value in parent.structures}
            )
        else:
            cores = self.team.size * (GPU_CORES if self.device.type == "cuda" else order.threads)
            # Shuffled, so that the planner's first few stand for all.
            shuffled = [self.labelled[n] for n in np.random.default_rng(0).permutation(len(self.labelled))]
            plan = make_plan(
                (self.examples.read(entry, structures) for entry in shuffled),
                self.snapshot.modality,
                cores * (recipe.minutes or MINUTES_PLANNED_FOR_STEPS),
                dimensions=recipe.dimensions,
                learning_rate=recipe.learning_rate,
            )
            model = Model.new(plan, structures)
        self.team.plan = str(model.plan)
        model.network.to(self.device)
        return model

    def _pool(self) -> list[SnapshotCase]:
        """The cases that people have not labelled whole, in the order's turn."""
        by_id = {entry.case.id: entry for entry in self.snapshot.cases}
        return [
            entry
            for entry in (by_id[case] for case in self.order.turns)
            if open_slices(entry.revisions, entry.case.shape, self.snapshot.drawn, 0).any()
        ]

    def _train(self, model: Model, pool: list[SnapshotCase]) -> None:
        recipe, team, examples = self.order.recipe, self.team, self.examples
        if team.size > 1:  # where they share the cache, each prepares a part for all
            team.shared("preparing scans", lambda entry: bool(examples.prepared(entry, model)), self.labelled)
        people = [ready for e in team.each("preparing scans", self.labelled) if (ready := examples.prepared(e, model))]
        if not people:
            raise AntrumError("no labelled voxel lies where the last model looks. Start anew with --fresh.")
        patches = self._validation_patches(model)
        budget = loop.Budget(recipe.minutes and 60 * recipe.minutes, recipe.steps)
        rate = recipe.learning_rate or model.plan.learning_rate
        first_rate = rate * (CONTINUED_RATE if self.order.parent else 1)
        first, second = budget.split(recipe.teacher_share) if pool else (budget, None)
        self._fit("training on people's masks", model, [people], first, first_rate, patches, second)
        if second:
            # From the pool's far end: a model is unduly sure of masks that it has learnt, so others are scored first.
            guessed = self._teach(model, pool[::-1])
            self._fit("training on both", model, [people, guessed], second, rate * CONTINUED_RATE, patches)

    def _validation_patches(self, model: Model) -> list[Batch]:
        entries = self.validation[:WATCHED_CASES]
        scans = [ready for entry in entries if (ready := self.examples.prepared(entry, model, held_out=True))]
        sampler = Sampler([scans], model.plan, 0, self.device, augment=False)
        return [sampler() for _ in range(VALIDATION_BATCHES)] if scans else []

    def _fit(
        self,
        phase: str,
        model: Model,
        groups: list[list[Prepared]],
        budget: loop.Budget,
        rate: float,
        patches: list[Batch],
        later: loop.Budget | None = None,
    ) -> None:
        seed = int(np.random.SeedSequence([self.order.recipe.seed, self.team.rank, self.steps]).generate_state(1)[0])
        sampler = Sampler(groups, model.plan, seed, self.device)

        def step(network: nn.Module) -> Tensor:
            inputs, allowed = sampler()
            return planned_loss(model.plan, network(inputs), allowed)

        def report(now: loop.Progress) -> None:
            left = now.seconds * (1 - now.spent) / now.spent
            if later:
                left += later.seconds or (later.steps or 0) * now.seconds / now.steps
            self.curve.append((self.steps + now.steps, now.loss, now.dice))
            self.team.tell(Progress(phase, now.spent, left, now.loss, now.dice))

        self.team.tell(Progress(phase))
        self.steps += loop.fit(model.network, step, budget, rate, validation=patches, report=report).steps

    def _teach(self, teacher: Model, pool: list[SnapshotCase]) -> list[Prepared]:
        """Add the teacher's masks of the pool to the snapshot, and prepare this worker's share of them."""
        Validation(self.team, self.store, self.validation[:WATCHED_CASES], teacher).tune()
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
            doubt = np.zeros(entry.case.shape, np.uint8) if for_review and entry.case.role == "train" else None
            labels, axis = predictor.segment(scan, doubt), scan.geometry.orientation.axes[model.plan.plane]
            scores = [] if doubt is None else slice_scores(doubt, labels, axis).round(4).tolist()
            return entry.case.id, PseudoMask(labels=self.store.put_array(labels), axis=axis, scores=scores)

        seconds = self.pool_seconds * (1 - TEACHING_SHARE if for_review else TEACHING_SHARE)
        return dict(self.team.shared(phase, label, entries, seconds))
