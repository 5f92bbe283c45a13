"""Running a simulation, and writing its report."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from antrum import weights
from antrum.errors import AntrumError
from antrum.experiments.curves import Curve, curves
from antrum.experiments.pages import rendered
from antrum.experiments.plots import plotted
from antrum.experiments.simulation import RUN, Simulation
from antrum.ledger import cases, jobs, snapshots
from antrum.ledger.masks import open_slices
from antrum.ledger.records import Snapshot, SnapshotCase
from antrum.queueing import refuse_range
from antrum.reports import count, plain
from antrum.submitting import Progress, submitted

if TYPE_CHECKING:
    from antrum.project import Project


@dataclass(frozen=True)
class Simulated:
    curves: list[Curve]
    """One for each arm. The first is the baseline."""
    basis: str
    notes: list[str]
    folder: Path
    """Holds report.html and report.json."""
    resumed: int
    """How many rounds an earlier run had finished."""

    @property
    def failed(self) -> int:
        return sum(len(curve.errors) for curve in self.curves)


def run(
    project: "Project", simulation: Simulation, folder: Path, address: str | None, progress: Callable[[Progress], None]
) -> Simulated:
    store, split, notes = project.store, simulation.score_on, []
    recipes = [simulation.recipe_of(arm) for arm in simulation.arms]
    for recipe in recipes:
        recipe.refuse_for(project.settings.modality)
    encoders, basis = weights.encoders(store, recipes), ""
    if folder.is_file():
        raise AntrumError(f"{folder} is a file, and the report needs a folder.")

    def prepare(db: Connection) -> tuple[jobs.Request, Snapshot]:
        nonlocal basis
        masks = snapshots.trusted(db, project.settings)
        now = snapshots.take(db, store, project.settings) if masks else snapshots.current(db, project.settings)
        training = now.with_role("train")
        pool = [e for e in training if not open_slices(e.revisions, e.case.shape, now.structures, 0).any()]
        if not pool:
            raise AntrumError(
                "a simulation needs training scans that are labelled whole, for every structure, and there are none. "
                "Import some with `antrum import PATH --labels PATH --dense`."
            )
        if left_out := len(training) - len(pool):
            notes.append(f"Left out, since they are not labelled whole: {count(left_out, 'training scan')}.")
        scored = [SnapshotCase(c, tuple(masks[c.id])) for c in cases.listed(db) if c.role == split and c.id in masks]
        if not scored:
            raise AntrumError(
                f"no {split} patient has a mask to score on, and there are too few labelled ones to reserve any. "
                f"Import some with --split {split}."
            )
        for recipe in recipes:
            refuse_range(project, (entry.case for entry in pool), recipe)
        folder.mkdir(parents=True, exist_ok=True)
        basis = f"{count(len(pool), 'scan')} to choose from, and {count(len(scored), f'{split} scan')} to score on"
        digest = snapshots.save(store, replace(now, cases=tuple(scored)))
        hidden = replace(now, cases=tuple(SnapshotCase(entry.case, entry.revisions) for entry in pool))
        return jobs.Request(simulation=simulation, weights=encoders, scored=digest), hidden

    result = submitted(project, "simulate", prepare, address, progress)
    runs = list(map(RUN.validate_python, store.get_json(result["runs"])))
    simulated = Simulated(curves(simulation, runs), basis, notes, folder, result["resumed"])
    if short := [
        curve.name for curve in simulated.curves if curve.points and curve.points[-1].slices < simulation.budgets[-1]
    ]:
        notes.append(f"The pool ran out before the last budget, in: {', '.join(short)}.")
    (folder / "report.json").write_text(json.dumps(plain(simulated) | {"folder": folder.name}, indent=1))
    page = rendered("simulation.html", simulation=simulation, simulated=simulated, plots=plotted(simulated.curves))
    (folder / "report.html").write_text(page, "utf-8")
    return simulated
