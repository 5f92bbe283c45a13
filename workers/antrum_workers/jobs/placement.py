"""Fitting work onto Ray's nodes. A request that can never be placed is refused."""

from typing import NamedTuple

import ray

from antrum.errors import AntrumError
from antrum.experiments.space import Placed


class Share(NamedTuple):
    """What each worker of a trial or a fold gets."""

    cores: int
    gpus: float
    at_once: int
    """How many such trials or folds fit."""


def _nodes() -> list[tuple[float, float]]:
    return [(node["Resources"].get("CPU", 0), node["Resources"].get("GPU", 0)) for node in ray.nodes() if node["Alive"]]


def _fitting(cores: int, gpus: float) -> int:
    # A fraction is of one GPU, and never the rests of two.
    return int(sum(min(cpu // cores, gpu * int(1 / gpus + 1e-6)) if gpus else cpu // cores for cpu, gpu in _nodes()))


def _most_cores(workers: int, gpus: float) -> int:
    most = int(max(cpu for cpu, _ in _nodes()))
    return next((cores for cores in range(most, 0, -1) if _fitting(cores, gpus) >= workers), 1)


def placement(workers: int) -> tuple[int, bool]:
    """How many cores each worker of a job gets, and whether a GPU too."""
    gpus = int(sum(gpu for _, gpu in _nodes()))
    if 0 < gpus < workers:
        raise AntrumError(f"{workers} workers need a GPU each, and Ray has {gpus}. Lower --workers.")
    if (room := _fitting(1, gpus > 0)) < workers:
        raise AntrumError(f"{workers} workers need a core each, and Ray has room for {room}. Lower --workers.")
    return _most_cores(workers, gpus > 0), gpus > 0


def share(asked: Placed, workers: int = 1) -> Share:
    """Unless asked otherwise, a GPU and its share of the cores, or with no GPU one core, which does the most in all."""
    gpus = float(any(gpu for _, gpu in _nodes())) if asked.gpus is None else asked.gpus
    cores = asked.cores or (_most_cores(max(_fitting(1, gpus), 1), gpus) if gpus else 1)
    if (room := _fitting(cores, gpus)) < workers:
        raise AntrumError(
            f"Ray has room for {room} workers with cores {cores} and gpus {gpus:g}, and each run needs {workers}. "
            "Lower those settings."
        )
    return Share(cores, gpus, room // workers)
