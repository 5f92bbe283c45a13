"""The review page. It only mounts the editor, which gets its slices from `antrum_dashboard.api` and never reruns it."""

from pathlib import Path

import streamlit as st

EDITOR = Path(__file__).parent / "editor"


def review(project: str) -> None:
    st.set_page_config(page_title=f"Review {project} - Antrum", layout="wide")
    st.html(EDITOR / "page.css")
    html, css, js = ((EDITOR / name).read_text("utf-8") for name in ("editor.html", "editor.css", "component.js"))
    st.components.v2.component("antrum_editor", html=html, css=css, js=js)(key="editor")
