"""One training job at a time on a project. The lock ends with the process that holds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from antrum.errors import Busy

FILE = ".job.lock"
PATIENCE_SECONDS = 0.5
"""Long enough to outlast another process that only looks."""


@contextmanager
def only_job(folder: Path, patience: float = PATIENCE_SECONDS) -> Iterator[None]:
    try:
        lock = FileLock(folder / FILE).acquire(patience)
    except Timeout:
        raise Busy("another job is running on this project. Wait for it, or stop it with Ctrl-C.") from None
    with lock:
        yield


def is_running(folder: Path) -> bool:
    if not (folder / FILE).exists():
        return False
    try:
        with only_job(folder, 0):
            return False
    except Busy:
        return True
