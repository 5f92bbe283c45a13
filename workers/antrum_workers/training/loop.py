"""The one training loop. Under `torch.distributed` it is data-parallel; otherwise it runs alone."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import torch
from torch import Tensor, distributed, nn

from antrum.errors import AntrumError
from antrum_workers.hardware import can_compile, device_of, keep_freed_memory, mixed_precision
from antrum_workers.plan import Descent
from antrum_workers.training.optimisers import SCHEDULES, optimisers
from antrum_workers.training.patches import Batch

GRADIENT_LIMIT = 5.0
SETTLING_BATCHES = 24
REPORT_SECONDS = 1.0
EVERY_TENTH = range(1, 11)
COMPILED_FROM_SECONDS, COMPILED_FROM_STEPS = 300, 5000
"""Compiling takes about a minute, which a shorter fit would not win back."""


@dataclass(frozen=True)
class Budget:
    """Seconds, steps or both. The schedule is fitted to whichever runs out first."""

    seconds: float | None = None
    steps: int | None = None

    def part(self, share: float, most_steps: int) -> "Budget":
        steps = min(max(1, round(share * self.steps)), most_steps) if self.steps else most_steps
        return Budget(self.seconds and share * self.seconds, steps)

    def less(self, seconds: float, steps: int) -> "Budget":
        return Budget(self.seconds and max(self.seconds - seconds, 0), self.steps and self.steps - steps)

    def spent(self, seconds: float, steps: int) -> float:
        limits = (seconds, self.seconds), (steps, self.steps)
        return max(used / limit if limit else 1.0 for used, limit in limits if limit is not None)


class Progress(NamedTuple):
    spent: float
    """The share of the budget used."""
    seconds: float
    steps: int
    loss: float
    dice: float | None
    """On the validation patches, if there are any."""
    tenths: int = 0
    """Of the budget, when that Dice was taken."""


def fit(
    network: nn.Module,
    step: Callable[[nn.Module], Tensor],
    budget: Budget,
    learning_rate: float,
    descent: Descent = Descent(),  # noqa: B008
    *,
    validation: Sequence[Batch] = (),
    checks: Iterable[int] = EVERY_TENTH,
    report: Callable[[Progress], None] = lambda _: None,
    compiled: bool | None = None,
    turns: Sequence[tuple[nn.Module, float]] = (),
) -> Progress:
    """Train `network` in place until the budget is spent. `step` runs it on a fresh batch and returns the loss.

    The `validation` patches are scored at the `checks`, in tenths of the budget.

    On a GPU the network is `compiled`, by default if the budget is long enough to gain by it.

    `turns` are parts of the network that each step trains only one of, each with its multiple of the learning rate.
    """
    device = device_of(network)
    parallel = distributed.is_initialized() and distributed.get_world_size() > 1
    trained: nn.Module = (
        nn.parallel.DistributedDataParallel(network, find_unused_parameters=bool(turns)) if parallel else network
    )
    if compiled is None:
        compiled = not turns and budget.spent(COMPILED_FROM_SECONDS, COMPILED_FROM_STEPS) <= 1
    if compiled and can_compile(device):
        trained = cast(nn.Module, torch.compile(trained, dynamic=False))
    keep_freed_memory()
    torch.backends.cudnn.benchmark = True  # every batch has one shape
    movers = [(mover, rate) for part, rate in turns or [(network, 1.0)] for mover in optimisers(part, descent)]
    network.train()
    started, spent, steps, validated = time.monotonic(), budget.spent(0, 0), 0, 0
    progress, smoothed = Progress(spent, 0, 0, 0, None), torch.zeros(2, device=device)
    while spent < 1:
        with mixed_precision(device):
            loss = step(trained)
        loss.backward()
        slope = nn.utils.clip_grad_norm_(network.parameters(), GRADIENT_LIMIT, foreach=True)
        for optimiser, rate in movers:
            optimiser.param_groups[0]["lr"] = rate * learning_rate * SCHEDULES[descent.schedule](spent)
            optimiser.step()
            optimiser.zero_grad()
        steps, seconds = steps + 1, time.monotonic() - started
        smoothed.lerp_(torch.stack([loss.detach(), slope]), 1 / min(steps, 20))
        if parallel:
            distributed.broadcast(clock := torch.tensor(seconds, device=device), 0)
            seconds = clock.item()  # or the ranks would disagree on the rate, and on when to stop
        spent = min(1, budget.spent(seconds, steps))
        # Reading a value makes the CPU wait for a GPU, so values are read only to be reported.
        due = validation and any(validated < tenths <= 10 * spent for tenths in checks)
        if due or seconds - progress.seconds >= REPORT_SECONDS or spent == 1:
            if not smoothed.isfinite().all():
                raise AntrumError("training diverged: the loss is no longer a number. Lower the learning_rate setting.")
            dice = progress.dice
            if due:
                validated, dice = int(10 * spent), patch_dice(network, validation)
            report(progress := Progress(spent, seconds, steps, smoothed[0].item(), dice, validated))
    torch.backends.cudnn.benchmark = False  # scans come in every shape
    _settle_norms(network, step, min(SETTLING_BATCHES, progress.steps // 4))
    if parallel:
        for buffer in network.buffers():  # each rank's last batch has moved its batch-norm statistics its own way
            distributed.broadcast(buffer, 0)
    network.eval()
    return progress


@torch.no_grad()
def _settle_norms(network: nn.Module, step: Callable[[nn.Module], Tensor], batches: int) -> None:
    """Take the batch norms' statistics anew with the final weights. The running ones lag, and rest on a few patches."""
    norms = {layer: layer.momentum for layer in network.modules() if isinstance(layer, nn.modules.batchnorm._BatchNorm)}
    for seen in range(batches):
        for norm in norms:
            norm.momentum = 1 / (1 + seen)
        with mixed_precision(device_of(network)):
            step(network)
    for norm, momentum in norms.items():
        norm.momentum = momentum


@torch.no_grad()
def patch_dice(network: nn.Module, batches: Sequence[Batch]) -> float | None:
    """The mean Dice of the structures that the patches hold, over their labelled voxels."""
    network.eval()
    shared = false = true = torch.zeros(1, device=device_of(network))
    for inputs, allowed in batches:
        with mixed_precision(inputs.device):
            logits = network(inputs)
        chosen = torch.zeros_like(allowed).scatter_(1, logits.max(1, keepdim=True).indices, True)
        truth = allowed & (allowed.sum(1, keepdim=True) == 1)
        shared = shared + (chosen & truth).flatten(2).sum((0, 2))
        false = false + (chosen & ~allowed).flatten(2).sum((0, 2))
        true = true + truth.flatten(2).sum((0, 2))
    network.train()
    dice = (2 * shared / (shared + false + true))[1:][true[1:] > 0]
    return dice.mean().item() if len(dice) else None
