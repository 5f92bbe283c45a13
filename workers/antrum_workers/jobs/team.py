"""A job's workers as one of them sees them: who does what, and who reports."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from math import inf
from operator import itemgetter
from typing import TypeVar

from torch import distributed

from antrum.store import Store
from antrum.submitting import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

TELL_SECONDS = 0.3
"""Within a phase. Each note is a write to the store."""
LOG_SECONDS = 15


class Team:
    def __init__(self, store: Store, job: str) -> None:
        self._store, self._job = store, job
        self.rank, self.size = (
            (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
        )
        self.plan: str | None = None
        self._told = "", 0.0
        self._logged = 0.0

    def tell(self, progress: Progress) -> None:
        phase, when = self._told
        if self.rank == 0 and (progress.phase != phase or time.monotonic() - when >= TELL_SECONDS):
            self._told = progress.phase, time.monotonic()
            if progress.phase != phase or time.monotonic() - self._logged >= LOG_SECONDS:
                self._logged = time.monotonic()
                sys.stderr.write(f"{time.strftime('%X')} {progress}\n")
            self._store.post(self._job, "progress", vars(replace(progress, plan=self.plan)))

    def each(self, phase: str, items: Sequence[Item], seconds: float = inf) -> Iterator[Item]:
        """The items, for as long as one more seems to fit in `seconds`. The first always comes."""
        started = time.monotonic()
        for done, item in enumerate(items):
            spent = (time.monotonic() - started) / seconds
            if done and spent * (done + 1) / done > 1:
                return
            self.tell(Progress(phase, max(done / len(items), spent)))
            yield item

    def shared(
        self, phase: str, task: Callable[[Item], Result], items: Sequence[Item], seconds: float = inf
    ) -> list[Result]:
        """`task` of the items, in order, with the work split among the workers. Each of them must call this."""
        numbers = range(self.rank, len(items), self.size)
        shares = self.gathered([(number, task(items[number])) for number in self.each(phase, numbers, seconds)])
        return [result for _, result in sorted(chain(*shares), key=itemgetter(0))]

    def gathered(self, own: Result) -> list[Result]:
        """Every worker's `own`, by rank. Each of them must call this."""
        shares = [own] * self.size
        if self.size > 1:
            distributed.all_gather_object(shares, own)
        return shares
