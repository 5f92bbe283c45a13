"""Aligning a job's scans as Ray tasks, before its workers take the cores."""

from collections.abc import Callable, Iterator
from typing import Any

import ray

from antrum.alignment.cohort import cohort_of
from antrum.ledger.jobs import Job
from antrum.store import Store
from antrum.submitting import Progress

SCANS_A_TASK = 4


@ray.remote(num_cpus=1, max_retries=1)
def _task(call: Callable[[str], Any], keys: list[str]) -> list[Any]:
    return [call(key) for key in keys]


def align(store: Store, job: Job) -> None:
    """The workers then find the cohort in the store."""

    def each(call: Callable[[str], Any], keys: list[str]) -> Iterator[Any]:
        tasks = [_task.remote(call, keys[first : first + SCANS_A_TASK]) for first in range(0, len(keys), SCANS_A_TASK)]
        for done, task in enumerate(tasks):
            store.post(job.id, "progress", vars(Progress("aligning scans", done / len(tasks))))
            yield from ray.get(task)

    cohort_of(store, job.snapshot, scaled=job.request.recipe.scaled, each=each)
