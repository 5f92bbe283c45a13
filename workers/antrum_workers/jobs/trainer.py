"""Running an order on Ray Train."""

import os
import tempfile
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import ray
import ray.train.torch
from ray.train import RunConfig, ScalingConfig
from ray.train.torch import TorchConfig, TorchTrainer
from ray.train.torch.config import _TorchBackend
from torch import distributed

from antrum.errors import AntrumError


class _Backend(_TorchBackend):
    """Ray's own rendezvous listens on every interface. Workers on one machine meet in a file, and talk on loopback."""

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        if len(set(worker_group.execute(_node))) > 1:
            super().on_start(worker_group, backend_config)
        elif len(worker_group) > 1:
            file = worker_group.execute_single(0, _meeting_place)
            worker_group.execute(_join, file, "nccl" if worker_group.get_resources_per_worker().get("GPU") else "gloo")


@dataclass
class _Config(TorchConfig):
    timeout_s: int = 6 * 3600  # a worker may wait long for another's share of a large pool

    @property
    def backend_cls(self) -> type[_Backend]:
        return _Backend


def _node() -> str:
    return ray.get_runtime_context().get_node_id()


def _meeting_place() -> str:
    return f"file://{tempfile.mkdtemp(prefix='antrum-')}/rendezvous"


def _join(file: str, backend: str) -> None:
    import psutil

    loopback = next(name for name in psutil.net_if_addrs() if name in ("lo", "lo0"))
    os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
    context = ray.train.get_context()
    timeout = timedelta(seconds=_Config.timeout_s)
    distributed.init_process_group(backend, file, timeout, context.get_world_size(), context.get_world_rank())


def _work(config: dict[str, str]) -> None:
    from antrum_workers.jobs.messages import Order
    from antrum_workers.jobs.worker import work

    work(Order.model_validate_json(config["order"]), ray.train.torch.get_device())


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
    TorchTrainer(
        _work,
        train_loop_config={"order": order},
        torch_config=_Config(),
        scaling_config=ScalingConfig(num_workers=workers, use_gpu=gpu, resources_per_worker={"CPU": cores}),
        run_config=RunConfig(name="ray", storage_path=storage),
    ).fit()
