"""A job's driver: `python -m antrum_workers.jobs JOB`, on a cluster's head or with a private Ray of its own."""

import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from pydantic import TypeAdapter

from antrum.cluster import PRIVATE_VARIABLE, SETTINGS_VARIABLE, UNREACHED, end_session
from antrum.config import Settings
from antrum.errors import AntrumError, cause
from antrum.experiments.results import RESULTS
from antrum.experiments.space import Placed
from antrum.ledger import jobs
from antrum.recipes import ATLAS
from antrum.reports import plain
from antrum.services import Services
from antrum_workers.jobs.commit import commit
from antrum_workers.jobs.messages import Manifest
from antrum_workers.jobs.orders import order_for
from antrum_workers.jobs.tasks import Tasks

OBJECT_STORE_BYTES = 2**27
"""Arrays travel through Antrum's store, so a private Ray needs next to none of its own."""


def main(job_id: str) -> int:
    if home := os.environ.get(PRIVATE_VARIABLE):
        threading.Thread(target=_end_with_the_command, args=[home], daemon=True).start()
    # The job's id is new and random, so finding it proves that these are the submitter's ledger and store.
    try:
        services = Services(Settings.model_validate_json(os.environ[SETTINGS_VARIABLE]))
        with services.ledger.read() as db:
            job = jobs.find(db, job_id)
    except AntrumError:
        return UNREACHED
    if job is None or services.store.peek(job_id, "progress") is None:
        return UNREACHED
    try:
        if job.kind not in ("train", "round"):
            _start_ray(home)
            experiment(services, job)
        else:
            if services.store.peek(job_id, "manifest") is None:
                _train(services, job, home)
            commit(services, job, Manifest.model_validate(services.store.peek(job_id, "manifest")))
    except Exception as error:
        with services.ledger.write() as db:
            jobs.end(db, job_id, "failed", error=services.store.peek(job_id, "error") or cause(error))
        raise
    return 0


def _end_with_the_command(home: str) -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the command that started this is gone
    end_session(os.getpid())
    shutil.rmtree(home, ignore_errors=True)
    os._exit(1)


def _start_ray(home: str | None) -> None:
    import joblib
    import ray

    if home:
        # Left to count them, Ray takes all the machine's cores, even where taskset or Slurm allows it fewer.
        ray.init("local", num_cpus=joblib.cpu_count(), include_dashboard=False, object_store_memory=OBJECT_STORE_BYTES)
    else:
        ray.init("auto")


def experiment(services: Services, job: jobs.Job, tasks: type[Tasks] = Tasks) -> None:
    if job.request.search:
        from antrum_workers.jobs import search

        found = search.run(services, job, job.request.search)
        result = TypeAdapter(type(found)).dump_python(found, mode="json")
    elif job.request.study:
        from antrum_workers.jobs import study

        results = RESULTS.dump_json(
            study.Conductor(services.store, job, job.request.study, tasks(job.request.study)).run()
        )
        result = {"results": services.store.put_bytes(results), "snapshot": job.snapshot}
    elif job.request.simulation:
        from antrum_workers.jobs import simulation

        runs, resumed = simulation.run(services, job, job.request.simulation, tasks(job.request.simulation))
        result = {"runs": services.store.put_json(plain(runs)), "resumed": resumed}
    else:
        from antrum_workers.jobs import audit

        result = plain(audit.run(services, job, tasks(Placed.checked({}))))
    with services.ledger.write() as db:
        jobs.end(db, job.id, "finished", result=result)


def _train(services: Services, job: jobs.Job, home: str | None) -> None:
    from antrum_workers.jobs.placement import placement

    # Starting Ray and then its worker is mostly waiting, in which Ray Train and then MLflow are loaded.
    with ThreadPoolExecutor(1) as background:
        loading = background.submit(import_module, "antrum_workers.jobs.trainer")
        _start_ray(home)
        trainer, workers = loading.result(), job.request.workers
        cores, gpu = placement(workers)
        order = order_for(services, job, cores)
        if job.request.recipe.network == ATLAS:
            import_module("antrum_workers.jobs.aligning").align(services.store, job)
        connecting = background.submit(services.registry.connect)
        trainer.train("antrum_workers.jobs.worker:work", order, workers, gpu, f"{services.store.url}/jobs/{job.id}")
        connecting.result()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
