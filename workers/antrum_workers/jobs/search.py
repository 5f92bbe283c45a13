"""A search on Ray Tune. Its record is Antrum's own, in the store, since `Tuner.restore` unpickles."""

import os
import time
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from ray import tune
from ray.tune.schedulers import ASHAScheduler

from antrum import evaluation
from antrum.errors import AntrumError, cause
from antrum.experiments.search import TRIALS, Found, Trial, record_key, wanted
from antrum.experiments.space import Search
from antrum.ledger import jobs, snapshots
from antrum.services import Services
from antrum.submitting import Progress
from antrum_workers.jobs import trainer
from antrum_workers.jobs.messages import Order
from antrum_workers.jobs.placement import share
from antrum_workers.jobs.register import log_trial
from antrum_workers.jobs.suggestions import Suggestions
from antrum_workers.jobs.trial import CHECKS, REDUCTION, WHOLE, run_trial

TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
}

DIED = "its process was killed, most often for want of memory. Lower batch or patch, or raise cores."


class _Recorder(tune.Callback):
    """Each trial that ends is logged to MLflow and added to the record."""

    def __init__(self, services: Services, job: jobs.Job, search: Search) -> None:
        self._services, self._job, self._search = services, job, search
        self._key = record_key(services.store, search, job.snapshot)
        recorded = TRIALS.validate_python(services.store.peek("searches", self._key) or [])
        self.trials = [trial for trial in recorded if trial.state != "failed"]  # those are tried again
        self._began: dict[str, float] = {}
        self._checks: dict[str, list[tuple[int, float]]] = {}
        self._started, self._told = time.monotonic(), Progress("")

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its callbacks, for a restore that never comes."""
        return {}

    def on_step_end(self, iteration: int, trials: list[Any], **_: Any) -> None:
        search, spent = self._search, time.monotonic() - self._started
        done = max(len(self.trials) / wanted(search), spent / (60 * search.minutes) if search.minutes else 0)
        best = max((trial.dice for trial in self.trials if trial.dice is not None), default=None)
        self.tell(Progress("searching", round(done, 2), dice=best))

    def tell(self, progress: Progress) -> None:
        if progress != self._told:
            self._told = progress
            self._services.store.post(self._job.id, "progress", vars(progress))

    def on_trial_start(self, iteration: int, trials: list[Any], trial: Any, **_: Any) -> None:
        self._began[trial.trial_id], self._checks[trial.trial_id] = time.monotonic(), []

    def on_trial_result(self, iteration: int, trials: list[Any], trial: Any, result: dict[str, Any], **_: Any) -> None:
        if "check" in result:
            self._checks[trial.trial_id].append((result["tenths"], result["check"]))

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **_: Any) -> None:
        result = trial.last_result
        if "check" in result and (last := (result["tenths"], result["check"])) not in self._checks[trial.trial_id]:
            self._checks[trial.trial_id].append(last)  # Tune hands on no result that stops its trial
        self._record(trial, result, result.get("error"))

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **_: Any) -> None:
        self._record(trial, {}, cause(error) if (error := trial.get_error()) else DIED)

    def _record(self, trial: Any, result: dict[str, Any], error: str | None) -> None:
        ended = Trial(
            settings=trial.config["settings"],
            state="failed" if error else "finished" if "dice" in result else "stopped early",
            dice=result.get("dice"),
            checks=self._checks.get(trial.trial_id, []),
            steps=result.get("steps"),
            seconds=time.monotonic() - self._began.get(trial.trial_id, time.monotonic()),
            error=error,
            run="",
        )
        recipe = self._search.recipe.changed(ended.settings)
        self.trials.append(replace(ended, run=log_trial(self._services, self._job, self._key, recipe, ended)))
        self._services.store.post("searches", self._key, TRIALS.dump_python(self.trials, mode="json"))


def _scheduler(earlier: list[Trial]) -> ASHAScheduler:
    """One that has seen the recorded trials."""
    scheduler = ASHAScheduler("tenths", "check", "max", WHOLE, grace_period=1, reduction_factor=REDUCTION)
    for number, trial in enumerate(earlier):
        recorded: Any = SimpleNamespace(trial_id=f"recorded-{number}")
        scheduler.on_trial_add(recorded, recorded)
        for tenths, dice in trial.checks:
            scheduler.on_trial_result(recorded, recorded, {"tenths": tenths, "check": dice})
    return scheduler


def run(services: Services, job: jobs.Job, search: Search) -> Found:
    os.environ.update(TUNE_SETTINGS | trainer.TRAIN_SETTINGS)
    services.registry.connect()
    recorder, started = _Recorder(services, job, search), time.monotonic()
    resumed, place = len(recorder.trials), share(search, search.workers)
    storage = f"{services.store.url}/jobs/{job.id}"
    order = Order(
        job=job.id,
        recipe=search.recipe,
        store=services.store.url,
        snapshot=job.snapshot,
        threads=place.cores,
        checks=CHECKS if search.method == "asha" else (),
    )
    trial = tune.with_parameters(
        run_trial,
        order=order.model_dump_json(),
        weights=job.request.weights,
        workers=search.workers,
        gpu=place.gpus > 0,
        storage=storage,
    )
    # A trial of several workers only waits for them. Were it to hold a core, they might never get theirs.
    resources = {"CPU": place.cores, "GPU": place.gpus} if search.workers == 1 else {"memory": 1.0}
    if (left := wanted(search) - resumed) > 0:
        tune.Tuner(
            tune.with_resources(trial, tune.PlacementGroupFactory([resources])),
            tune_config=tune.TuneConfig(
                search_alg=Suggestions(search, recorder.trials),
                scheduler=_scheduler(recorder.trials) if search.method == "asha" else None,
                num_samples=left,
                max_concurrent_trials=place.at_once,
                time_budget_s=search.minutes and 60 * search.minutes,
                reuse_actors=search.workers == 1,
            ),
            run_config=tune.RunConfig("tune", storage, callbacks=[recorder], verbose=0),
        ).fit()
    if not recorder.trials:
        raise AntrumError("no trial ended within the search's minutes. Give it more, or give each trial less.")
    ranked = sorted(recorder.trials, key=lambda t: (t.dice is not None, t.dice or 0, t.checks[-1:]), reverse=True)
    basis = evaluation.Evaluation.of(
        evaluation.validation_cases(snapshots.load(services.store, job.snapshot)), []
    ).basis
    left = wanted(search) - len(ranked) if search.trials or search.size else 0
    return Found(ranked, resumed, max(left, 0), time.monotonic() - started, basis)
