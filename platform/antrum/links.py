"""Links to the dashboard."""

from dataclasses import dataclass, field

from antrum.store import Store

ADDRESS = "127.0.0.1"
USUAL_PORT = 8501
_NOTE = "dashboard", "port"


@dataclass(frozen=True)
class Invitation:
    name: str
    role: str
    token: str = field(repr=False)
    link: str = field(repr=False)


def link(port: int, token: str) -> str:
    return f"http://{ADDRESS}:{port}/?token={token}"


def last_port(store: Store) -> int:
    """Links and drafts belong to a port, so a project keeps to the one that it had."""
    return store.peek(*_NOTE) or USUAL_PORT


def remember_port(store: Store, port: int) -> None:
    store.post(*_NOTE, port)
