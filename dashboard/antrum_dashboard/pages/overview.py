"""Where the project stands, and the next thing to do."""

import streamlit as st

from antrum import job_control, overview
from antrum.job_lock import is_running
from antrum.ledger import cases, flags
from antrum.reports import count
from antrum.training import DEFAULT_MINUTES
from antrum_dashboard.pages import ui
from antrum_dashboard.pages.ui import Visit

LISTED_FLAGS = 20
CHART_HEIGHT = 250


def show(visit: Visit) -> None:
    project = visit.project
    status = overview.status(project, job_running=is_running(project.folder), with_cases=False)
    ui.title("Overview")
    _next(visit, status)
    if not status.splits:
        return
    counts = {f"{source.title()} slices": f"{number:,}" for source, number in status.slices.items()}
    counts |= {"In the queue": f"{status.queued:,}", "Read once": f"{status.unread:,}"}
    counts |= {"Expert hours": f"{status.expert_hours:,.1f}"}
    for column, (label, value) in zip(st.columns(len(counts)), counts.items(), strict=True):
        column.metric(label, value)
    _progress(status)
    splits, flagged = st.columns([2, 3], gap="large")
    with splits:
        ui.text("Splits", "heading")
        rows = ((ui.link(name, "cases", split=name), *vars(split).values()) for name, split in status.splits.items())
        ui.table("splits", ("split", "patients", "cases", "with masks"), rows)
    with flagged:
        ui.text(f"Flags ({status.flagged:,})", "heading")
        _flags(visit)


def _next(visit: Visit, status: overview.Status) -> None:
    action = status.next.action
    advice = {
        "wait": "A job is running. You can go on reviewing meanwhile.",
        "review": f"Next: review the {count(status.queued, 'slice')} in the queue.",
        "import": "This project has no scans yet. Add some in its folder: `antrum import PATH --labels PATH`",
        "draw": "Next: draw a few first slices. Antrum can suggest representative ones, with no model.",
        "round": "Next: a round. It trains on every mask so far, and queues the slices that would teach it most.",
    }
    ui.text(advice[action], "note")
    if action == "import":
        return
    ways = {"wait": ("Watch the job", "jobs"), "review": ("Review", "review"), "draw": ("Choose a case", "cases")}
    with st.container(horizontal=True, vertical_alignment="center"):
        suggest = action == "draw" and visit.admin_button("Suggest first slices", type="primary")
        if action in ways and st.button(ways[action][0], type="secondary" if action == "draw" else "primary"):
            visit.go(ways[action][1])
        ready = action != "wait" and bool(status.slices["manual"] or status.slices["corrected"])
        start = visit.admin_button("Start a round", enabled=ready, type="primary" if action == "round" else "secondary")
        minutes = st.number_input(
            "Minutes of training",
            0.05,
            value=DEFAULT_MINUTES,
            step=1.0,
            format="%g",
            width=130,
            label_visibility="collapsed",
        )
        ui.text("minutes of training")
    if suggest:
        with ui.refusals(), st.spinner("Comparing scans"):
            visit.project.suggest()
            visit.go("review")
    if start:
        with ui.refusals(), st.spinner("Submitting the round"):
            visit.go("jobs", job=job_control.start_round(visit.project, minutes))


def _progress(status: overview.Status) -> None:
    ui.text("Validation Dice of each model", "heading")
    if status.bought:
        ui.text(status.bought)
    if status.plateau:
        ui.text(status.plateau, "note")
    points = [
        {"version": m.version, "Dice": m.validation_dice, "slices": m.slices, "hours": m.expert_hours}
        for m in status.models
        if m.validation_dice is not None
    ]
    if not points:
        ui.text("It appears after the first round that has masks to validate on.")
        return
    titles = {"slices": "labelled training slices", "hours": "expert hours in the editor"}
    for column, (field, title) in zip(st.columns(2, gap="large"), titles.items(), strict=True):
        encoding = {
            "x": {
                "field": field,
                "type": "quantitative",
                "title": title,
                "scale": {"zero": True},
                "axis": {"format": ",~r", "tickCount": 6},
            },
            "y": {"field": "Dice", "type": "quantitative", "scale": {"zero": False}, "axis": {"format": ".3~f"}},
            "order": {"field": "version"},
            "tooltip": [{"field": "version"}, {"field": "Dice", "format": ".3f"}, {"field": field, "format": ",.4~r"}],
        }
        mark = {"type": "line", "point": {"size": 70}}
        column.vega_lite_chart({"data": {"values": points}, "mark": mark, "encoding": encoding}, height=CHART_HEIGHT)


def _flags(visit: Visit) -> None:
    with visit.project.ledger.read() as db:
        raised = [(flag, cases.get(db, flag.case).scan) for flag in flags.listed(db)[::-1][:LISTED_FLAGS]]
    if not raised:
        ui.text("None. In the editor, C flags a slice with a comment.")
        return
    rows = []
    for flag, scan in raised:
        geometry = visit.project.store.get_geometry(scan)
        place = ui.link(overview.place(geometry, flag.box), "", **ui.slice_query(flag.case, geometry, flag.box))
        rows.append((ui.link(flag.case, "cases", case=flag.case), place, flag.author, flag.comment))
    ui.table("flags", ("case", "slice", "by", "comment"), rows)
