import itertools
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from antrum.errors import AntrumError
from antrum_workers.inference.model import Model
from antrum_workers.training import loop
from antrum_workers.training.muon import Muon, orthogonalised
from workers import toys

RANK = """
import sys
from datetime import timedelta
from pathlib import Path
import torch
from workers import toys

folder, rank = Path(sys.argv[1]), int(sys.argv[2])
torch.set_num_threads(1)
store = torch.distributed.FileStore(str(folder / "store"), 2)
torch.distributed.init_process_group("gloo", store=store, rank=rank, world_size=2, timeout=timedelta(seconds=120))
(folder / f"rank{rank}").write_bytes(toys.fitted(folder, 3, 4, seed=rank).to_bytes())
torch.distributed.destroy_process_group()
"""


def tick(monkeypatch, seconds):
    """The loop's clock moves on by `seconds` each time it is read."""
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=itertools.count(0, seconds).__next__))


def fit_anything(budget, factor=1.0, **options):
    def step(network):
        return factor * network(torch.randn(2, 4, 8, 8)).float().square().mean()

    return loop.fit(toys.untrained(2).network, step, budget, 0.01, **options)


def test_a_fit_by_steps_gives_the_same_weights_whatever_the_clock(tmp_path, monkeypatch):
    first = toys.fitted(tmp_path, 3, 5)
    tick(monkeypatch, 100)
    assert toys.same_weights(toys.fitted(tmp_path, 3, 5), first)


def test_a_fit_by_seconds_stops_when_they_are_spent_and_reports_so(monkeypatch):
    tick(monkeypatch, 0.5)
    reports = []
    last = fit_anything(loop.Budget(seconds=3), report=reports.append)
    assert (last.spent, last.seconds, reports[-1]) == (1, 3, last)


def test_a_fit_ends_with_batch_norm_statistics_that_suit_its_final_weights():
    network = toys.untrained(2).network
    images = 5 + 3 * torch.randn(2, 4, 16, 16)
    loop.fit(network, lambda trained: trained(images).float().square().mean(), loop.Budget(steps=8), 0.05)
    torch.testing.assert_close(network(images), network.train()(images), atol=0.05, rtol=0.05)


def test_a_split_budget_keeps_its_total():
    steps, seconds = loop.Budget(steps=7), loop.Budget(seconds=10)
    assert (steps.part(0.6, 99).steps, steps.part(0.6, 2).steps, steps.less(123, 4)) == (4, 2, loop.Budget(steps=3))
    assert (seconds.part(0.6, 99), seconds.less(6, 50)) == (loop.Budget(6, 99), loop.Budget(seconds=4))


def test_a_budget_of_both_kinds_ends_with_the_first():
    assert fit_anything(loop.Budget(seconds=1e6, steps=3)).steps == 3


def test_divergence_is_one_clear_error():
    with pytest.raises(AntrumError, match="diverged"):
        fit_anything(loop.Budget(steps=2), float("nan"))


def test_two_ranks_that_start_apart_end_with_equal_weights(tmp_path):
    paths = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "PYTHONPATH": paths}
    ranks = [subprocess.Popen([sys.executable, "-P", "-c", RANK, tmp_path, rank], env=environment) for rank in "01"]
    try:
        assert [rank.wait(180) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    first, second = (Model.from_bytes((tmp_path / f"rank{rank}").read_bytes()) for rank in "01")
    assert toys.same_weights(first, second)
    assert not toys.same_weights(first, toys.fitted(tmp_path, 3, 4))


@pytest.mark.parametrize("scale", [1e-8, 1, 1e4])
def test_an_orthogonalised_update_is_even_in_all_directions_at_any_scale(scale):
    torch.manual_seed(0)
    matrices = [scale * torch.logspace(-1.5, 0, 16)[:, None] * torch.randn(16, columns) for columns in (9, 144)]
    for update in orthogonalised(matrices):
        values = torch.linalg.svdvals(update)
        assert 0.6 < values.min() <= values.max() < 1.25


def test_a_zero_gradient_moves_nothing():
    assert not orthogonalised([torch.zeros(4, 9)])[0].any()


@pytest.mark.parametrize("shape", [(6, 40), (40, 6)])
@pytest.mark.parametrize("size", [1, 1e-12, 1e-13, 0])
def test_muons_step_is_bounded_however_faint_the_gradient(shape, size):
    torch.manual_seed(0)
    kernel = torch.zeros(shape, requires_grad=True)
    kernel.grad, optimiser = 5 * size * torch.randn(shape), Muon([kernel], 0)
    optimiser.param_groups[0]["lr"] = 1
    optimiser.step()
    assert kernel.square().mean().sqrt() < 0.3
    assert not size or (kernel * kernel.grad.sign()).sum() < 0
