"""Prints the peak memory, in GB, of one training step of each DeepAtlas network on the paper's grid.

On a GPU it is what torch reserved there. On a CPU it is the whole process's.
"""

import resource

import torch

from antrum_workers.atlas import steps
from antrum_workers.atlas.networks import DeepAtlas
from antrum_workers.atlas.pairs import Scan
from antrum_workers.hardware import mixed_precision
from antrum_workers.plan import Plan

SHAPE, CLASSES = (224, 224, 224), 5


def peak_gigabytes(device: torch.device) -> float:
    plan = Plan("ct", 0, 3, (0.46,) * 3, False, (0, 1), 0, 1, SHAPE, 2, "deepatlas", (), (), "", 0, size="published")
    networks = DeepAtlas(plan, CLASSES).to(device)
    pair = [Scan(*(torch.rand(*size, *SHAPE, device=device) for size in ((3,), (2, CLASSES)))) for _ in range(2)]
    step = steps.Steps(networks, lambda **_: pair, steps.WEIGHTS["published"])
    step._turns = iter((True, False))
    for _ in range(2):
        with mixed_precision(device):
            loss = step(networks)
        loss.backward()
    if device.type == "cuda":
        return torch.cuda.max_memory_reserved() / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


if __name__ == "__main__":
    print(peak_gigabytes(torch.device("cuda" if torch.cuda.is_available() else "cpu")))
