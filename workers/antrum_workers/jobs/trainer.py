"""Running an order on Ray Train. For one worker, only that worker loads torch."""

import os
from importlib import import_module
from typing import Any

import ray
from ray.train import RunConfig, ScalingConfig
from ray.train.v2._internal.callbacks import DatasetsCallback
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from antrum.cluster import PRIVATE_VARIABLE
from antrum.errors import AntrumError

TRAIN_SETTINGS = {"RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0", "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5"}


class _Trainer(DataParallelTrainer):
    def _create_default_callbacks(self) -> list[Any]:
        """Each of these starts a process, which takes seconds. No job uses Ray Data, and a private Ray ends whole."""
        unused = (DatasetsCallback, *([PlacementGroupCleanerCallback] if PRIVATE_VARIABLE in os.environ else []))
        return [callback for callback in super()._create_default_callbacks() if not isinstance(callback, unused)]


def _work(config: dict[str, Any]) -> None:
    import torch

    from antrum_workers.jobs.messages import Order
    from antrum_workers.jobs.worker import work

    device = import_module("ray.train.torch").get_device() if config["gpu"] else torch.device("cpu")
    work(Order.model_validate_json(config["order"]), device)


def placement(workers: int) -> tuple[int, bool]:
    """How many cores each worker gets, and whether a GPU too. A request that can never be placed is refused."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    gpus = int(sum(node.get("GPU", 0) for node in nodes))
    if 0 < gpus < workers:
        raise AntrumError(f"{workers} workers need a GPU each, and Ray has {gpus}. Lower --workers.")

    def fitting(cores: int) -> int:
        return int(sum(min(node.get("CPU", 0) // cores, node.get("GPU", 0) if gpus else workers) for node in nodes))

    if fitting(1) < workers:
        raise AntrumError(f"{workers} workers need a core each, and Ray has room for {fitting(1)}. Lower --workers.")
    most = int(max(node.get("CPU", 0) for node in nodes))
    return next(cores for cores in range(most, 0, -1) if fitting(cores) >= workers), gpus > 0


def train(order: str, workers: int, cores: int, gpu: bool, storage: str) -> None:
    """Blocks until the workers have posted their manifest. `order` is an `Order` as JSON."""
    os.environ.update(TRAIN_SETTINGS)
    _Trainer(
        _work,
        train_loop_config={"order": order, "gpu": gpu},
        backend_config=import_module("antrum_workers.jobs.rendezvous").Rendezvous() if workers > 1 else None,
        scaling_config=ScalingConfig(num_workers=workers, use_gpu=gpu, resources_per_worker={"CPU": cores}),
        run_config=RunConfig(name="ray", storage_path=storage),
    ).fit()
