"""Jobs: progress, logs, and cancelling one."""

from datetime import UTC, datetime

import streamlit as st

from antrum import job_control
from antrum.ledger.jobs import Job
from antrum_dashboard.pages import ui
from antrum_dashboard.pages.ui import Visit

REFRESH_SECONDS = 2
LISTED_JOBS = 30
LOG_LINES = 200
LOG_HEIGHT = 260


def show(visit: Visit) -> None:
    ui.title("Jobs")
    if not (known := job_control.listed(visit.project)[::-1]):
        ui.text("No job has run yet. Start a round on the overview, or with `antrum round`.", "note")
        if st.button("To the overview"):
            visit.go("overview")
        return
    chosen = ui.choice("job", [job.id for job in known], known[0].id)
    running = any(job.state == "running" for job in known)
    st.fragment(_watch, run_every=REFRESH_SECONDS if running else None)(visit, chosen, running)


def _watch(visit: Visit, chosen: str, was_running: bool) -> None:
    user, project = visit.user, visit.project
    known = job_control.listed(project)[::-1]
    if was_running and not any(job.state == "running" for job in known):
        st.rerun()
    job = next(job for job in known if job.id == chosen)
    ui.text(f"{job.kind.title()} {job.id}: {job.state}", "heading")
    if job.state == "running":
        progress = job_control.progress(project, job)
        st.progress(min(progress.done, 1.0))
        ui.text(" · ".join(filter(None, (str(progress), progress.plan))))
        if visit.admin_button("Cancel the job"):
            with ui.refusals():
                job_control.cancel(project, job, user.name)
                ui.text("Stopping.", "note")
    elif job.error or _result(job):
        ui.text(job.error or _result(job), "fault" if job.state == "failed" else "note")
    # A cluster's log is fetched from its Ray, which may be away.
    if not job.request.address or st.toggle("Fetch the log from the cluster"):
        with ui.refusals():
            lines = job_control.log(project, job).splitlines()[-LOG_LINES:]
            box = st.container(height=LOG_HEIGHT, autoscroll=True, border=False) if len(lines) > 9 else st.container()
            box.code("\n".join(lines) or "The log is empty.", language=None, wrap_lines=True)
    rows = (
        (ui.link(j.id, "jobs", job=j.id), j.kind, j.state, j.created, _minutes(j), j.error or _result(j))
        for j in known[:LISTED_JOBS]
    )
    ui.table("jobs", ("job", "kind", "state", "began", "minutes", "result"), rows)


def _minutes(job: Job) -> str:
    end = job.ended or (datetime.now(UTC) if job.state == "running" else None)
    return f"{(end - job.created).total_seconds() / 60:.1f}" if end and job.created else ""


def _result(job: Job) -> str:
    result = job.result or {}
    if "version" in result:
        queued = f", and queued {result['queued']} slices" * bool(result["queued"])
        return f"Made version {result['version']}{queued}. {result.get('shortfall') or ''}".strip()
    if job.kind == "audit" and result:
        return f"Checked {result['slices']:,} slices, and queued {len(result['queued']):,}."
    return f"Ran {len(result['trials'])} trials." if "trials" in result else ""
