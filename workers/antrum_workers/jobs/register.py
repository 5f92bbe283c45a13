"""Putting a job's model in MLflow, once however often it is asked."""

import tempfile
import time
from pathlib import Path

from antrum.evaluation import Evaluation
from antrum.ledger.jobs import Job
from antrum.registry import CHAMPION, LOADER
from antrum.services import Services
from antrum_workers.jobs.messages import Manifest

REQUIREMENTS = ["mlflow", "numpy", "torch"]
"""Antrum's own wheel is needed too, but is not on PyPI: naming it would have MLflow install a stranger's package."""

CURVE_POINTS = 200


def register(services: Services, job: Job, manifest: Manifest, validation: Evaluation) -> int:
    """Returns the model's version."""
    import mlflow.pyfunc
    from mlflow.entities import Metric, Param

    name = services.settings.name
    with services.registry.client() as client, tempfile.TemporaryDirectory() as scratch:
        if done := client.search_model_versions(f"name = '{name}' AND tags.`antrum.job` = '{job.id}'"):
            return int(done[0].version)
        experiment = client.get_experiment_by_name(name)
        tags = {"antrum.job": job.id, "antrum.snapshot": manifest.snapshot, "antrum.validation": validation.basis}
        run = client.create_run(
            experiment.experiment_id if experiment else client.create_experiment(name, services.registry.artifact_root),
            tags=tags,
            run_name=f"{job.kind} {job.id}",
        ).info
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
        request = job.request
        params = request.recipe.model_dump() | {
            "workers": request.workers,
            "parent": request.parent,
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


def crown(services: Services, version: int) -> None:
    with services.registry.client() as client:
        client.set_registered_model_alias(services.settings.name, CHAMPION, str(version))
