"""From an order to a trained model: what rounds, a search's trials and a study's folds all do."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import ceil, prod
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from antrum import evaluation
from antrum.errors import AntrumError
from antrum.ledger import snapshots
from antrum.ledger.records import SnapshotCase
from antrum.model_file import description
from antrum.recipes import AUGMENTATIONS, Recipe
from antrum.store import Store
from antrum.submitting import Progress
from antrum.weights import misfit, refuse_misfit
from antrum_workers.inference.model import Model
from antrum_workers.jobs.examples import Examples
from antrum_workers.jobs.messages import Order
from antrum_workers.jobs.team import Team
from antrum_workers.losses import planned_loss
from antrum_workers.networks.backbones import load_imagenet
from antrum_workers.plan import Descent, Plan
from antrum_workers.training import loop
from antrum_workers.training.optimisers import USUAL
from antrum_workers.training.patches import ON_STRUCTURE, Batch, Sampler
from antrum_workers.training.planner import make_plan
from antrum_workers.training.prepared import Prepared

GPU_CORES = 150
"""Roughly how many CPU cores a GPU is worth in training, for sizing the network."""
MINUTES_PLANNED_FOR_STEPS, MINUTES_PLANNED_FOR_EPOCHS = 2.0, 60.0
"""These budgets must not depend on the clock, so the network is sized as for this many minutes."""
CONTINUED_RATE = 0.5
"""Trained weights go on at this share of the learning rate."""

Groups = Sequence[Sequence[Prepared]]


class Fitting:
    def __init__(self, order: Order, device: torch.device, cache: Path) -> None:
        torch.set_num_threads(order.threads)
        self.order, self.store, self.device = order, Store(order.store, under=order.under), device
        self.team, self.examples = Team(self.store, order.job), Examples(self.store, cache)
        self.snapshot = snapshots.load(self.store, order.snapshot)
        self.labelled = [entry for entry in self.snapshot.with_role("train") if entry.revisions]
        self.validation = evaluation.validation_cases(self.snapshot)
        self.curve: list[tuple[int, float, float | None]] = []
        self.steps = 0
        self.continued = False
        """Whether the model began with the order's parent's weights."""
        self.drawn = {value: self.snapshot.structures[value] for value in self.snapshot.drawn}
        self.also_seen: set[str] = set()
        """Patients whose scans trained the model with no mask."""
        self.unaligned: dict[str, str] = {}
        self.watch: Callable[[loop.Progress], None] = lambda _: None

    def model(self, digest: str) -> Model:
        model = Model.from_bytes(self.store.get_bytes(digest))
        model.network.to(self.device)
        return model

    def starting_model(self) -> Model:
        order, recipe = self.order, self.order.recipe
        self.team.tell(Progress("planning"))
        torch.manual_seed(recipe.seed)
        structures, weights = self.drawn, self.parent_weights()
        bare = weights is not None and description(weights) is None
        model = self._continued(weights, structures) if weights and not bare else None
        self.continued = bare or model is not None
        if model is None:
            model = Model.new(self.planned(recipe.shape), structures)
            if weights and bare:
                model.borrow(safetensors.torch.load(weights))
            elif order.encoder:
                load_imagenet(model.network, model.plan, safetensors.torch.load(self.store.get_bytes(order.encoder)))
        model.plan = trained_by(model.plan, recipe)
        self.team.plan = str(model.plan)
        model.network.to(self.device)
        return model

    def parent_weights(self) -> bytes | None:
        """None too if the recipe asks for another model, and the parent was not asked for."""
        order = self.order
        weights = self.store.get_bytes(order.parent) if order.parent else None
        if weights and order.must_continue:
            refuse_misfit(weights, order.recipe, self.snapshot.modality)
        return None if weights and misfit(weights, order.recipe, self.snapshot.modality) else weights

    @property
    def core_minutes(self) -> float:
        recipe = self.order.recipe
        cores = self.team.size * (GPU_CORES if self.device.type == "cuda" else self.order.threads)
        return cores * (recipe.minutes or (MINUTES_PLANNED_FOR_EPOCHS if recipe.epochs else MINUTES_PLANNED_FOR_STEPS))

    def planned(self, shape: dict[str, Any]) -> Plan:
        # Shuffled, so that the planner's first few stand for all.
        shuffled = [self.labelled[n] for n in np.random.default_rng(0).permutation(len(self.labelled))]
        examples = (self.examples.read(entry, self.drawn) for entry in shuffled)
        return make_plan(examples, self.snapshot.modality, self.core_minutes, **shape)

    def _continued(self, weights: bytes, structures: dict[int, str]) -> Model:
        parent = Model.from_bytes(weights)
        if self.order.foreign:
            return parent.adapted(structures)
        return parent.continued(structures | {value: self.snapshot.structures[value] for value in parent.structures})

    def prepared(self, model: Model, entries: Sequence[SnapshotCase]) -> list[Prepared]:
        team, examples = self.team, self.examples
        if team.size > 1:  # where they share the cache, each prepares a part for all
            team.shared("preparing scans", lambda entry: bool(examples.prepared(entry, model)), entries)
        if not (
            scans := [ready for e in team.each("preparing scans", entries) if (ready := examples.prepared(e, model))]
        ):
            raise AntrumError("no labelled voxel lies where the model to start from looks. Start anew, with --fresh.")
        return scans

    def validation_patches(
        self, model: Model, cases: int, batches: int, turns: Sequence[bool] = ON_STRUCTURE
    ) -> list[Batch]:
        entries = self.validation[:cases]
        scans = [ready for entry in entries if (ready := self.examples.prepared(entry, model, held_out=True))]
        sampler = Sampler([scans], model.plan, 0, self.device, augment=False, turns=turns)
        return [sampler() for _ in range(batches)] if scans else []

    def epoch_steps(self, plan: Plan, scans: Sequence[Prepared]) -> int:
        """How many batches hold as many voxels as the labelled slices. A patch counts for no more than its scan."""
        patch = np.array((1, *plan.patch[1:]) if plan.dimensions == 2 else plan.patch)
        patches = sum(prod(np.maximum((scan.slices, *scan.shape[1:]) / patch, 1)) for scan in scans)
        return ceil(patches / (plan.batch * self.team.size))

    def budget(self, plan: Plan, scans: Sequence[Prepared]) -> loop.Budget:
        recipe = self.order.recipe
        steps = recipe.epochs * self.epoch_steps(plan, scans) if recipe.epochs else recipe.steps
        return loop.Budget(recipe.minutes and 60 * recipe.minutes, steps)

    def fit(
        self,
        phase: str,
        model: Model,
        draw: Callable[[int], tuple[Groups, int | None]],
        budget: loop.Budget,
        patches: Sequence[Batch] = (),
        whole: loop.Budget | None = None,
        checks: Sequence[int] = loop.EVERY_TENTH,
        *,
        strong: bool = False,
    ) -> loop.Progress:
        """`draw`, given a seed, says what to train on, and for how many steps before it is asked again.

        `whole` is the budget of this fit and the next together. For `strong`, see `Sampler`.
        """
        plan, seeds = model.plan, np.random.SeedSequence([self.order.recipe.seed, self.team.rank, self.steps])

        def batches() -> Iterator[Batch]:
            seed = int(seeds.generate_state(1)[0])
            while True:
                groups, steps = draw(seed)
                yield from islice(iter(Sampler(groups, plan, seed, self.device, strong=strong), None), steps)
                seed += 1

        coming = batches()

        def step(network: nn.Module) -> Tensor:
            inputs, allowed = next(coming)
            return planned_loss(plan, network(inputs), allowed)

        return self.descend(phase, model, step, budget, whole, validation=patches, checks=checks)

    def descend(
        self,
        phase: str,
        model: Model,
        step: Callable[[nn.Module], Tensor],
        budget: loop.Budget,
        whole: loop.Budget | None = None,
        **options: Any,
    ) -> loop.Progress:
        """Run the loop with those `options`, and tell of its progress."""

        def report(now: loop.Progress) -> None:
            left = now.seconds * max(1 / (whole or budget).spent(now.seconds, now.steps) - 1, 0)
            self.curve.append((self.steps + now.steps, now.loss, now.dice))
            self.team.tell(Progress(phase, now.spent, left, now.loss, now.dice))
            self.watch(now)

        self.team.tell(Progress(phase))
        rate = model.plan.learning_rate * (CONTINUED_RATE if self.continued or self.steps else 1)
        end = loop.fit(model.network, step, budget, rate, model.plan.descent, report=report, **options)
        self.steps += end.steps
        return end


def trained_by(plan: Plan, recipe: Recipe) -> Plan:
    """The plan with the recipe's settings for training, which any weights can take."""
    descent, rate = plan.descent, plan.learning_rate
    if recipe.optimiser and recipe.optimiser != descent.optimiser:
        rate, decay = USUAL[recipe.optimiser]
        descent = Descent(recipe.optimiser, descent.schedule, decay)
    named = recipe.augmentation or plan.augmentation
    loss = recipe.loss or plan.loss
    return replace(
        plan,
        descent=descent._replace(**recipe.model_dump(include={"schedule", "weight_decay"}, exclude_none=True)),
        learning_rate=recipe.learning_rate or rate,
        batch=recipe.batch or plan.batch,
        augmentation=AUGMENTATIONS if "paper" in named else () if "none" in named else named,
        loss=loss,
        walls=plan.walls if loss == "dice_ce" else (),
    )
