"""One trial of a search. With one worker it trains in Tune's own process, since Ray Train takes long to start."""

import tempfile
import traceback
import uuid
from collections.abc import Callable
from math import ceil, prod
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from antrum.errors import cause
from antrum.store import Store
from antrum_workers.jobs.messages import Order

if TYPE_CHECKING:
    import torch

WHOLE, REDUCTION = 10, 2
CHECKS = (1, 2, 4)
"""In tenths of a trial's budget: where ASHA keeps only the best of every `REDUCTION`. By the eighth it is too late."""
CHECKED_CASES, CHECKED_BATCHES = 12, 32
CHECKED_VOXELS = 2**25
"""Fewer batches are kept where they would hold more."""


def run_trial(
    config: dict[str, Any], order: str, weights: dict[str, str], workers: int, gpu: bool, storage: str
) -> None:
    from ray import tune

    shared = Order.model_validate_json(order)
    recipe = shared.recipe.changed(config["settings"])
    own = {
        "job": f"{shared.job}/{uuid.uuid4().hex}",
        "recipe": recipe,
        "encoder": weights.get(recipe.encoder_weights or ""),
    }
    trial = shared.model_copy(update=own)
    try:
        if workers == 1:
            import torch

            result = scored(trial, torch.device("cuda" if gpu else "cpu"), tune.report)
        else:
            from ray.tune.integration.ray_train import TuneReportCallback

            from antrum_workers.jobs import trainer

            trainer.train(f"{__name__}:work", trial, workers, gpu, f"{storage}/{own['job']}", [TuneReportCallback()])
            result = Store(trial.store).peek(trial.job, "result")
    except Exception as error:  # reported, so that the process lives on for the next trial
        traceback.print_exc()
        result = {"error": cause(error)}
    tune.report(result)


def work(order: Order, device: "torch.device") -> None:
    import ray.train

    result = scored(order, device, ray.train.report)
    if ray.train.get_context().get_world_rank() == 0:
        Store(order.store).post(order.job, "result", result)


def scored(order: Order, device: "torch.device", report: Callable[[dict[str, Any]], None]) -> dict[str, Any]:
    """Trains, and gives the mean Dice on the validation masks. `report` hears of each check, and may end the trial."""
    from antrum_workers.jobs.examples import shared_cache
    from antrum_workers.jobs.fitting import Fitting
    from antrum_workers.jobs.validation import Validation
    from antrum_workers.training.loop import Progress
    from antrum_workers.training.patches import AS_IN_SCANS

    due = list(order.checks)

    def check(now: Progress) -> None:
        while due and now.tenths >= due[0]:
            report({"tenths": due.pop(0), "check": now.dice or 0.0, "steps": now.steps})

    with tempfile.TemporaryDirectory(prefix="antrum-") as scratch:
        fitting = Fitting(order, device, shared_cache(order.store) or Path(scratch))
        fitting.watch, model = check, fitting.starting_model()
        people = fitting.prepared(model, fitting.labelled)
        batches = min(CHECKED_BATCHES, ceil(CHECKED_VOXELS / model.plan.batch / prod(model.plan.patch)))
        patches = fitting.validation_patches(model, CHECKED_CASES, batches, AS_IN_SCANS) if due else []
        fitting.fit(
            "training",
            model,
            lambda _: ([people], None),
            fitting.budget(model.plan, people),
            patches,
            checks=order.checks,
        )
    validation = Validation(fitting.team, fitting.store, fitting.validation, model)
    validation.tune(order.recipe.post_processing, fitting.labelled)
    rows, _ = validation.score(fitting.snapshot.structures, None)
    return {"dice": fmean(row.scores.dice for row in rows) if rows else 0.0, "steps": fitting.steps}
