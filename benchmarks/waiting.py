"""The share of a training step that goes to drawing and varying its patches, for each benchmark model's plan."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from antrum import Project
from antrum.ledger import jobs
from antrum_workers.jobs.fitting import Fitting
from antrum_workers.jobs.messages import Order
from antrum_workers.losses import planned_loss
from antrum_workers.training import loop
from antrum_workers.training.patches import Sampler
from benchmarks import accuracy, walls
from benchmarks.measuring import Bench, Row

STEPS = 150


def waited(folder: Path, scratch: Path) -> Row:
    project, waits = Project(folder), []
    with project.ledger.read() as db:
        job = jobs.listed(db)[-1]
    order = Order(
        job="waiting",
        recipe=job.request.recipe,
        store=project.store.url,
        snapshot=job.snapshot,
        threads=torch.get_num_threads(),
    )
    fitting = Fitting(order, torch.device("cpu"), scratch)
    model = fitting.starting_model()
    sampler = Sampler([fitting.prepared(model, fitting.labelled)], model.plan, 0, fitting.device)

    def step(network: nn.Module) -> Tensor:
        began = time.perf_counter()
        inputs, allowed = sampler()
        waits.append(time.perf_counter() - began)
        return planned_loss(model.plan, network(inputs), allowed)

    seconds = loop.fit(model.network, step, loop.Budget(steps=STEPS), model.plan.learning_rate).seconds
    return {"ms a step": 1000 * seconds / STEPS, "share waiting": sum(waits[:STEPS]) / seconds}


def run(bench: Bench) -> Iterator[tuple[str, list[Row]]]:
    seed = bench.seeds[0]
    projects = {data: accuracy.own(bench, data, minutes, seed)[0] for data, minutes in dict(accuracy.RUNS).items()}
    projects["thin bone"] = walls.model(bench, seed)[0]
    rows = [
        {"plan": name} | bench.once(f"waiting-{name}", partial(waited, folder)) for name, folder in projects.items()
    ]
    yield "Waiting for data", rows
