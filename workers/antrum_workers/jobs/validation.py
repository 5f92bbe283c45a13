"""Choosing a model's post-processing, and scoring it, on the validation masks."""

from collections.abc import Sequence
from itertools import chain
from math import inf

import numpy as np
import zstandard

from antrum import evaluation
from antrum.evaluation import Duel, Prediction, Row
from antrum.ledger.records import SnapshotCase
from antrum.store import Store
from antrum_workers.inference.cleaning import PAPER, Tally, best_cleaning, clean
from antrum_workers.inference.model import Model
from antrum_workers.inference.predictor import Predictor
from antrum_workers.jobs.team import Team
from antrum_workers.transforms.walls import thin_in_plane


class Validation:
    """Each scan is segmented once: its raw mask is kept, compressed, from `tune` to `score`."""

    def __init__(self, team: Team, store: Store, entries: Sequence[SnapshotCase], model: Model) -> None:
        self._team, self._store, self._entries, self._model = team, store, entries, model
        self._raw: dict[int, bytes] = {}
        self._kept: list[Prediction] = []

    def tune(self, post_processing: str, *, strict: bool = False, seconds: float = inf) -> None:
        """Choose the model's post-processing, unless a recipe names it. See `best_cleaning`."""
        model = self._model
        model.cleaning = {}
        predictor = Predictor(model)

        def tally(entry: SnapshotCase) -> dict[int, Tally | None]:
            scan, truth = self._store.get_scan(entry.case.scan), evaluation.reference(self._store, entry)
            labels, volume = predictor.segment(scan), scan.geometry.voxel_volume
            self._raw[entry.case.id] = zstandard.compress(labels.data, 1)
            tallies = dict.fromkeys(model.structures)
            for number, value in enumerate(model.structures if post_processing == "validated" else (), start=1):
                drawn, covered, thin = truth.labels == value, truth.covers(value), None
                if number in dict(model.plan.walls):
                    thin = thin_in_plane(drawn, drawn | ~covered, scan.geometry.orientation.axes[model.plan.plane])
                tallies[value] = Tally.of(labels, value, drawn, covered, volume, thin)
            return tallies

        tallies = self._team.shared("choosing post-processing", tally, self._entries, seconds)
        best = {
            value: best_cleaning([t for case in tallies if (t := case[value])], strict=strict)
            for value in model.structures
        }
        model.cleaning = {value: cleaning for value, cleaning in best.items() if any(cleaning)}
        if post_processing != "validated":
            model.cleaning = dict.fromkeys(model.structures if post_processing == "paper" else (), PAPER)

    def score(
        self, names: dict[int, str], rival: tuple[int, Model] | None, *, keep: bool = False
    ) -> tuple[list[Row], Duel | None]:
        """The model's scores, and its Dice beside a version's on the masks that were not accepted unchanged from it.

        With `keep`, its masks are stored for `predictions`.
        """
        other, kept = rival and Predictor(rival[1]), self._kept

        def scores(entry: SnapshotCase) -> tuple[list[Row], ...]:
            geometry, raw = self._store.get_geometry(entry.case.scan), zstandard.decompress(self._raw[entry.case.id])
            labels = np.frombuffer(raw, np.uint8).reshape(entry.case.shape).copy()
            clean(labels, self._model.cleaning, geometry.voxel_volume)
            pairs = [(truth := evaluation.reference(self._store, entry), labels)]
            if keep:
                axis = geometry.orientation.axes[self._model.plan.plane]
                worst = evaluation.worst_slices(truth, labels, geometry, axis, self._model.structures)
                kept.append(Prediction(entry.case.name, self._store.put_array(labels), entry.held_out, worst))
            if rival and other:
                fair = evaluation.reference(self._store, entry, [rival[0]])
                pairs += [(fair, labels), (fair, other.segment(self._store.get_scan(entry.case.scan)))]
            return tuple(evaluation.score_case(entry, *pair, geometry, names) for pair in pairs)

        by_case = self._team.shared("validating", scores, self._entries)
        own, *duel = ([row for case in by_case for row in case[n]] for n in range(3 if rival else 1))
        return own, evaluation.compare(*duel) if duel else None

    def predictions(self) -> list[Prediction]:
        """Those of all the workers, each of which must call this."""
        return list(chain(*self._team.gathered(self._kept)))
