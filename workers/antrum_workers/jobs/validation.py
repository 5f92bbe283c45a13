"""Choosing a model's post-processing, and scoring it, on the validation masks."""

from collections.abc import Sequence
from itertools import chain, islice
from math import inf
from statistics import fmean

import numpy as np
import zstandard

from antrum import evaluation
from antrum.evaluation import Duel, Prediction, Row
from antrum.imaging.box import Box
from antrum.ledger.masks import compose, open_slices
from antrum.ledger.records import SnapshotCase
from antrum.store import Store
from antrum_workers.inference.choosing import predictor_for
from antrum_workers.inference.cleaning import ISLANDS, PAPER, Cleaning, Tally, best_cleaning, clean, is_pair
from antrum_workers.inference.model import Model
from antrum_workers.jobs.team import Team
from antrum_workers.transforms.walls import thin_in_plane

NAMED = {"paper": PAPER, "islands": ISLANDS}
PAIR_CASES = 4


class Validation:
    """Each scan is segmented once: its raw mask is kept, compressed, from `tune` to `score`."""

    def __init__(self, team: Team, store: Store, entries: Sequence[SnapshotCase], model: Model) -> None:
        self.unaligned: dict[str, str] = {}
        self._team, self._store, self._entries, self._model = team, store, entries, model
        self._raw: dict[int, bytes] = {}
        self._kept: list[Prediction] = []

    def tune(
        self, post_processing: str, training: Sequence[SnapshotCase] = (), *, strict: bool = False, seconds: float = inf
    ) -> None:
        """Choose the model's post-processing, unless a recipe names it. See `best_cleaning`.

        The `training` masks show which structures are pairs.
        """
        model = self._model
        model.cleaning = {}
        predictor = predictor_for(model)

        def tally(entry: SnapshotCase) -> dict[int, Tally | None]:
            scan, truth = self._store.get_scan(entry.case.scan), evaluation.reference(self._store, entry)
            labels = evaluation.or_nothing(predictor.segment, scan, entry.case.name, self.unaligned)
            volume = scan.geometry.voxel_volume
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
            model.cleaning = dict.fromkeys(
                model.structures if post_processing in NAMED else (), NAMED.get(post_processing, Cleaning())
            )
        if dropping := [value for value, own in model.cleaning.items() if own.island or own.share]:
            for value in self._pairs(training, dropping, unseen=post_processing == "islands"):
                model.cleaning[value] = model.cleaning[value]._replace(paired=True)

    def _pairs(self, training: Sequence[SnapshotCase], structures: list[int], *, unseen: bool) -> list[int]:
        """Those that are pairs in at least half of a few whole masks. `unseen` is the answer if no mask is whole."""
        votes: dict[int, list[bool]] = {value: [] for value in structures}
        whole = (e for e in training if not open_slices(e.revisions, e.case.shape, structures, 0).any())
        for entry in islice(whole, PAIR_CASES):
            labels = compose(self._store, entry.revisions, Box.whole(entry.case.shape)).labels
            for value in structures:
                if (vote := is_pair(labels, value, self._store.get_geometry(entry.case.scan))) is not None:
                    votes[value].append(vote)
        return [value for value, own in votes.items() if (fmean(own) >= 0.5 if own else unseen)]

    def score(
        self, names: dict[int, str], rival: tuple[int, Model] | None, *, keep: bool = False
    ) -> tuple[list[Row], Duel | None]:
        """The model's scores, and its Dice beside a version's on the masks that were not accepted unchanged from it.

        With `keep`, its masks are stored for `predictions`.
        """
        other, kept = rival and predictor_for(rival[1]), self._kept

        def scores(entry: SnapshotCase) -> tuple[list[Row], ...]:
            geometry, raw = self._store.get_geometry(entry.case.scan), zstandard.decompress(self._raw[entry.case.id])
            labels = np.frombuffer(raw, np.uint8).reshape(entry.case.shape).copy()
            clean(labels, self._model.cleaning, geometry)
            pairs = [(truth := evaluation.reference(self._store, entry), labels)]
            if keep:
                axis = geometry.orientation.axes[self._model.plan.plane]
                worst = evaluation.worst_slices(truth, labels, geometry, axis, self._model.structures)
                kept.append(Prediction(entry.case.name, self._store.put_array(labels), entry.held_out, worst))
            if rival and other:
                fair = evaluation.reference(self._store, entry, [rival[0]])
                scan = self._store.get_scan(entry.case.scan)
                pairs += [(fair, labels), (fair, evaluation.or_nothing(other.segment, scan, entry.case.name, {}))]
            return tuple(evaluation.score_case(entry, *pair, geometry, names) for pair in pairs)

        by_case = self._team.shared("validating", scores, self._entries)
        own, *duel = ([row for case in by_case for row in case[n]] for n in range(3 if rival else 1))
        return own, evaluation.compare(*duel) if duel else None

    def predictions(self) -> list[Prediction]:
        """Those of all the workers, each of which must call this."""
        return list(chain(*self._team.gathered(self._kept)))
