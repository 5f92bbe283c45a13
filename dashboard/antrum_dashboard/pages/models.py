"""Model versions: their scores, their lineage, and which is the champion."""

from collections import defaultdict
from statistics import fmean

import streamlit as st
from pydantic import TypeAdapter

from antrum import champions, overview
from antrum.evaluation import Evaluation
from antrum.experiments.search import Found
from antrum.ledger import jobs, models
from antrum.recipes import worded
from antrum.reports import METRICS
from antrum_dashboard.pages import pictures, ui
from antrum_dashboard.pages.ui import Visit

VIEWS = ("Scores", "Worst slices", "Compare", "3D surface", "Lineage", "Searches")
LISTED_VERSIONS = 6
LISTED_ROWS = 100


def show(visit: Visit) -> None:
    status = overview.status(visit.project, job_running=False, with_cases=False)
    ui.title("Models")
    if not status.models:
        ui.text("There is no model yet. Start a round on the overview, or with `antrum round`.", "note")
        _searches(visit, quiet=True)
        return
    versions = [model.version for model in reversed(status.models)]
    default = status.champion if status.champion in versions else versions[0]
    listed = [m for m in reversed(status.models) if m.version in (*versions[:LISTED_VERSIONS], status.champion)]
    _versions("versions", listed, status.champion)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        version = st.selectbox(
            "Version", versions, versions.index(default), key="version", bind="query-params", width=110
        )
        view = st.segmented_control("Show", VIEWS, default=VIEWS[0], required=True, key="view", bind="query-params")
        _crowning(visit, version, status.champion)
    if view == "Scores":
        _scores(visit, version)
    elif view == "Worst slices":
        pictures.worst_slices(visit, version)
    elif view == "Compare":
        _compare(visit, version, [other for other in versions if other != version])
    elif view == "3D surface":
        pictures.surface(visit, version)
    elif view == "Lineage":
        _lineage(visit, version, status)
    else:
        _searches(visit, quiet=False)


def _versions(key: str, listed: list[overview.ModelSummary], champion: int | None) -> None:
    rows = (
        (
            ui.link(f"version {m.version}", "models", version=m.version),
            "champion" * (m.version == champion),
            m.kind,
            f"version {m.parent}" if m.parent else "outside weights" if m.unknown_ancestry else "scratch",
            m.slices,
            f"{m.expert_hours:.1f}",
            m.validation_dice,
            m.snapshot[:12],
        )
        for m in listed
    )
    header = (
        "model",
        "",
        "made by",
        "started from",
        "labelled slices",
        "expert hours",
        "validation Dice then",
        "snapshot",
    )
    ui.table(key, header, rows)


def _crowning(visit: Visit, version: int, champion: int | None) -> None:
    project = visit.project
    with project.ledger.read() as db:
        before = models.before(db, champion)
    if visit.admin_button(f"Promote version {version}", enabled=version != champion):
        with st.spinner("Telling MLflow"):
            champions.promote(project, version, visit.user.name)
        ui.done(f"Version {version} is now the champion, and the next round starts from it.")
    if visit.admin_button(f"Roll back to version {before}" if before else "Roll back", enabled=bool(before)):
        with st.spinner("Telling MLflow"):
            version = champions.roll_back(project, visit.user.name)
        ui.done(f"Version {version} is the champion again, and the next round starts from it.")


def _made(visit: Visit, version: int) -> tuple[models.Model, jobs.Job | None]:
    with visit.project.ledger.read() as db:
        return (model := models.listed(db)[version]), jobs.find(db, model.job)


def _scores(visit: Visit, version: int) -> None:
    job = _made(visit, version)[1]
    stored = ((job and job.result) or {}).get("validation")
    if not stored or (scores := TypeAdapter(Evaluation).validate_python(stored)).overall is None:
        ui.text("No validation patient or slice had a mask when this version was trained.", "note")
        return
    drawn = f"{scores.slices_from_scratch:,} slices drawn from scratch, {scores.slices_corrected:,} corrected"
    ui.text(f"On {scores.basis} ({drawn}). For the test patients, run antrum evaluate.")
    groups = (
        (name, g.cases, g.missed, g.mean[0], g.low and g.high and f"{g.low.dice:.3f} to {g.high.dice:.3f}", *g.mean[1:])
        for name, g in scores.structures.items()
    )
    ui.table("structures", ("structure", "cases", "missed", METRICS[0], "95% interval", *METRICS[1:]), groups)
    worst = sorted(scores.rows, key=lambda row: row.scores.dice)[:LISTED_ROWS]
    ui.text(
        "By case, worst first" + f" ({len(worst)} of {len(scores.rows):,})" * (len(worst) < len(scores.rows)), "heading"
    )
    rows = ((ui.link(row.case, "cases", case=row.case), row.structure, *row.scores) for row in worst)
    ui.table("scores", ("case", "structure", *METRICS), rows)


def _compare(visit: Visit, version: int, others: list[int]) -> None:
    if not others:
        ui.text("There is only one version so far.", "note")
        return
    other = st.selectbox("Against version", others, key="against", bind="query-params", width=160)
    with st.spinner("Scoring both on the same masks"):
        pairs = champions.compare(visit.project, version, other)
    if not pairs:
        ui.text("No mask validated both, apart from any accepted unchanged from one of them.", "note")
        return
    ui.text("Dice on today's masks of the cases that validated both, less those accepted unchanged from either.")
    names, by_structure = (f"version {version}", f"version {other}", "difference"), defaultdict(list)
    for pair in pairs:
        by_structure[pair.structure].append(pair)

    def figures(own: list[champions.Pair]) -> tuple[object, ...]:
        first, second = fmean(pair.first for pair in own), fmean(pair.second for pair in own)
        return first, second, f"{first - second:+.3f}"

    means = (
        (name, *figures(own), f"{sum(p.first > p.second for p in own)} of {len(own)}")
        for name, own in by_structure.items()
    )
    ui.table("means", ("structure", *names, "cases better"), means)
    ui.text("By case, largest difference first", "heading")
    apart = sorted(pairs, key=lambda pair: -abs(pair.first - pair.second))[:LISTED_ROWS]
    rows = ((ui.link(pair.case, "cases", case=pair.case), pair.structure, *figures([pair])) for pair in apart)
    ui.table("pairs", ("case", "structure", *names), rows)


def _lineage(visit: Visit, version: int, status: overview.Status) -> None:
    by_version = {model.version: model for model in status.models}
    line = [by_version[version]]
    while parent := line[-1].parent:
        line.append(by_version[parent])
    model, job = _made(visit, version)
    with visit.project.ledger.read() as db:
        seen = models.ancestry(db, version)
    outside = " It descends from outside weights, which may have seen anyone." * seen.unknown
    ui.text(f"It and its ancestors have learnt from {len(seen.patients):,} of this project's patients.{outside}")
    _versions("lineage", line, status.champion)
    about = {
        "model": f"models:/{status.name}/{version}",
        "job": ui.link(model.job, "jobs", job=model.job),
        "plan": ((job and job.result) or {}).get("plan"),
        "recipe": job and worded(job.request.recipe.model_dump(exclude_defaults=True)),
        "snapshot": model.snapshot,
    }
    ui.table("about", (f"version {version}", ""), about.items())


def _searches(visit: Visit, *, quiet: bool) -> None:
    with visit.project.ledger.read() as db:
        done = {job.id: job for job in reversed(jobs.listed(db)) if job.kind == "search" and job.result}
    if not done:
        if not quiet:
            ui.text("No search has finished. `antrum search RECIPE` tries networks and losses on validation.", "note")
        return
    chosen = st.selectbox("Search", done, key="search", bind="query-params", width=280)
    found = TypeAdapter(Found).validate_python(done[chosen].result)
    ui.text(f"{len(found.trials)} trials on {found.basis}, the best first. It began {ui.worded(done[chosen].created)}.")
    rows = (
        (worded(t.settings), t.dice, t.error or t.state, t.steps, f"{t.seconds:.0f}")
        for t in found.trials[:LISTED_ROWS]
    )
    ui.table("trials", ("settings", "validation Dice", "state", "steps", "seconds"), rows)
