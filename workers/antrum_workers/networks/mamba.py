"""Gu and Dao's selective state-space layer, in plain torch, so that it needs no compiler on any device."""

from math import ceil, log
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu, softplus
from torch.utils.checkpoint import checkpoint

EXPANSION = 2
KERNEL = 4
FIRST_STEPS = (1e-3, 1e-1)
SEGMENT_VALUES = {"cpu": 2**22, "cuda": 2**26}
"""The most states held at once. A longer sequence is scanned in segments, each redone in the backward pass."""


def _scan(links: Tensor, states: Tensor, *, backwards: bool) -> None:
    """In place, states[t + 1] += links[t] * states[t] for t rising, or else the same from the end.

    The odd states are folded into the even ones, which are scanned in the same way, so the depth is logarithmic.
    """
    if len(states) == 1:
        return
    to_odd, to_even = (states[:-1:2], links[::2], states[1::2]), (states[1:-1:2], links[1::2], states[2::2])
    first, last = (to_odd[::-1], to_even[::-1]) if backwards else (to_even, to_odd)
    first[2].addcmul_(*first[:2])
    _scan(links[:-1:2] * links[1::2], states[::2], backwards=backwards)
    last[2].addcmul_(*last[:2])


class _Recurrence(torch.autograd.Function):
    """The slope of a linear recurrence is the same recurrence, run backwards."""

    @staticmethod
    def forward(context: Any, decays: Tensor, drives: Tensor, before: Tensor) -> Tensor:
        states = drives.clone()
        states[0].addcmul_(decays[0], before)
        _scan(decays[1:], states, backwards=False)
        context.save_for_backward(decays, states, before)
        return states

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (decays, states, before), total = context.saved_tensors, slopes[0].clone()
        _scan(decays[1:], total, backwards=True)
        return torch.cat([before[None], states[:-1]]).mul_(total), total, total[0] * decays[0]


def selective_scan(values: Tensor, steps: Tensor, rates: Tensor, entries: Tensor, exits: Tensor) -> Tensor:
    """y[t] = exits[t] . h[t], where h[t] = exp(steps[t] rates) h[t - 1] + steps[t] entries[t] values[t].

    Args:
        values, steps: (length, batch, channels).
        rates: (states, channels), negative.
        entries, exits: (length, batch, states).
    """

    def segment(*parts: Tensor) -> tuple[Tensor, Tensor]:
        value, step, entry, exit, before = parts
        drives = (step * value)[:, :, None] * entry[..., None]
        states = _Recurrence.apply((step[:, :, None] * rates).exp(), drives, before)
        return (states * exit[..., None]).sum(2), states[-1].clone()

    state, outputs = rates.new_zeros(values.shape[1], *rates.shape), []
    run = max(1, SEGMENT_VALUES["cpu" if values.is_cpu else "cuda"] // state.numel())
    redone = run < len(values) and torch.is_grad_enabled()
    for parts in zip(*(whole.float().split(run) for whole in (values, steps, entries, exits)), strict=True):
        output, state = checkpoint(segment, *parts, state, use_reentrant=False) if redone else segment(*parts, state)
        outputs.append(output)
    return torch.cat(outputs)


class MambaLayer(nn.Module):
    """Scans a feature map's voxels in their stored order or, `by_channel`, its channels."""

    def __init__(self, width: int, states: int, by_channel: bool) -> None:
        super().__init__()
        inner, self.by_channel, self.parts = EXPANSION * width, by_channel, [ceil(width / 16), states, states]
        self.norm, self.widen = nn.LayerNorm(width), nn.Linear(width, 2 * inner, bias=False)
        self.kernel = nn.Parameter(torch.empty(KERNEL, inner).uniform_(-(KERNEL**-0.5), KERNEL**-0.5))
        self.bias, self.direct = nn.Parameter(torch.zeros(inner)), nn.Parameter(torch.ones(inner))
        self.select, self.step = nn.Linear(inner, sum(self.parts), bias=False), nn.Linear(self.parts[0], inner)
        self.log_rates = nn.Parameter(torch.arange(1.0, states + 1).log()[:, None].repeat(1, inner))
        self.narrow = nn.Linear(inner, width, bias=False)
        self.step.bias.data = torch.empty(inner).uniform_(*map(log, FIRST_STEPS)).exp().expm1().log()

    # Or every level of the scan's recursion is traced. `torch.compiler.disable` would load the compiler at import.
    @torch._disable_dynamo
    def forward(self, features: Tensor) -> Tensor:
        order = (1, 0, 2) if self.by_channel else (2, 0, 1)
        with torch.autocast(features.device.type, enabled=False):  # a long product of decays needs full precision
            values, gates = self.widen(self.norm(features.float().flatten(2).permute(order))).chunk(2, -1)
            earlier = pad(values, (0, 0, 0, 0, KERNEL - 1, 0))
            values = silu(sum((earlier[n : n + len(values)] * w for n, w in enumerate(self.kernel)), self.bias))
            steps, entries, exits = self.select(values).split(self.parts, -1)
            scanned = selective_scan(values, softplus(self.step(steps)), -self.log_rates.exp(), entries, exits)
            tokens = self.narrow((scanned + values * self.direct) * silu(gates))
        last = tokens.permute(1, 2, 0) if self.by_channel else tokens.transpose(0, 1)
        return last.contiguous().view(len(features), *features.shape[2:], -1).movedim(-1, 1)
