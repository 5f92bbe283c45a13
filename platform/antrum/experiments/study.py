"""Running a study, and writing its report."""

import base64
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from antrum import evaluation, heat_maps, weights
from antrum.errors import AntrumError
from antrum.experiments.folds import planned
from antrum.experiments.label_counts import violins
from antrum.experiments.pages import rendered
from antrum.experiments.protocol import Study
from antrum.experiments.report import Report, report
from antrum.experiments.results import RESULTS, Arm, Results, chosen
from antrum.experiments.testing import together
from antrum.imaging.geometry import Volume
from antrum.ledger import jobs, snapshots, splits
from antrum.ledger.records import Snapshot
from antrum.recipes import value_worded
from antrum.reports import plain
from antrum.store import Store
from antrum.submitting import Progress, submitted

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from antrum.project import Project

SAM_FILES = (["config.json"], ["preprocessor_config.json"], ["model.safetensors", "pytorch_model.bin"])


@dataclass(frozen=True)
class Studied:
    report: Report
    folder: Path
    """Holds report.html, report.json, models/ and perhaps heat-maps/."""
    resumed: int
    failed: int
    """Counts of fits: those that an earlier run had finished, and those that ended in an error."""
    seconds: float


def run(
    project: "Project",
    study: Study,
    folder: Path,
    *,
    address: str | None,
    fresh: bool,
    progress: Callable[[Progress], None],
) -> Studied:
    store, notes = project.store, []
    outside = {name for e in study.experiments for name in (e.teacher, e.start) if name and not study.named(name)}
    starts = {}
    for name in outside:
        try:
            starts[name] = weights.start(project, name)
        except AntrumError as error:
            raise AntrumError(f"{name} is neither an experiment of this study nor a model: {error}") from None
    with project.ledger.read() as db:
        planned(study, snapshots.for_study(db, project.settings), starts)  # so that a refusal comes before downloads
    for experiment in (e for e in study.experiments if e.start in starts and not e.best_of):
        for recipe in study.recipes(experiment):
            weights.refuse_misfit(
                store.get_bytes(starts[experiment.start or ""].content), recipe, project.settings.modality
            )
    (folder / "models").mkdir(parents=True, exist_ok=True)
    digests = weights.encoders(store, (recipe for e in study.experiments for recipe in study.recipes(e)))
    for name in {name: None for e in study.experiments if e.zero_shot for name in e.zero_shot.models}:
        try:
            digests[name] = _zero_shot_model(store, name)
        except AntrumError as error:
            notes.append(f"Not run: {error}")
    request = jobs.Request(study=study, weights=digests, starts=starts)

    def prepare(db: "Connection") -> tuple[jobs.Request, Snapshot]:
        snapshot = snapshots.for_study(db, project.settings)
        for folds in planned(study, snapshot, starts).values():
            for fold in folds:
                splits.record(db, f"fold-{store.put_json(fold.roles)[:16]}", fold.roles)
        return request, snapshot

    result = submitted(project, "study", prepare, address, progress, resume=not fresh)
    results, snapshot = (
        RESULTS.validate_python(store.get_json(result["results"])),
        snapshots.load(store, result["snapshot"]),
    )
    with project.ledger.read() as db:
        if snapshots.for_study(db, project.settings) != snapshot:
            notes.append("The project's scans or masks have changed since this study began. It used them as they were.")
        if reserved := sum(role == "test" for role in splits.roles(db).values()):
            notes.append(f"The project's own test patients ({reserved}) took no part.")
    notes += [
        f"{name} is of unknown ancestry: it may have seen the test patients."
        for name in sorted(starts)
        if starts[name].unknown
    ]
    folds, columns = planned(study, snapshot, starts), {name for e in snapshot.cases for name in e.case.attributes}
    if fewer := [e.name for e in study.experiments if len(folds[e.name]) < (e.folds or 0)]:
        notes.append(f"{', '.join(fewer)}: fewer folds than were asked for, since there are no more patients.")
    for experiment in study.experiments:
        if experiment.zero_shot and (count := experiment.zero_shot.slices):
            notes.append(f"{experiment.name} scores only {count} of each scan's labelled slices.")
    if lacking := [name for name in study.breakdown if name.casefold() not in columns]:
        notes.append(f"There is no breakdown by {' or '.join(lacking)}, since no case has such a column.")
    fits = (fit for arms in results.arms.values() for arm in arms for fit in arm.folds)
    if unaligned := sorted({case for fit in fits for case in fit.unaligned}):
        notes.append(
            f"In some fold these could not be aligned, and trained nothing or scored as misses: {', '.join(unaligned)}."
        )
    summary = report(study, snapshot, folds, results.arms, notes)
    _write(store, snapshot, summary, results, folder)
    failed = sum(len(arm.errors) for experiment in summary.experiments for arm in experiment.arms)
    return Studied(summary, folder, results.resumed, failed, results.seconds)


def _zero_shot_model(store: Store, name: str) -> str:
    """The digest of a table of its files' digests."""
    if not find_spec("transformers"):
        raise AntrumError(f"{name} needs transformers. Install Antrum with its extra, as antrum[sam].")
    paths = (weights.fetched(name, files) for files in SAM_FILES)
    return store.put_json({path.name: store.put_bytes(path.read_bytes()) for path in paths})


def page(store: Store, summary: Report, figures: Mapping[str, dict[str, Any]] | None = None) -> str:
    """`figures` are heat maps, by experiment and caption."""
    from plotly.offline import get_plotlyjs

    def embedded(digest: str) -> str:
        return base64.b64encode(store.get_bytes(digest)).decode()

    def drawn(figure: Any) -> Markup:
        return Markup(figure.to_html(full_html=False, include_plotlyjs=False, config={"displayModeBar": False}))

    filters = {"base64": embedded, "worded": value_worded, "violins": violins, "drawn": drawn}
    plotly = any(experiment.by_labels for experiment in summary.experiments) and Markup(get_plotlyjs())
    return rendered("study.html", filters, report=summary, heat_maps=figures or {}, plotly=plotly)


def _heat_maps(store: Store, snapshot: Snapshot, arm: Arm, folder: Path) -> dict[str, Any]:
    """Write those of all the arm's test cases. Gives the figure of the middle one by surface distance."""
    tested = together(fold.tested[arm.prompt] for fold in arm.folds if fold.tested)
    distances = {c: own for c in tested.masks if (own := [row.final.asd_mm for row in tested.rows if row.case == c])}
    scored = {row.structure for row in tested.rows}
    ranked, figures = sorted(distances, key=lambda case: fmean(distances[case])), {}
    for entry in (entry for entry in snapshot.cases if entry.case.name in distances):
        name, geometry = entry.case.name, store.get_geometry(entry.case.scan)
        found = Volume(store.get_array(tested.masks[name]), geometry)
        maps = heat_maps.heat_maps(
            evaluation.reference(store, entry), found, {v: n for v, n in snapshot.structures.items() if n in scored}
        )
        heat_maps.write(maps, folder, name, overwrite=True)
        if any(maps.values()) and name == ranked[len(ranked) // 2]:
            figures[f"{name}, the median case of {arm.name}"] = heat_maps.figure(maps)
    return figures


def _write(store: Store, snapshot: Snapshot, summary: Report, results: Results, folder: Path) -> None:
    (folder / "report.json").write_text(json.dumps(plain(summary), indent=1))
    figures = {
        name: _heat_maps(store, snapshot, chosen(arms), folder / "heat-maps" / name)
        for name, arms in results.arms.items()
        if arms
    }
    (folder / "report.html").write_text(page(store, summary, figures), "utf-8")
    for name, arms in results.arms.items():
        for number, fold in enumerate(chosen(arms).folds if arms else (), start=1):
            if fold.model:
                (folder / "models" / f"{name}-fold-{number}.safetensors").write_bytes(store.get_bytes(fold.model))
