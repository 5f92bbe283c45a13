"""The one training loop. Under `torch.distributed` it is data-parallel; otherwise it runs alone."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, distributed, nn

from antrum.errors import AntrumError
from antrum_workers.training.muon import Muon
from antrum_workers.training.patches import Batch

WARM_UP_SHARE = 0.03
WEIGHT_DECAY = 0.1
GRADIENT_LIMIT = 5.0
SETTLING_BATCHES = 24
REPORT_SECONDS = 1.0
VALIDATIONS = 10
"""How often in a fit the validation patches are scored."""


@dataclass(frozen=True)
class Budget:
    """Seconds or steps. The schedule is fitted to whichever is given."""

    seconds: float | None = None
    steps: int | None = None

    def split(self, share: float) -> tuple["Budget", "Budget"]:
        if self.steps is None:
            return Budget(seconds=share * (self.seconds or 0)), Budget(seconds=(1 - share) * (self.seconds or 0))
        first = max(1, round(share * self.steps))
        return Budget(steps=first), Budget(steps=self.steps - first)

    def spent(self, seconds: float, steps: int) -> float:
        if self.steps is not None:
            return steps / self.steps if self.steps else 1.0
        return seconds / (self.seconds or 0)


class Progress(NamedTuple):
    spent: float
    """The share of the budget used."""
    seconds: float
    steps: int
    loss: float
    dice: float | None
    """On the validation patches, if there are any."""


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device


@cache
def _cpu_has_bfloat16() -> bool:
    """oneDNN must agree: `ONEDNN_MAX_CPU_ISA=AVX2` turns it off."""
    onednn = torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return onednn and torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and _cpu_has_bfloat16()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def _optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
    """Muon for the kernels; AdamW for norms, biases and the head, whose rows are classes of very unequal size."""
    kernels: list[Tensor] = []
    others: list[Tensor] = []
    for name, weights in network.named_parameters():
        (kernels if weights.ndim > 1 and not name.startswith("head.") else others).append(weights)
    return [Muon(kernels, WEIGHT_DECAY), torch.optim.AdamW(others, weight_decay=WEIGHT_DECAY, fused=True)]


def fit(
    network: nn.Module,
    step: Callable[[nn.Module], Tensor],
    budget: Budget,
    learning_rate: float,
    *,
    validation: Sequence[Batch] = (),
    report: Callable[[Progress], None] = lambda _: None,
) -> Progress:
    """Train `network` in place until the budget is spent. `step` runs it on a fresh batch and returns the loss."""
    device = device_of(network)
    parallel = distributed.is_initialized() and distributed.get_world_size() > 1
    trained = nn.parallel.DistributedDataParallel(network) if parallel else network
    optimisers = _optimisers(network)
    network.train()
    started, reported, validated = time.monotonic(), 0.0, 0
    progress = Progress(budget.spent(0, 0), 0, 0, 0, None)
    while progress.spent < 1:
        warmth = min(1, 0.01 + progress.spent / WARM_UP_SHARE)
        with mixed_precision(device):
            loss = step(trained)
        loss.backward()
        if not nn.utils.clip_grad_norm_(network.parameters(), GRADIENT_LIMIT, foreach=True).isfinite():
            raise AntrumError("training diverged: the loss is no longer a number. Lower the recipe's learning_rate.")
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate * warmth * (1 - progress.spent)
            optimiser.step()
            optimiser.zero_grad()

        clock = torch.tensor(time.monotonic() - started, device=device)
        if parallel:
            distributed.broadcast(clock, 0)  # or the ranks would disagree on the rate, and on when to stop
        seconds, steps, dice = clock.item(), progress.steps + 1, progress.dice
        spent = min(1, budget.spent(seconds, steps))
        if validation and int(spent * VALIDATIONS) > validated:
            validated, dice = int(spent * VALIDATIONS), patch_dice(network, validation)
        smoothed = progress.loss + (loss.item() - progress.loss) / min(steps, 20)
        progress = Progress(spent, seconds, steps, smoothed, dice)
        if seconds - reported >= REPORT_SECONDS or spent == 1:
            reported = seconds
            report(progress)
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
