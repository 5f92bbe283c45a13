"""The dashboard's pages. Each is a function of a `Visit`, and all that it shows follows from its address."""

from functools import partial

import streamlit as st

from antrum import Project
from antrum_dashboard.guard import Access
from antrum_dashboard.pages import cases, jobs, models, overview, review, ui

PAGES = {"review": review, "overview": overview, "cases": cases, "models": models, "jobs": jobs}


def show(project: Project, access: Access) -> None:
    st.set_page_config(layout="wide")
    st.html(ui.FOLDER / "page.css")
    visit = ui.Visit(project, access, {})
    for name, module in PAGES.items():
        shown = partial(module.show, visit)
        visit.pages[name] = st.Page(shown, title=name.title(), url_path=name, default=name == "review")
    page = st.navigation(list(visit.pages.values()), position="top")
    st.set_page_config(page_title=f"{page.title} - {project.settings.name} - Antrum")
    user = visit.user
    ui.text(f"{project.settings.name} · {user.name} ({user.role})", "who")
    with ui.refusals():
        page.run()
