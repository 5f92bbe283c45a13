"""A study's driver: each fold of each arm is a Ray task, whose result is kept under a digest of all that decides it."""

import time
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from itertools import product
from pathlib import PurePath

from antrum.errors import AntrumError
from antrum.experiments.folds import Fold, narrowed, planned, twin
from antrum.experiments.label_counts import BY, LABELLED, WAYS
from antrum.experiments.protocol import ZERO_SHOT, Experiment, Study
from antrum.experiments.results import FITTED, Arm, Fitted, Results, chosen, teaching
from antrum.experiments.space import Point, grid
from antrum.ledger import jobs, snapshots
from antrum.recipes import Recipe, worded
from antrum.store import Store
from antrum.submitting import Progress
from antrum.weights import FOLD_MODELS
from antrum_workers.jobs.messages import FoldOrder
from antrum_workers.jobs.tasks import Tasks

FITS = "fits"


class Conductor:
    def __init__(self, store: Store, job: jobs.Job, study: Study, tasks: Tasks) -> None:
        self._store, self._job, self._study, self._tasks = store, job, study, tasks
        self._snapshot = snapshots.load(store, job.snapshot)
        self._folds = planned(study, self._snapshot, job.request.starts)
        self._arms: dict[str, list[Arm]] = {}
        self._best: dict[str, Point] = {}
        self._resumed = 0
        self._snapshots = cache(self._saved)

    def run(self) -> Results:
        started = time.monotonic()
        for experiment in self._study.experiments:
            self._arms[experiment.name] = (self._zero_shot if experiment.zero_shot else self._trained)(experiment)
        return Results(self._arms, self._resumed, time.monotonic() - started)

    def _trained(self, experiment: Experiment) -> list[Arm]:
        chooser, folds = self._study.named(experiment.best_of), self._folds[experiment.name]
        best = self._best[chooser.name] | chosen(self._arms[chooser.name]).settings if chooser else {}
        best = {name: value for name, value in best.items() if name not in (LABELLED, BY)}
        self._best[experiment.name], recipes = best, self._study.recipes(experiment, best)
        runs = list(product(experiment.labelled or [None], zip(grid(experiment.vary), recipes, strict=True)))
        orders = [
            self._order(experiment, fold.with_labels(count, self._study.seed), recipe)
            for (count, (_, recipe)), fold in product(runs, folds)
        ]
        fits, arms = iter(self._fitted(experiment, orders)), []
        for count, (varied, recipe) in runs:
            own, registers = [next(fits) for _ in folds], recipe.registers
            for way in WAYS if registers else [""]:
                settings = ({LABELLED: count} if count else {}) | varied | ({BY: WAYS[way]} if registers else {})
                arms.append(Arm(worded(settings), settings, recipe, own, way))
        return arms

    def _zero_shot(self, experiment: Experiment) -> list[Arm]:
        arms, weights, spec = [], self._job.request.weights, experiment.zero_shot
        for name in (name for name in (spec.models if spec else ()) if name in weights):
            own = {"zero_shot": spec and spec.model_copy(update={"models": (weights[name],)})}
            orders = [self._order(experiment, fold, Recipe.checked({})) for fold in self._folds[experiment.name]]
            fits = self._fitted(experiment, [order and order.model_copy(update=own) for order in orders])
            for prompt in spec.prompts if spec else ():
                settings = {"model": PurePath(name).name, "prompt": ZERO_SHOT[prompt]}
                arms.append(Arm(", ".join(settings.values()), settings, None, fits, prompt))
        return arms

    def _order(self, experiment: Experiment, fold: Fold, recipe: Recipe) -> FoldOrder | None:
        """None if a model that it needs failed."""
        store, request, models, foreign = self._store, self._job.request, [], []
        for name in (experiment.teacher, experiment.start):
            if source := self._study.named(name):
                number = twin(fold, self._folds[source.name]).number
                models.append(teaching(self._arms[source.name], recipe).folds[number - 1].model)
            else:
                models.append(request.starts[name].content if name else None)
            if name and models[-1] is None:
                return None
            foreign.append(name in request.starts and request.starts[name or ""].unknown)
        training, test = self._snapshots(fold, experiment.structures)
        return FoldOrder(
            job=f"{self._job.id}/folds",
            recipe=recipe,
            store=store.url,
            snapshot=training,
            threads=self._tasks.threads,
            encoder=request.weights.get(recipe.encoder_weights or ""),
            teacher=models[0],
            parent=models[1],
            must_continue=True,
            foreign=foreign[1],
            test=test,
            fill_gaps=experiment.fill_gaps,
            pool=fold.pool,
            pool_slices=experiment.pool_slices,
            keep_masks=bool(experiment.labelled),
        )

    def _saved(self, fold: Fold, structures: tuple[str, ...]) -> tuple[str, str]:
        """The digests of a fold's snapshots for training and for testing, which all its arms share."""
        store, whole = self._store, narrowed(self._snapshot, structures)
        training = snapshots.with_drawn(store, fold.seen_by_training(whole))
        test = replace(whole, cases=tuple(e for e in whole.cases if e.case.patient in fold.test and e.revisions))
        return snapshots.save(store, training), snapshots.save(store, test)

    def _fitted(self, experiment: Experiment, orders: list[FoldOrder | None]) -> list[Fitted]:
        store, fits, left = self._store, [], []
        for number, order in enumerate(orders):
            fits.append(Fitted(error="its teacher or its starting weights failed."))
            if order:
                key = store.put_json(
                    [version("antrum"), order.model_dump(mode="json", exclude={"job", "store", "threads"})]
                )
                if kept := store.peek(FITS, key):
                    fits[number], self._resumed = FITTED.validate_python(kept), self._resumed + 1
                else:
                    left.append((number, key, order))
        finished = len(orders) - len(left)
        store.post(self._job.id, "progress", vars(Progress(experiment.name, finished / len(orders))))
        for which, result in self._tasks.run("antrum_workers.jobs.fold:run_fold", [order for *_, order in left]):
            (number, key, order), finished = left[which], finished + 1
            fits[number] = fitted = Fitted(error=str(result)) if isinstance(result, AntrumError) else result
            if fitted.model:
                self._note_ancestry(fitted.model, order)
            if not fitted.error:
                store.post(FITS, key, FITTED.dump_python(fitted, mode="json"))
            store.post(self._job.id, "progress", vars(Progress(experiment.name, finished / len(orders))))
        return fits

    def _note_ancestry(self, model: str, order: FoldOrder) -> None:
        """So that the model's file is known again, should it be given to `--from`."""
        starts = {start.content: start.model_dump() for start in self._job.request.starts.values()}
        sources = [starts.get(d) or self._store.peek(FOLD_MODELS, d) for d in (order.teacher, order.parent) if d]
        own = {entry.case.patient for entry in snapshots.load(self._store, order.snapshot).cases}
        patients = sorted(own.union(*(source["patients"] for source in sources)))
        self._store.post(FOLD_MODELS, model, {"patients": patients, "unknown": any(s["unknown"] for s in sources)})
