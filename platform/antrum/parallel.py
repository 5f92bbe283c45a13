"""Spreading work over this machine's cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from antrum.errors import AntrumError

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item], most: int | None = None) -> Iterator[Result]:
    """The results in order, from at most `most` processes and by default one for each core. Few are held at once."""
    if most == 1 or len(items) < 2:
        yield from map(work, items)
        return
    import joblib
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    count = min(joblib.cpu_count(), len(items), most or len(items))
    try:
        yield from joblib.Parallel(count, return_as="generator", batch_size=1)(map(joblib.delayed(work), items))
    except TerminatedWorkerError:
        raise AntrumError("a reading process was ended, most likely for lack of memory. Try fewer scans.") from None


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], ahead: int = 2) -> Iterator[Result]:
    """The results in order, with the next `ahead` under way meanwhile. The work should release the GIL."""
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(ahead) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
