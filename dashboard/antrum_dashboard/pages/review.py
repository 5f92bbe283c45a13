"""The review page. It only mounts the editor, which gets its slices from `antrum_dashboard.api` and never reruns it."""

import streamlit as st

from antrum.ledger import tallies
from antrum.ledger.database import project_id
from antrum_dashboard.pages.ui import FOLDER, Visit

EDITOR = FOLDER.parent / "editor"


def show(visit: Visit) -> None:
    settings, link = visit.project.settings, st.query_params.to_dict()
    with visit.project.ledger.read() as db:
        project, cases = project_id(db), tallies.summaries(db, limit=0)[1]
    data = {
        "project": {"id": project, "modality": settings.modality},
        "reviewer": visit.user.name,
        "leaseMinutes": settings.lease_minutes,
        "hasCases": cases > 0,
        "link": link,
        "modules": sorted(file.name for file in EDITOR.glob("*.js")),
    }
    st.html(FOLDER / "editor-page.css")
    files = EDITOR / "editor.html", EDITOR / "editor.css", FOLDER / "editor.js"
    html, css, js = (file.read_text("utf-8") for file in files)
    editor = st.components.v2.component("antrum_editor", html=html, css=css, js=js)
    editor(key="editor-linked" if "case" in link else "editor", data=data)
