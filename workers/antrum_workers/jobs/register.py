"""Putting a job's model in MLflow, once however often it is asked."""

import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

from antrum.evaluation import Evaluation
from antrum.experiments.search import Trial
from antrum.ledger.jobs import Job
from antrum.recipes import Recipe, worded
from antrum.registry import LOADER
from antrum.services import Services
from antrum_workers.jobs.messages import Manifest

if TYPE_CHECKING:
    from mlflow import MlflowClient

REQUIREMENTS = ["mlflow", "numpy", "torch"]
"""Antrum's own wheel is needed too, but is not on PyPI: naming it would have MLflow install a stranger's package."""

CURVE_POINTS = 200
RUN_STATES = {"finished": "FINISHED", "stopped early": "KILLED", "failed": "FAILED"}


def register(
    services: Services, job: Job, manifest: Manifest, validation: Evaluation, *, unknown_ancestry: bool
) -> int:
    """Returns the model's version."""
    import mlflow.pyfunc
    from mlflow.entities import Metric, Param

    name = services.settings.name
    with services.registry.client() as client, tempfile.TemporaryDirectory() as scratch:
        if done := client.search_model_versions(f"name = '{name}' AND tags.`antrum.job` = '{job.id}'"):
            return int(done[0].version)
        tags = {"antrum.job": job.id, "antrum.snapshot": manifest.snapshot, "antrum.validation": validation.basis}
        tags["antrum.ancestry"] = "unknown" if unknown_ancestry else "known"
        run = client.create_run(_experiment(services, client), tags=tags, run_name=f"{job.kind} {job.id}").info
        now = int(1000 * time.time())
        metrics = [
            Metric(key, value, now, step)
            for step, *values in manifest.curve[:: 1 + len(manifest.curve) // CURVE_POINTS]
            for key, value in zip(("loss", "patch_dice"), values, strict=True)
            if value is not None
        ]
        if validation.overall:
            means = validation.overall.mean._asdict()
            metrics += [Metric(f"validation_{key}", value, now, manifest.steps) for key, value in means.items()]
        if manifest.aligned and manifest.aligned.folding is not None:
            metrics.append(Metric("folding", manifest.aligned.folding, now, manifest.steps))
        request = job.request
        params = request.recipe.model_dump() | {
            "workers": request.workers,
            "parent": request.parent if manifest.continued else None,
            "plan": manifest.plan,
        }
        client.log_batch(
            run.run_id, metrics, [Param(key, str(value)) for key, value in params.items() if value is not None]
        )

        weights, folder = Path(scratch, "model.safetensors"), Path(scratch, "model")
        weights.write_bytes(services.store.get_bytes(manifest.model))
        mlflow.pyfunc.save_model(folder, LOADER, str(weights), pip_requirements=REQUIREMENTS, metadata=tags)
        client.log_artifacts(run.run_id, str(folder), "model")
        client.set_terminated(run.run_id)
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name)
        return int(client.create_model_version(name, f"{run.artifact_uri}/model", run.run_id, tags).version)


def log_trial(services: Services, job: Job, search: str, recipe: Recipe, trial: Trial) -> str:
    """Returns the run's id."""
    from mlflow.entities import Metric, Param

    now = int(1000 * time.time())
    tags = {"antrum.job": job.id, "antrum.snapshot": job.snapshot, "antrum.search": search, "antrum.trial": trial.state}
    metrics = [Metric("patch_dice", dice, now, tenths) for tenths, dice in trial.checks]
    metrics += [Metric("validation_dice", trial.dice, now, trial.steps or 0)] if trial.dice is not None else []
    params = [Param(key, str(value)) for key, value in recipe.model_dump(exclude_none=True).items()]
    with services.registry.client() as client:
        tags |= {"antrum.error": trial.error} if trial.error else {}
        run = client.create_run(
            _experiment(services, client), now - int(1000 * trial.seconds), tags, worded(trial.settings)
        )
        client.log_batch(run.info.run_id, metrics, params)
        client.set_terminated(run.info.run_id, RUN_STATES[trial.state])
    return str(run.info.run_id)


def _experiment(services: Services, client: "MlflowClient") -> str:
    name = services.settings.name
    found = client.get_experiment_by_name(name)
    return str(found.experiment_id) if found else client.create_experiment(name, services.registry.artifact_root)
