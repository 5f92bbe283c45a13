"""What the pages share. Streamlit reads most text as Markdown, so whatever a user named is shown through here."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import streamlit as st

from antrum import AntrumError, Project
from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry
from antrum.ledger.users import User
from antrum_dashboard.guard import Access

FOLDER = Path(__file__).parent
Query = dict[str, Any]


@dataclass(frozen=True)
class Visit:
    project: Project
    access: Access
    pages: dict[str, Any]

    @property
    def user(self) -> User:
        """Asked anew each time, since an open page outlasts a token that is revoked."""
        if (user := self.access.holder(st.context.cookies.get(self.access.cookie))) is None:
            text("Your link has been revoked.", "fault")
            st.stop()
        return user

    def go(self, page: str, **query: Any) -> None:
        st.switch_page(self.pages[page], query_params={name: str(value) for name, value in query.items()})

    def admin_button(self, label: str, *, enabled: bool = True, **options: Any) -> bool:
        """Whether an admin pressed it. A page can claim a press of a button that is disabled."""
        admin = self.user.is_admin
        pressed = st.button(label, disabled=not (admin and enabled), help=None if admin else "For admins.", **options)
        return pressed and admin and enabled


def table(key: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A cell is a `link`, a `strip`, or else shown as text."""
    css, js = ((FOLDER / name).read_text("utf-8") for name in ("table.css", "table.js"))
    show = st.components.v2.component("antrum_table", html='<div class="frame"><table></table></div>', css=css, js=js)
    cells = [[cell if isinstance(cell, dict) else worded(cell) for cell in row] for row in rows]
    show(key=key, data={"name": key, "header": list(header), "rows": cells})


def text(content: str, kind: Literal["title", "heading", "quiet", "note", "fault", "who"] = "quiet") -> None:
    """What stands between backticks in a note is a command."""
    parts = (
        escape(content).split("`") if kind in ("note", "fault") and content.count("`") % 2 == 0 else [escape(content)]
    )
    marked = "".join(f"<code>{part}</code>" if n % 2 else part for n, part in enumerate(parts))
    st.html(f'<div class="antrum-{kind}" data-testid="{kind}">{marked}</div>')


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except AntrumError as error:
        text(str(error)[:1].upper() + str(error)[1:], "fault")


def done(message: str) -> None:
    """Show the page anew, with this at the top."""
    st.session_state["done"] = message
    st.rerun()


def title(content: str) -> None:
    text(content, "title")
    with st.container():  # always there, so that what follows keeps its place
        if message := st.session_state.pop("done", None):
            text(message, "note")


def worded(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    if isinstance(value, float):
        return f"{value:.3f}" if abs(value) < 1000 else f"{value:,.1f}"
    return "" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


def link(label: object, page: str, **query: Any) -> Query:
    """The editor is the page with no name."""
    return {"text": str(label), "page": page, "query": query}


def slice_query(case: str, geometry: Geometry, box: Box) -> Query:
    return {"case": case, "plane": geometry.plane(box.axis), "slice": (box.start[box.axis] + box.stop[box.axis]) // 2}


def strip(case: str, sources: Sequence[str], **query: Any) -> Query:
    """Each slice's source. A click opens that slice in the editor."""
    return link("", "", case=case, **query) | {"runs": [(source, len(list(run))) for source, run in groupby(sources)]}


def choice(name: str, options: Sequence[Any], default: Any) -> Any:
    """The option that the address names, or else the default."""
    return next((option for option in options if str(option) == st.query_params.get(name)), default)
