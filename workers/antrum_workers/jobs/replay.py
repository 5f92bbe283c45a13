"""One run of a simulation: the real loop on a scratch ledger, with hidden labels as its reviewer."""

import io
import tarfile
import tempfile
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
import torch

from antrum import evaluation, review
from antrum.config import Settings
from antrum.errors import AntrumError, Exhausted
from antrum.experiments.effort import redrawn_mm
from antrum.experiments.simulation import RUN, RUNS, Round, Run
from antrum.imaging.box import Box
from antrum.ledger import cases, jobs, models, queue, snapshots, splits, structures
from antrum.ledger.masks import compose
from antrum.registry import Registry
from antrum.services import Services, located
from antrum.store import Store
from antrum.suggesting import suggest
from antrum_workers.inference.choosing import predictor_for
from antrum_workers.inference.model import Model
from antrum_workers.jobs.commit import commit
from antrum_workers.jobs.messages import Manifest, ReplayOrder
from antrum_workers.jobs.orders import order_for
from antrum_workers.jobs.worker import Worker

REVIEWER = "hidden labels"


class _NoRegistry(Registry):
    def champion(self) -> None:
        return None

    def crown(self, version: int) -> None:
        """No model of a simulation is registered."""


def replay(order: ReplayOrder, device: torch.device) -> Run:
    """It goes on after the last round that it finished."""
    store = Store(order.store)
    with tempfile.TemporaryDirectory(prefix="antrum-") as scratch:
        folder, cache = Path(scratch, "project"), Path(scratch, "cache")
        folder.mkdir()
        if packed := store.fetch(RUNS, f"{order.key}.tar"):
            with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
                archive.extractall(folder, filter="data")
        loop = _Loop(order, store, folder, new=not packed)
        run = RUN.validate_python(loop.services.store.peek(RUNS, "run") or {})
        for number in range(len(run.rounds), len(order.budgets)):
            run = loop.round(run, number, device, cache)
            loop.services.store.post(RUNS, "run", RUN.dump_python(run, mode="json"))
            loop.services.ledger.close()
            if number + 1 < len(order.budgets):
                with tarfile.open(fileobj=(packing := io.BytesIO()), mode="w") as archive:
                    archive.add(folder, ".")
                store.keep(RUNS, f"{order.key}.tar", packing.getvalue())
            store.post(RUNS, order.key, RUN.dump_python(run, mode="json"))
    store.keep(RUNS, f"{order.key}.tar", None)
    return run


class _Loop:
    """The scratch ledger is told of the scans, and of a hidden label only once its slice has been queued."""

    def __init__(self, order: ReplayOrder, store: Store, folder: Path, *, new: bool) -> None:
        self._order, self._store, whole = order, store, snapshots.load(store, order.snapshot)
        self._hidden, self._structures = {entry.case.name: entry.revisions for entry in whole.cases}, whole.structures
        settings = {"name": "simulation", "modality": whole.modality, "validation_share": order.validation_share}
        self.services = services = Services(located(Settings.checked(settings), folder), create=new)
        services.store, services.registry = Store(services.store.url, under=store.url), _NoRegistry(None, None)
        if new:
            with services.ledger.write() as db:
                for value, name in whole.structures.items():
                    structures.add(db, name, value)
                for case in (entry.case for entry in whole.cases):
                    splits.assign(db, case.patient, "train")
                    about: dict[str, Any] = {
                        "scan": case.scan,
                        "fingerprint": case.name,
                        "shape": case.shape,
                        "attributes": {},
                    }
                    cases.add(db, case.name, patient=case.patient, **about)

    def round(self, run: Run, number: int, device: torch.device, cache: Path) -> Run:
        order, services = self._order, self.services
        labelled = self._answer() if number else self._first_slices()
        slices, last = len(run.queued) + len(labelled), number + 1 == len(order.budgets)
        wanted = 0 if last else max(0, order.budgets[number + 1] - slices)
        recipe = order.recipe.changed({"queue_size": wanted})
        with services.ledger.write() as db:
            snapshot = snapshots.save(services.store, snapshots.take(db, services.store, services.settings))
            weights = {recipe.encoder_weights or "": order.encoder} if order.encoder else {}
            request = jobs.Request(recipe=recipe, parent=models.to_continue(db), weights=weights)
            job = jobs.add(db, "round", request, snapshot)
        given = order_for(services, job, order.threads).model_copy(update={"under": order.store, "review": wanted > 0})
        manifest = Worker(given, device, cache).run()
        commit(services, job, manifest, register=lambda *_, **__: number + 1)
        dice, asd = self._scores(manifest, device)
        now = Round(slices, [mm for *_, mm in labelled], dice, asd, manifest.steps, manifest.plan)
        return Run([*run.rounds, now], run.queued + [(case, box) for case, box, _ in labelled])

    def _first_slices(self) -> list[tuple[str, Box, float]]:
        """The first budget's worth, and more until one holds a structure."""
        recipe, labelled = self._order.recipe, list[tuple[str, Box, float]]()
        while not any(mm for *_, mm in labelled):
            try:
                suggest(self.services, recipe.changed({"queue_size": self._order.budgets[0]}), lambda *_: None)
            except Exhausted:
                raise AntrumError("no slice that could be queued holds a structure. Widen the range.") from None
            labelled += self._answer()
        return labelled

    def _answer(self) -> list[tuple[str, Box, float]]:
        """Save the hidden labels of the queue's items. Gives each with the contour that it took."""
        with self.services.ledger.read() as db:
            items = queue.open_items(db, ["label"])
        answered = []
        for item in items:
            shown, axis = review.view(self.services, item.case, item.box), item.box.axis
            right = compose(self._store, self._hidden[item.case], item.box).labels
            review.save(
                self.services, item.case, item.box, right, parent=shown.parent, scope=self._structures, author=REVIEWER
            )
            spacing = np.delete(shown.geometry.spacing, axis).tolist()
            answered.append((item.case, item.box, redrawn_mm(shown.labels.take(0, axis), right.take(0, axis), spacing)))
        return answered

    def _scores(self, manifest: Manifest, device: torch.device) -> tuple[float, float]:
        model, store, rows = Model.from_bytes(self.services.store.get_bytes(manifest.model)), self._store, []
        model.network.to(device)
        predictor = predictor_for(model)
        for entry in snapshots.load(store, self._order.scored).cases:
            scan, truth = store.get_scan(entry.case.scan), evaluation.reference(store, entry)
            found = evaluation.or_nothing(predictor.segment, scan, entry.case.name, {})
            rows += evaluation.score_case(entry, truth, found, scan.geometry, self._structures)
        if not rows:
            raise AntrumError("the masks to score on hold no structure.")
        return fmean(row.scores.dice for row in rows), median(row.scores.asd_mm for row in rows)
