"""What each Ray Train worker does. All of a round's phases run in one worker group, since starting one is slow."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn

from antrum import evaluation
from antrum.errors import AntrumError
from antrum.evaluation import Row
from antrum.imaging.box import Box
from antrum.ledger import snapshots
from antrum.ledger.masks import Origin, compose, open_slices
from antrum.ledger.records import Part, Revision, SnapshotCase
from antrum.selection.entropy import slice_scores
from antrum.store import Store
from antrum.training import Progress
from antrum_workers.inference.islands import IslandTally, smallest_island
from antrum_workers.inference.model import Model
from antrum_workers.inference.predictor import Predictor
from antrum_workers.jobs.messages import Manifest, Order, PseudoMask
from antrum_workers.losses import LOSSES
from antrum_workers.training import loop
from antrum_workers.training.patches import Batch, Prepared, Sampler
from antrum_workers.training.planner import make_plan
from antrum_workers.training.targets import Example

T = TypeVar("T")

GPU_CORES = 150
"""Roughly how many CPU cores a GPU is worth in training, for sizing the network."""
MINUTES_PLANNED_FOR_STEPS = 2.0
"""A budget in steps must not depend on the clock, so the network is sized as for this many minutes."""
CONTINUED_RATE = 0.5
"""Trained weights go on at this share of the learning rate."""
VALIDATION_BATCHES = 6
PATCH_VALIDATION_CASES = 8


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
    if worker.rank == 0:
        store.post(order.job, "manifest", manifest.model_dump(mode="json"))


class Worker:
    def __init__(self, order: Order, store: Store, device: torch.device, scratch: Path) -> None:
        self.order, self.store, self.device, self.scratch = order, store, device, scratch
        self.rank, self.size = (
            (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
        )
        self.snapshot = snapshots.load(store, order.snapshot)
        self.labelled = [entry for entry in self.snapshot.with_role("train") if entry.revisions]
        self.validation = evaluation.validation_cases(self.snapshot)
        self.curve: list[tuple[int, float, float | None]] = []
        self.steps = 0
        self.plan_text: str | None = None

    def run(self) -> Manifest:
        recipe = self.order.recipe
        model = self._starting_model()
        examples = (self._example(entry, model.structures) for entry in self._each("preparing scans", self.labelled))
        people = self._prepared(examples, model)
        if not people:
            raise AntrumError("no labelled voxel lies where the last model looks. Start anew with --fresh.")
        patches = self._validation_patches(model)
        budget = loop.Budget(recipe.minutes and 60 * recipe.minutes, recipe.steps)
        rate = recipe.learning_rate or model.plan.learning_rate
        first_rate = rate * (CONTINUED_RATE if self.order.parent else 1)
        pool = self._pool("train") if self.order.kind == "round" else []
        if pool:
            first, second = budget.split(recipe.teacher_share)
            self._fit("training on people's masks", model, [people], first, first_rate, patches, second)
            guessed = self._teach(model, pool)
            self._fit("training on both", model, [people, guessed], second, rate * CONTINUED_RATE, patches)
        else:
            self._fit("training on people's masks", model, [people], budget, first_rate, patches)
        self._tune_islands(model)
        rows, duel = self._validate(model)
        to_review = pool + self._pool("validation") if self.order.kind == "round" else []
        pseudo = self._pseudo_label("scoring slices for review", model, to_review, with_scores=True)
        self._tell(Progress("registering the model"))
        return Manifest(
            model=self.store.put_bytes(model.to_bytes()) if self.rank == 0 else "",
            structures=list(model.structures),
            plan=str(model.plan),
            plane=model.plan.plane,
            steps=self.steps,
            curve=self.curve,
            snapshot=snapshots.save(self.store, self.snapshot),
            patients=sorted({entry.case.patient for entry in self.labelled + pool}),
            validation=rows,
            rival=self.order.champion[0] if self.order.champion else None,
            duel=duel,
            pseudo=pseudo,
        )

    def _starting_model(self) -> Model:
        order, recipe = self.order, self.order.recipe
        self._tell(Progress("planning"))
        torch.manual_seed(recipe.seed)
        structures = {value: self.snapshot.structures[value] for value in self.snapshot.drawn}
        if order.parent:
            parent = Model.from_bytes(self.store.get_bytes(order.parent))
            if (
                recipe.dimensions not in (None, parent.plan.dimensions)
                or parent.plan.modality != self.snapshot.modality
            ):
                raise AntrumError(f"the last model ({parent.plan}) does not fit the settings. Start anew with --fresh.")
            model = parent.continued(
                structures | {value: self.snapshot.structures[value] for value in parent.structures}
            )
        else:
            cores = self.size * (GPU_CORES if self.device.type == "cuda" else order.threads)
            # Shuffled, so that the planner's first few stand for all.
            shuffled = [self.labelled[n] for n in np.random.default_rng(0).permutation(len(self.labelled))]
            plan = make_plan(
                (self._example(entry, structures) for entry in shuffled),
                self.snapshot.modality,
                cores * (recipe.minutes or MINUTES_PLANNED_FOR_STEPS),
                dimensions=recipe.dimensions,
                learning_rate=recipe.learning_rate,
            )
            model = Model.new(plan, structures)
        self.plan_text = str(model.plan)
        model.network.to(self.device)
        return model

    def _pool(self, role: str) -> list[SnapshotCase]:
        """The cases that people have not labelled whole."""
        return [
            entry
            for entry in self.snapshot.cases
            if entry.case.role == role and open_slices(entry.revisions, entry.case.shape, self.snapshot.drawn, 0).any()
        ]

    def _example(self, entry: SnapshotCase, structures: dict[int, str], *, held_out: bool = False) -> Example:
        """What trains of a case, pseudo masks included once the snapshot has them; or else what validates."""
        if held_out:
            mask = evaluation.reference(self.store, entry)
        else:
            mask = compose(self.store, entry.revisions, Box.whole(entry.case.shape), pseudo=True)
            for box in entry.held_out:
                mask.forget(box.slices)
        mask.forget(mask.origin == Origin.DISPUTED)
        return Example.of(self.store.get_scan(entry.case.scan), mask.labels, mask.coverage, mask.scopes, structures)

    def _prepared(self, examples: Iterator[Example], model: Model) -> list[Prepared]:
        return [ready for example in examples if (ready := Prepared.of(example, model.plan, self.scratch))]

    def _validation_patches(self, model: Model) -> list[Batch]:
        entries = self.validation[:PATCH_VALIDATION_CASES]
        scans = self._prepared((self._example(entry, model.structures, held_out=True) for entry in entries), model)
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
        seed = int(np.random.SeedSequence([self.order.recipe.seed, self.rank, self.steps]).generate_state(1)[0])
        sampler, loss = Sampler(groups, model.plan, seed, self.device), LOSSES[model.plan.loss]

        def step(network: nn.Module) -> Tensor:
            inputs, allowed = sampler()
            return loss(network(inputs), allowed)

        def report(now: loop.Progress) -> None:
            left = now.seconds * (1 - now.spent) / now.spent
            if later:
                left += later.seconds or (later.steps or 0) * now.seconds / now.steps
            self.curve.append((self.steps + now.steps, now.loss, now.dice))
            self._tell(Progress(phase, now.spent, left, now.loss, now.dice))

        self.steps += loop.fit(model.network, step, budget, rate, validation=patches, report=report).steps

    def _teach(self, teacher: Model, pool: list[SnapshotCase]) -> list[Prepared]:
        """Add the teacher's masks of the pool to the snapshot, and prepare this worker's share of them."""
        self._tune_islands(teacher)
        masks = self._pseudo_label("pseudo-labelling", teacher, pool, with_scores=False)

        def with_pseudo(entry: SnapshotCase) -> SnapshotCase:
            parts = (Part(Box.whole(entry.case.shape), masks[entry.case.id].labels),)
            guess = Revision(0, "pseudo", parts, tuple(teacher.structures), note="this job's teacher")
            return replace(entry, revisions=(*entry.revisions, guess))

        cases = tuple(with_pseudo(entry) if entry.case.id in masks else entry for entry in self.snapshot.cases)
        self.snapshot = replace(self.snapshot, cases=cases)
        guessed = [entry for entry in cases if entry.case.id in masks]
        mine = self._each("preparing pseudo masks", guessed[self.rank :: self.size] or guessed)
        return self._prepared((self._example(entry, teacher.structures) for entry in mine), teacher)

    def _pseudo_label(
        self, phase: str, model: Model, entries: list[SnapshotCase], *, with_scores: bool
    ) -> dict[int, PseudoMask]:
        predictor = Predictor(model)

        def label(entry: SnapshotCase) -> tuple[int, PseudoMask]:
            scan = self.store.get_scan(entry.case.scan)
            doubt = np.zeros(entry.case.shape, np.uint8) if with_scores else None
            labels, axis = predictor.segment(scan, doubt), scan.geometry.orientation.axes[model.plan.plane]
            scores = [] if doubt is None else slice_scores(doubt, labels, axis).round(4).tolist()
            return entry.case.id, PseudoMask(labels=self.store.put_array(labels), axis=axis, scores=scores)

        return dict(self._shared(phase, label, entries))

    def _tune_islands(self, model: Model) -> None:
        model.smallest_island = {}
        predictor = Predictor(model)

        def tally(entry: SnapshotCase) -> dict[int, IslandTally | None]:
            scan, truth = self.store.get_scan(entry.case.scan), evaluation.reference(self.store, entry)
            labels, volume = predictor.segment(scan), scan.geometry.voxel_volume
            return {
                v: IslandTally.of(labels == v, truth.labels == v, truth.covers(v), volume) for v in model.structures
            }

        tallies = self._shared("choosing post-processing", tally, self.validation)
        best = {value: smallest_island([t for case in tallies if (t := case[value])]) for value in model.structures}
        model.smallest_island = {value: volume for value, volume in best.items() if volume}

    def _validate(self, model: Model) -> tuple[list[Row], tuple[float, float] | None]:
        """The model's scores, and its Dice beside the champion's on masks that were accepted unchanged from neither."""
        version, rival = None, None
        if self.order.champion:
            version, rival = self.order.champion[0], Model.from_bytes(self.store.get_bytes(self.order.champion[1]))
            rival.network.to(self.device)

        def scores(entry: SnapshotCase) -> tuple[list[Row], ...]:
            scan = self.store.get_scan(entry.case.scan)
            labels = Predictor(model).segment(scan)
            pairs = [(evaluation.reference(self.store, entry), labels)]
            if rival and version:
                fair = evaluation.reference(self.store, entry, [version])
                pairs += [(fair, labels), (fair, Predictor(rival).segment(scan))]
            return tuple(evaluation.score_case(entry, *pair, scan.geometry, self.snapshot.structures) for pair in pairs)

        by_case = self._shared("validating", scores, self.validation)
        own, *duel = ([row for case in by_case for row in case[n]] for n in range(3 if rival else 1))
        return own, evaluation.compare(*duel) if duel else None

    def _shared(self, phase: str, task: Callable[[SnapshotCase], T], entries: Sequence[SnapshotCase]) -> list[T]:
        """`task` of every entry, in order, with the work split among the workers."""
        mine = [task(entry) for entry in self._each(phase, entries[self.rank :: self.size])]
        shares = [mine] * self.size
        if self.size > 1:
            distributed.all_gather_object(shares, mine)
        return [shares[n % self.size][n // self.size] for n in range(len(entries))]

    def _each(self, phase: str, entries: Sequence[SnapshotCase]) -> Iterator[SnapshotCase]:
        for done, entry in enumerate(entries):
            self._tell(Progress(phase, done / len(entries)))
            yield entry

    def _tell(self, progress: Progress) -> None:
        if self.rank == 0:
            self.store.post(self.order.job, "progress", vars(replace(progress, plan=self.plan_text)))
