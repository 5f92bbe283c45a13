"""A job's driver: `python -m antrum_workers.jobs JOB`, on a cluster's head or with a private Ray of its own."""

import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from antrum.cluster import PRIVATE_VARIABLE, SETTINGS_VARIABLE, UNREACHED, end_session
from antrum.config import Settings
from antrum.errors import AntrumError
from antrum.ledger import jobs, models
from antrum.queueing import turns
from antrum.services import Services
from antrum_workers.jobs.commit import commit
from antrum_workers.jobs.messages import Manifest, Order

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
        if services.store.peek(job_id, "manifest") is None:
            _train(services, job, home)
        commit(services, job, Manifest.model_validate(services.store.peek(job_id, "manifest")))
    except Exception as error:
        cause = (
            str(error) if isinstance(error, AntrumError) else f"the job failed: {str(error).strip().splitlines()[-1:]}."
        )
        with services.ledger.write() as db:
            jobs.end(db, job_id, "failed", error=services.store.peek(job_id, "error") or cause)
        raise
    return 0


def _end_with_the_command(home: str) -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the command that started this is gone
    end_session(os.getpid())
    shutil.rmtree(home, ignore_errors=True)
    os._exit(1)


def _train(services: Services, job: jobs.Job, home: str | None) -> None:
    import ray

    # Starting Ray and then its worker is mostly waiting, in which Ray Train and then MLflow are loaded.
    with ThreadPoolExecutor(1) as background:
        loading = background.submit(import_module, "antrum_workers.jobs.trainer")
        if home:
            ray.init("local", include_dashboard=False, object_store_memory=OBJECT_STORE_BYTES)
        else:
            ray.init("auto")
        trainer, workers = loading.result(), job.request.workers
        cores, gpu = trainer.placement(workers)
        order = order_for(services, job, cores).model_dump_json()
        connecting = background.submit(services.registry.connect)
        trainer.train(order, workers, cores, gpu, f"{services.store.url}/jobs/{job.id}")
        connecting.result()


def order_for(services: Services, job: jobs.Job, threads: int) -> Order:
    request, champion = job.request, services.registry.champion()
    with services.ledger.read() as db:
        known = models.listed(db)
        waiting = turns(db, request.recipe, len(known)) if job.kind == "round" else []
    return Order(
        job=job.id,
        recipe=request.recipe,
        store=services.store.url,
        snapshot=job.snapshot,
        threads=threads,
        parent=known[request.parent].content if request.parent else None,
        champion=(champion, known[champion].content) if champion in known else None,
        turns=waiting,
    )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
