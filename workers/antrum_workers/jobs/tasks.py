"""Running orders as Ray tasks, as many at once as fit."""

import pkgutil
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from antrum.errors import AntrumError, cause
from antrum.experiments.space import Placed
from antrum_workers.jobs.messages import Order

TICK_SECONDS = 2


def _task(work: str, order: Order, gpu: bool) -> Any:
    import torch

    return pkgutil.resolve_name(work)(order, torch.device("cuda" if gpu else "cpu"))


class Tasks:
    def __init__(self, asked: Placed) -> None:
        from antrum_workers.jobs.placement import share

        self._share = share(asked)
        self.threads, self.at_once = self._share.cores, self._share.at_once

    def run(
        self, work: str, orders: Sequence[Order], tick: Callable[[], None] = lambda: None
    ) -> Iterator[tuple[int, Any]]:
        """As each ends, its number and what `work`, given as `module:function`, made of it, or else an AntrumError."""
        import ray

        # Ray would retry for ever a task that runs out of memory.
        task = ray.remote(num_cpus=self.threads, num_gpus=self._share.gpus, max_retries=0)(_task)
        waiting = {task.remote(work, order, self._share.gpus > 0): number for number, order in enumerate(orders)}
        while waiting:
            tick()
            for ready in ray.wait(list(waiting), timeout=TICK_SECONDS)[0]:
                try:
                    result = ray.get(ready)
                except ray.exceptions.RayError as error:
                    result = AntrumError(cause(error))
                yield waiting.pop(ready), result
