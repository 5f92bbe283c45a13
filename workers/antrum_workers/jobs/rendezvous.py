"""How several workers find each other."""

import os
import tempfile
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import psutil
import ray
import ray.train
from ray.train.torch import TorchConfig
from ray.train.torch.config import _TorchBackend
from torch import distributed


class _Backend(_TorchBackend):
    """Ray's own rendezvous listens on every interface. Workers on one machine meet in a file, and talk on loopback."""

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        if len(set(worker_group.execute(_node))) > 1:
            super().on_start(worker_group, backend_config)
        else:
            file = worker_group.execute_single(0, _meeting_place)
            worker_group.execute(_join, file, "nccl" if worker_group.get_resources_per_worker().get("GPU") else "gloo")


@dataclass
class Rendezvous(TorchConfig):
    timeout_s: int = 6 * 3600  # a worker may wait long for another's share of a large pool

    @property
    def backend_cls(self) -> type[_Backend]:
        return _Backend


def _node() -> str:
    return ray.get_runtime_context().get_node_id()


def _meeting_place() -> str:
    return f"file://{tempfile.mkdtemp(prefix='antrum-')}/rendezvous"


def _join(file: str, backend: str) -> None:
    loopback = next(name for name in psutil.net_if_addrs() if name in ("lo", "lo0"))
    os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
    context = ray.train.get_context()
    timeout = timedelta(seconds=Rendezvous.timeout_s)
    distributed.init_process_group(backend, file, timeout, context.get_world_size(), context.get_world_rank())
