"""Every case with its slices by source, and one case's history."""

from math import ceil

import streamlit as st

from antrum import overview, review
from antrum.imaging.geometry import PLANES
from antrum.ledger import cases, exclusions, flags, revisions, tallies
from antrum.ledger.records import Case
from antrum.reports import count
from antrum_dashboard.pages import ui
from antrum_dashboard.pages.ui import Visit

CASES_A_PAGE = 40
REVISIONS_A_PAGE = 30


def show(visit: Visit) -> None:
    if name := st.query_params.get("case"):
        _one(visit, name)
    else:
        _all(visit)


def _page(total: int, size: int) -> int:
    """The number of the first row to show."""
    return size * (st.pagination(ceil(total / size), key="page", bind="query-params") - 1) if total > size else 0


def _all(visit: Visit) -> None:
    ui.title("Cases")
    with visit.project.ledger.read() as db:
        if not tallies.summaries(db, limit=0)[1]:
            ui.text("There are no scans yet. Add some in the project's folder: `antrum import PATH`", "note")
            return
    hidden: ui.Query = {"label_visibility": "collapsed", "bind": "query-params"}
    with st.container(horizontal=True, vertical_alignment="center"):
        text = st.text_input("Name", key="name", placeholder="Case or patient", width=260, **hidden)
        split = st.selectbox("Split", tallies.SPLITS, None, key="split", placeholder="Any split", width=170, **hidden)
        having = st.selectbox(
            "Masks", [*tallies.FILTERS], None, key="with", placeholder="Any masks", width=210, **hidden
        )
        wanted: ui.Query = {"text": (text or "").strip(), "split": split, "having": having}
        with visit.project.ledger.read() as db:
            total = tallies.summaries(db, **wanted, limit=0)[1]
        ui.text(count(total, "case"))
        first = _page(total, CASES_A_PAGE)
    if not total:
        ui.text("No case fits these filters.", "note")
        return
    rows = []
    with visit.project.ledger.read() as db:
        for summary in tallies.summaries(db, **wanted, first=first, limit=CASES_A_PAGE)[0]:
            case = cases.get(db, summary.name)
            strip = ui.strip(case.name, tallies.sources(revisions.of_case(db, case), case.shape)[0])
            split = summary.split + ", excluded" * case.excluded
            rows.append(
                (ui.link(case.name, "cases", case=case.name), case.patient, split, strip, *summary.slices.values())
            )
    ui.table("cases", ("case", "patient", "split", "slices (click to open)", *tallies.SOURCES), rows)


def _one(visit: Visit, name: str) -> None:
    project = visit.project
    ui.title(name)
    with st.container(horizontal=True):
        if st.button("All cases"):
            visit.go("cases")
        past = overview.history(project, name)
        with project.ledger.read() as db:
            history = revisions.of_case(db, case := cases.get(db, name))
        if st.button("Open in the editor", type="primary"):
            visit.go("review", case=case.name)
        if visit.admin_button("Bring the case back" if case.excluded else "Exclude the case"):
            _exclude(visit, case, None, not case.excluded)
    facts = [f"Patient {past.patient}", past.split + ", excluded" * past.excluded, past.grid]
    ui.text(" · ".join([*facts, *(f"{name}: {value}" for name, value in past.attributes.items())]))
    geometry, sources = project.store.get_geometry(case.scan), tallies.sources(history, case.shape)
    by_plane = {plane: sources[axis] for plane, axis in zip(PLANES, geometry.orientation.axes, strict=True)}
    rows = ((p, ui.strip(case.name, own, plane=p), *map(own.count, tallies.SOURCES)) for p, own in by_plane.items())
    ui.table("planes", ("plane", "slices (click to open)", *tallies.SOURCES), rows)
    if past.flags:
        _flags(visit, past, [ui.slice_query(case.name, geometry, flag.box) for flag in past.flags])
    ui.text("History", "heading")
    if not history:
        ui.text("No masks yet. Open a slice and draw it.")
        return
    _amend(visit, case, past)
    first, listed = _page(len(history), REVISIONS_A_PAGE), []
    for revision, entry in list(zip(history, past.revisions, strict=True))[::-1][first : first + REVISIONS_A_PAGE]:
        query = ui.slice_query(case.name, geometry, revision.parts[0].box) | {"since": entry.id}
        slices = ui.link("; ".join(f"{plane} {numbers}" for plane, numbers in entry.slices.items()), "", **query)
        changed, seconds = (
            None if entry.source == "pseudo" else entry.changed,
            entry.seconds and f"{entry.seconds:,.0f}",
        )
        listed.append((str(entry.id), entry.source, entry.maker, entry.created, slices, changed, seconds, entry.remark))
    header = "revision", "source", "by", "when", "slices (click to compare)", "voxels changed", "seconds", "note"
    ui.table("history", header, listed)
    for exclusion in past.exclusions[-REVISIONS_A_PAGE:]:
        ui.text(str(exclusion))


def _flags(visit: Visit, past: overview.History, places: list[ui.Query]) -> None:
    ui.text("Flags", "heading")
    rows = (
        (str(flag.id), ui.link(flag.where, "", **place), flag.author, flag.created, flag.comment, flag.resolved_by)
        for flag, place in zip(past.flags, places, strict=True)
    )
    ui.table("flags", ("flag", "slice", "by", "when", "comment", "resolved by"), rows)
    with st.container(horizontal=True):
        for flag in past.flags:
            if not flag.resolved_by and st.button(f"Resolve flag {flag.id}"):
                with visit.project.ledger.write() as db:
                    flags.resolve(db, flag.id, visit.user.name)
                ui.done(f"Flag {flag.id} is resolved.")


def _amend(visit: Visit, case: Case, past: overview.History) -> None:
    entries = {entry.id: entry for entry in reversed(past.revisions)}
    with st.container(horizontal=True, vertical_alignment="center"):
        chosen = st.selectbox(
            "Revision",
            entries,
            None,
            lambda number: f"{number}: {entries[number].source}, {entries[number].maker}",
            key="revision",
            placeholder="Choose a revision",
            label_visibility="collapsed",
            width=320,
        )
        entry = entries.get(chosen or 0)
        if visit.admin_button("Revert to it", enabled=bool(entry and entry.source != "pseudo")) and entry:
            made = review.revert(visit.project, case.name, entry.id, visit.user.name)
            ui.done(
                f"Revision {made.id} says what revision {entry.id} said. It changed {count(made.changed, 'voxel')}."
            )
        if (
            visit.admin_button("Bring it back" if entry and entry.excluded else "Exclude it", enabled=bool(entry))
            and entry
        ):
            _exclude(visit, case, entry.id, not entry.excluded)
        ui.text("Reverting saves it anew. Excluding uncovers what lay under it. Neither deletes anything.")


def _exclude(visit: Visit, case: Case, revision: int | None, excluded: bool) -> None:
    with visit.project.ledger.write() as db:
        exclusions.record(db, cases.get(db, case.name), revision, excluded=excluded, author=visit.user.name, reason="")
    ui.done(f"{f'Revision {revision}' if revision else 'The case'} is now {'excluded' if excluded else 'in use'}.")
