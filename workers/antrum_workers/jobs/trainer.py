"""Running an order on Ray Train. For one worker, only that worker loads torch."""

import os
import pkgutil
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from ray.train import RunConfig, ScalingConfig
from ray.train.v2._internal.callbacks import DatasetsCallback
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from antrum.cluster import PRIVATE_VARIABLE
from antrum_workers.jobs.messages import Order

TRAIN_SETTINGS = {"RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0", "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5"}


class _Trainer(DataParallelTrainer):
    def _create_default_callbacks(self) -> list[Any]:
        """Each of these starts a process, which takes seconds. No job uses Ray Data, and a private Ray ends whole."""
        alone = PRIVATE_VARIABLE in os.environ and not self.run_config.callbacks  # a trial may be stopped before it
        unused = (DatasetsCallback, *([PlacementGroupCleanerCallback] if alone else []))
        return [callback for callback in super()._create_default_callbacks() if not isinstance(callback, unused)]


def _work(config: dict[str, Any]) -> None:
    import torch

    device = import_module("ray.train.torch").get_device() if config["gpu"] else torch.device("cpu")
    pkgutil.resolve_name(config["work"])(Order.model_validate_json(config["order"]), device)


def train(work: str, order: Order, workers: int, gpu: bool, storage: str, callbacks: Sequence[Any] = ()) -> None:
    """Blocks until each worker has called `work`, given as `module:function`, with the order and its device."""
    os.environ.update(TRAIN_SETTINGS)
    _Trainer(
        _work,
        train_loop_config={"work": work, "order": order.model_dump_json(), "gpu": gpu},
        backend_config=import_module("antrum_workers.jobs.rendezvous").Rendezvous() if workers > 1 else None,
        scaling_config=ScalingConfig(num_workers=workers, use_gpu=gpu, resources_per_worker={"CPU": order.threads}),
        run_config=RunConfig(name="ray", storage_path=storage, callbacks=list(callbacks)),
    ).fit()
