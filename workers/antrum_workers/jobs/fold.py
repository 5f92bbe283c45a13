"""One fold of a study: pseudo-label if there is a teacher, train, and score the test patients."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

import numpy as np
import torch

from antrum import evaluation
from antrum.errors import AntrumError
from antrum.experiments.folds import listed_slices
from antrum.experiments.results import Fitted, Tested
from antrum.experiments.testing import drawn_slices, tested, together
from antrum.imaging.box import Box
from antrum.ledger import snapshots
from antrum.ledger.masks import open_slices
from antrum.ledger.records import Part, Revision, SnapshotCase
from antrum.recipes import ATLAS
from antrum_workers.inference.choosing import predictor_for
from antrum_workers.inference.cleaning import clean
from antrum_workers.inference.model import Model
from antrum_workers.jobs.fitting import Fitting, Groups
from antrum_workers.jobs.messages import FoldOrder
from antrum_workers.jobs.validation import Validation
from antrum_workers.jobs.zero_shot import zero_shot
from antrum_workers.transforms.spread import spread_slices


def run_fold(order: FoldOrder, device: torch.device) -> Fitted:
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="antrum-") as scratch:
        fitting = Fitting(order, device, Path(scratch))
        if order.zero_shot:
            fitted = Fitted(
                zero_shot(fitting, order.zero_shot, snapshots.load(fitting.store, order.test), Path(scratch))
            )
        elif order.recipe.network == ATLAS:
            from antrum_workers.jobs.atlases import trained_atlas  # which loads SimpleITK

            model, aligned = trained_atlas(fitting)
            fitted = replace(_scored(fitting, order, model), folding=aligned.folding)
        else:
            model, pseudo_slices = _trained(fitting, order)
            fitted = replace(_scored(fitting, order, model), pseudo_slices=pseudo_slices)
    return replace(fitted, seconds=time.monotonic() - started)


def _trained(fitting: Fitting, order: FoldOrder) -> tuple[Model, int]:
    """With how many pseudo-labelled slices it learnt from."""
    model = fitting.starting_model()
    labelled, pool = _taught(fitting, order, fitting.model(order.teacher)) if order.teacher else (fitting.labelled, [])
    people = fitting.prepared(model, labelled)
    guessed = [
        fitting.prepared(model, [e for e in pool if e.case.patient == p])
        for p in sorted({e.case.patient for e in pool})
    ]
    count = min(len(guessed), len({entry.case.patient for entry in labelled}))

    def draw(seed: int) -> tuple[Groups, int | None]:
        """For one epoch, as many pseudo-labelled patients as there are labelled ones."""
        scans = people + [
            scan for n in np.random.default_rng(seed).permutation(len(guessed))[:count] for scan in guessed[n]
        ]
        return [scans], fitting.epoch_steps(model.plan, scans) if guessed else None

    fitting.fit("training", model, draw, fitting.budget(model.plan, draw(0)[0][0]))
    return model, sum(len(r.parts) for entry in labelled + pool for r in entry.revisions if r.source == "pseudo")


def _scored(fitting: Fitting, order: FoldOrder, model: Model) -> Fitted:
    store, names, unaligned = fitting.store, fitting.snapshot.structures, fitting.unaligned
    validation = Validation(fitting.team, store, fitting.validation, model)
    validation.tune(order.recipe.post_processing, fitting.labelled)
    rows, predictors = validation.score(names, None)[0], {"": predictor_for(model)}
    if model.atlas and model.atlas.registers:
        predictors["propagation"] = predictors[""].by("propagation")
    parts: dict[str, list[Tested]] = {way: [] for way in predictors}
    for entry in snapshots.load(store, order.test).cases:
        scan, truth = store.get_scan(entry.case.scan), evaluation.reference(store, entry)
        for way, predictor in predictors.items():
            final = (raw := evaluation.or_nothing(predictor.raw, scan, entry.case.name, unaligned)).copy()
            clean(final, model.cleaning, scan.geometry)
            masks = {entry.case.name: store.put_array(final)} if order.keep_masks and not way else {}
            parts[way].append(replace(tested(store, entry, scan, truth, (raw, final), names), masks=masks))
    return Fitted(
        tested={way: together(own) for way, own in parts.items()},
        model=store.put_bytes(model.to_bytes()),
        plan=str(model.plan),
        steps=fitting.steps,
        validation_dice=fmean(row.scores.dice for row in rows) if rows else None,
        unaligned=unaligned | validation.unaligned,
    )


def _taught(fitting: Fitting, order: FoldOrder, teacher: Model) -> tuple[list[SnapshotCase], list[SnapshotCase]]:
    """The labelled cases and the pool, with the teacher's masks on the slices that the experiment wants."""
    store, snapshot, predictor = fitting.store, fitting.snapshot, predictor_for(teacher)
    if strange := [
        n for value, n in teacher.structures.items() if n.casefold() != snapshot.structures.get(value, "").casefold()
    ]:
        raise AntrumError(f"the teacher's structure {strange[0]} is not the project's.")

    def with_pseudo(entry: SnapshotCase, labels: np.ndarray, axis: int, slices: list[int]) -> SnapshotCase:
        boxes = (Box.whole(entry.case.shape).cut(axis, index) for index in slices)
        parts = tuple(Part(box, store.put_array(labels[box.slices])) for box in boxes)
        return replace(entry, revisions=(*entry.revisions, Revision(0, "pseudo", parts, tuple(teacher.structures))))

    labelled, spans, pool = [], [], []
    for entry in fitting.labelled:
        axis, drawn = drawn_slices(entry)
        spans.append(np.ptp(store.get_geometry(entry.case.scan).positions(axis)[drawn]))
        undrawn = open_slices(entry.revisions, entry.case.shape, snapshot.drawn, axis)
        if order.fill_gaps and (gaps := [index for index in range(drawn[0], drawn[-1] + 1) if undrawn[index]]):
            entry = with_pseudo(entry, predictor.segment(store.get_scan(entry.case.scan)), axis, gaps)
        labelled.append(entry)
    for entry in (entry for entry in snapshot.cases if entry.case.patient in order.pool):
        scan = store.get_scan(entry.case.scan)
        labels, axis = predictor.segment(scan), scan.geometry.orientation.axes[teacher.plan.plane]
        if listed := listed_slices(entry.case):
            pool.append(with_pseudo(entry, labels, 0, listed))
        elif slices := spread_slices(scan, snapshot.modality, labels, axis, median(spans), order.pool_slices):
            pool.append(with_pseudo(entry, labels, axis, slices))
    return labelled, pool
