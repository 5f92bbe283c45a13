"""A project, and everything that the commands do to it.

Most methods import their work when called, so that opening a project loads neither image libraries nor torch.
"""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from antrum import links, overview, review
from antrum.config import SETTINGS_FILE, Settings
from antrum.errors import AntrumError, unknown
from antrum.identity import Identity, Provenance, default_author
from antrum.imaging.box import Box
from antrum.imaging.geometry import Volume
from antrum.job_lock import is_running
from antrum.ledger import cases, exclusions, models, queue, revisions, snapshots, users
from antrum.ledger import structures as structure_table
from antrum.ledger.jobs import Kind
from antrum.ledger.masks import Mask, compose
from antrum.ledger.records import QueueItem, Revision, Snapshot
from antrum.ledger.users import User
from antrum.recipes import Recipe
from antrum.registry import follow_move
from antrum.reports import Report, Tell
from antrum.services import Services, find_project, located

if TYPE_CHECKING:
    from antrum.auditing import Audited
    from antrum.experiments.search import Found
    from antrum.experiments.simulating import Simulated
    from antrum.experiments.study import Studied
    from antrum.importing.options import Ask
    from antrum.scoring import ModelName, Scored
    from antrum.submitting import Progress
    from antrum.training import Outcome


def _quiet(*_: object) -> None:
    """Progress that nobody watches."""


class Project(Services):
    def __init__(self, folder: str | Path = ".") -> None:
        """Open the project in `folder`, or in the nearest folder above it that holds one."""
        start = Path(folder).expanduser().resolve()
        if not start.is_dir():
            raise AntrumError(f"there is no folder {folder}.")
        if (found := find_project(start)) is None:
            raise AntrumError(
                f"{start} is not in a project. Name one with `antrum -C DIR`, or make one with `antrum init`."
            )
        self.folder = found
        super().__init__(located(Settings.read(found / SETTINGS_FILE), found))
        follow_move(found)

    @classmethod
    def init(
        cls,
        folder: str | Path,
        structures: Mapping[int, str] | Sequence[str] = (),
        modality: str = "ct",
        *,
        preset: str | None = None,
    ) -> Self:
        """Make a project that segments `structures`, by value or else from 1. Its model takes the folder's name."""
        if preset is not None:
            if structures:
                raise AntrumError("give a preset or structures, not both. `antrum structures add` adds more later.")
            structures = structure_table.preset(preset)
        if not isinstance(structures, Mapping):
            structures = dict(enumerate([structures] if isinstance(structures, str) else structures, start=1))
        path = Path(folder).expanduser().resolve()
        name = re.sub(r"[^A-Za-z0-9_.-]+", "-", path.name).strip("-_.") or "antrum"
        settings = Settings.checked({"name": name, "modality": modality})
        structure_table.check(structures)
        if taken := [entry for entry in (SETTINGS_FILE, "ledger.db") if (path / entry).exists()]:
            raise AntrumError(f"{path} already holds a project ({taken[0]}). Choose another folder.")
        made = not path.exists()
        path.mkdir(parents=True, exist_ok=True)
        try:
            services = Services(located(settings, path), create=True)
        except BaseException:
            if made:
                shutil.rmtree(path)
            raise
        with services.ledger.write() as db:
            for value, structure in structures.items():
                structure_table.add(db, structure, value)
        services.ledger.close()
        (path / SETTINGS_FILE).write_text(f'name: "{settings.name}"\nmodality: {settings.modality}\n')
        return cls(path)

    def import_files(
        self, path: str | Path | None = None, *, ask: "Ask | None" = None, progress: Tell = _quiet, **options: Any
    ) -> Report:
        """`options` are those of `antrum.importing.options.ImportOptions`. Raises `SomeFailed` after the others."""
        from antrum.importing.options import ImportOptions
        from antrum.importing.run import run

        return run(self, path, ImportOptions(**options), ask, progress)

    def export(self, output: str | Path, *, progress: Tell = _quiet, **options: Any) -> Report:
        """`options` are those of `antrum.exporting.ExportOptions`."""
        from antrum.exporting import ExportOptions, run

        return run(self, Path(output).expanduser(), ExportOptions(**options), progress)

    def train(self, **options: Any) -> "Outcome":
        """Train a new model on people's masks, score it and register it. It takes the options of `round`."""
        return self._job("train", **options)

    def round(self, **options: Any) -> "Outcome":
        """Train, pseudo-label, train on both, register, and fill the queue.

        Takes `minutes` or `steps`, `seed`, `recipe`, `workers`, `address`, `fresh`, `start` and `progress`.
        """
        return self._job("round", **options)

    def search(
        self,
        recipe: str | Path,
        *,
        output: str | Path | None = None,
        minutes: float | None = None,
        trials: int | None = None,
        method: str | None = None,
        address: str | None = None,
        fresh: bool = False,
        progress: "Callable[[Progress], None]" = _quiet,
    ) -> "Found":
        """Try the settings of a search file on validation, and write the best as a recipe."""
        from antrum.experiments.search import run
        from antrum.experiments.space import Search

        search = Search.load(recipe, minutes=minutes, trials=trials, method=method)
        winner = Path(output or self.folder / "searches" / f"{Path(recipe).stem}-winner.yaml").expanduser()
        return run(self, search, winner, address=address, fresh=fresh, progress=progress)

    def study(
        self,
        recipe: str | Path,
        *,
        output: str | Path | None = None,
        only: Iterable[str] = (),
        minutes: float | None = None,
        steps: int | None = None,
        address: str | None = None,
        fresh: bool = False,
        progress: "Callable[[Progress], None]" = _quiet,
    ) -> "Studied":
        """Run a study file's experiments, and write their report. `minutes` and `steps` are for each fit."""
        from antrum.experiments.protocol import Study
        from antrum.experiments.study import run

        study = Study.load(recipe, only, minutes=minutes, steps=steps)
        folder = Path(output or self.folder / "studies" / Path(recipe).stem).expanduser()
        return run(self, study, folder, address=address, fresh=fresh, progress=progress)

    def simulate(
        self,
        recipe: str | Path,
        *,
        output: str | Path | None = None,
        only: Iterable[str] = (),
        steps: int | None = None,
        budgets: Iterable[int | str] = (),
        seeds: Iterable[int | str] = (),
        score_on: str | None = None,
        address: str | None = None,
        progress: "Callable[[Progress], None]" = _quiet,
    ) -> "Simulated":
        """Replay the loop with the project's masks hidden, for each arm and seed of a simulation file."""
        from antrum.experiments.simulating import run
        from antrum.experiments.simulation import Simulation

        simulation = Simulation.load(
            recipe, list(only), steps, budgets=list(budgets), seeds=list(seeds), score_on=score_on
        )
        name = Path(recipe).stem + "-test" * (simulation.score_on == "test")
        folder = Path(output or self.folder / "simulations" / name).expanduser()
        return run(self, simulation, folder, address, progress)

    def suggest(
        self,
        slices: int | None = None,
        *,
        recipe: str | Path | None = None,
        planes: str | Sequence[str] | None = None,
        within: str | Mapping[str, str] | None = None,
        progress: Tell = _quiet,
    ) -> list[QueueItem]:
        """Before there is a model, queue slices of representative scans, and return the queue."""
        from antrum.queueing import queue_size
        from antrum.suggesting import suggest

        suggest(self, Recipe.load(recipe, queue_size=queue_size(slices), planes=planes, within=within), progress)
        return self.queue()

    def audit(
        self,
        *,
        minutes: float | None = None,
        steps: int | None = None,
        folds: int = 2,
        slices: int | None = None,
        recipe: str | Path | None = None,
        address: str | None = None,
        progress: "Callable[[Progress], None]" = _quiet,
    ) -> "Audited":
        """Queue for a second look the `slices` that models which never saw their masks dispute most."""
        from antrum.auditing import run
        from antrum.queueing import queue_size

        chosen = Recipe.load(recipe, minutes=minutes, steps=steps, queue_size=queue_size(slices))
        return run(self, chosen, folds, address, progress)

    def watch(self, every: int | None = None, **options: Any) -> "Iterator[Outcome]":
        """A round whenever people have saved `every` more slices, without end. It takes the options of `round`."""
        from antrum.watching import rounds

        return rounds(self, every, **options)

    def segment(
        self,
        path: str | Path,
        output: str | Path,
        *,
        model: "ModelName" = None,
        progress: Tell = _quiet,
        **options: Any,
    ) -> Report:
        """`options` are those of `antrum.segmenting.SegmentOptions`."""
        from antrum.scoring import load_model
        from antrum.segmenting import SegmentOptions, run

        chosen = SegmentOptions(**options)
        return run(load_model(self, model)[0], Path(path).expanduser(), Path(output).expanduser(), chosen, progress)

    def evaluate(self, model: "ModelName" = None, *, progress: Tell = _quiet, **options: Any) -> "Scored":
        """`options` are those of `antrum.scoring.EvaluateOptions`."""
        from antrum.scoring import EvaluateOptions, evaluate

        return evaluate(self, model, EvaluateOptions(**options), progress)

    def status(self) -> overview.Status:
        return overview.status(self, job_running=is_running(self.folder))

    def history(self, case: str) -> overview.History:
        return overview.history(self, case)

    def whois(self, case: str) -> Provenance:
        with self.ledger.read() as db:
            name, identity = cases.get(db, case).name, Identity(db)
        if name not in identity.sources:
            raise AntrumError(
                f"you did not import {name}. Whoever did has its source, in their {identity.folder.parent}."
            )
        return identity.sources[name]

    def scan(self, case: str) -> Volume:
        with self.ledger.read() as db:
            return self.store.get_scan(cases.get(db, case).scan)

    def mask(self, case: str, *, pseudo: bool = False) -> Mask:
        """People's labels; with `pseudo`, and the model's where they have drawn nothing."""
        with self.ledger.read() as db:
            found = cases.get(db, case)
            history = revisions.of_case(db, found)
        return compose(self.store, history, Box.whole(found.shape), pseudo=pseudo)

    def snapshot(self, version: int) -> Snapshot:
        """What trained a model version."""
        with self.ledger.read() as db:
            known = models.listed(db)
        if version not in known:
            raise unknown("model version", str(version), map(str, known))
        return snapshots.load(self.store, known[version].snapshot)

    def queue(self) -> list[QueueItem]:
        with self.ledger.read() as db:
            return queue.open_items(db, queue.due(self.settings.require_second_reader))

    def view(self, case: str, box: Box | None = None) -> review.View:
        return review.view(self, case, box)

    def save(
        self,
        view: review.View,
        labels: np.ndarray,
        *,
        structures: Iterable[str | int] | None = None,
        author: str | None = None,
    ) -> Revision:
        """Record a person's labels for what `view` showed. Its own labels, unchanged, accept it.

        The save answers for `structures`, by name or value: where they are not drawn, they are absent. By default
        these are `view.covered` and whatever was painted or erased, and the others stay not labelled.
        """
        labels, scope = review.answer(view, labels, structures)
        author = author or default_author()
        return review.save(self, view.case, view.box, labels, parent=view.parent, scope=scope, author=author)

    def structures(self) -> dict[int, str]:
        with self.ledger.read() as db:
            return structure_table.listed(db)

    def add_structure(self, name: str, value: int | None = None) -> int:
        """Masks saved so far do not cover it."""
        with self.ledger.write() as db:
            return structure_table.add(db, name, value)

    def rename_structure(self, structure: str | int, name: str) -> None:
        with self.ledger.write() as db:
            structure_table.rename(db, structure, name)

    def exclude(self, case: str, revision: int | None = None, *, undo: bool = False, reason: str = "") -> bool:
        """Set a case, or one of its revisions, aside; or with `undo` bring it back. Returns whether it changed."""
        with self.ledger.write() as db:
            found = cases.get(db, case)
            return exclusions.record(db, found, revision, excluded=not undo, author=default_author(), reason=reason)

    def revert(self, case: str, revision: int) -> Revision:
        """Save a person's earlier revision again, over whatever has come since."""
        return review.revert(self, case, revision, default_author())

    def promote(self, version: int) -> None:
        """Make a version the champion, and the one that the next round starts from."""
        from antrum.champions import promote

        promote(self, version, default_author())

    def roll_back(self) -> int:
        """Promote the version that was the champion before, and return it."""
        from antrum.champions import roll_back

        return roll_back(self, default_author())

    def users(self) -> list[User]:
        with self.ledger.read() as db:
            return users.listed(db)

    def add_user(self, name: str, role: str = "reviewer", *, port: int | None = None) -> links.Invitation:
        """Their token cannot be read again."""
        with self.ledger.write() as db:
            user, token = users.add(db, name, role)
        return links.Invitation(user.name, user.role, token, links.link(port or links.last_port(self.store), token))

    def revoke_user(self, name: str) -> User:
        with self.ledger.write() as db:
            return users.revoke(db, name)

    def _job(
        self,
        kind: Kind,
        *,
        minutes: float | None = None,
        steps: int | None = None,
        seed: int | None = None,
        recipe: str | Path | None = None,
        workers: int = 1,
        address: str | None = None,
        fresh: bool = False,
        start: "ModelName" = None,
        progress: "Callable[[Progress], None]" = _quiet,
    ) -> "Outcome":
        from antrum.training import run

        chosen = Recipe.load(recipe, minutes=minutes, steps=steps, seed=seed)
        return run(self, kind, chosen, workers=workers, address=address, fresh=fresh, start=start, progress=progress)
