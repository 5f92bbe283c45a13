"""An audit's driver, and the Ray task of each of its folds."""

import tempfile
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from antrum import auditing, evaluation
from antrum.auditing import Audited, Tallied
from antrum.errors import AntrumError
from antrum.ledger import jobs, snapshots
from antrum.selection.disputes import tallies
from antrum.services import Services
from antrum_workers.jobs.messages import AuditOrder
from antrum_workers.jobs.tasks import Tasks

if TYPE_CHECKING:
    import torch


def run(services: Services, job: jobs.Job, tasks: Tasks) -> Audited:
    store, recipe, folds = services.store, job.request.recipe, job.request.folds or 2
    recipe = recipe.changed({"minutes": recipe.minutes and recipe.minutes / ceil(folds / tasks.at_once)})
    orders = [
        AuditOrder(
            job=job.id,
            recipe=recipe,
            store=store.url,
            snapshot=snapshots.save(store, snapshots.with_drawn(store, training)),
            threads=tasks.threads,
            encoder=job.request.weights.get(recipe.encoder_weights or ""),
            audited=snapshots.save(store, checked),
        )
        for training, checked in auditing.dealt(snapshots.load(store, job.snapshot), folds)
    ]
    tallied = []
    for _, result in tasks.run(f"{__name__}:check", orders):
        if isinstance(result, AntrumError):
            raise result
        tallied += result
    return auditing.conclude(services, job, tallied)


def check(order: AuditOrder, device: "torch.device") -> list[Tallied]:
    from antrum_workers.inference.predictor import Predictor
    from antrum_workers.jobs.fitting import Fitting

    with tempfile.TemporaryDirectory(prefix="antrum-") as scratch:
        fitting = Fitting(order, device, Path(scratch))
        people = fitting.prepared(model := fitting.starting_model(), fitting.labelled)
        fitting.fit(
            "training without some masks", model, lambda _: ([people], None), fitting.budget(model.plan, people)
        )
    store, predictor, tallied = fitting.store, Predictor(model), []
    for entry in fitting.team.each("checking those masks", snapshots.load(store, order.audited).cases):
        scan, mask = store.get_scan(entry.case.scan), evaluation.reference(store, entry)
        found = predictor.raw(scan, entropy := np.zeros(entry.case.shape, np.uint8))
        for value in model.structures:
            found[(found == value) & ~mask.covers(value)] = 0
        drawn = mask.labels * np.logical_or.reduce([mask.covers(v) & (mask.labels == v) for v in model.structures])
        own = [
            at
            for at, (box, _) in auditing.drawn_slices(entry.revisions, entry.case).items()
            if not entry.held_out or box in entry.held_out
        ]
        for axis in {axis for axis, _ in own}:
            areas = tallies(drawn, found, entropy, axis) * scan.geometry.voxel_volume / scan.geometry.spacing[axis]
            areas[[index for index in range(len(areas)) if (axis, index) not in own]] = np.nan
            tallied.append(Tallied(entry.case.id, axis, areas))
    return tallied
