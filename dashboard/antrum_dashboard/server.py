"""Running the dashboard: its socket, its token, and how it starts and stops."""

import errno
import os
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import uvicorn

from antrum import AntrumError, Project, links
from antrum.ledger import users
from antrum.ledger.names import checked_name
from antrum.store import Store
from antrum_dashboard.app import build_app
from antrum_dashboard.guard import Access

USUAL_PORTS = range(links.USUAL_PORT, links.USUAL_PORT + 100)
CACHE_BYTES = 2**30
"""A coronal or sagittal slice crosses all of a scan's chunks. This holds a scan of 512 x 512 x 1,000 with its mask."""

SHUTDOWN_SECONDS = 10
"""How long a save that is under way may take to finish once the server is told to stop."""


def serve(
    folder: Path, *, port: int | None, reviewer: str, open_browser: bool, announce: Callable[[str], None]
) -> None:
    """Serve the project in `folder` on loopback until Ctrl-C or SIGTERM. Streamlit allows this once in a process.

    Args:
        port: None takes the project's last one, else 8501 or the next free one. 0 takes any free one.
        reviewer: the author of the saves made through the link that is announced.
        announce: called with the link, token included, once the server answers.
    """
    project = Project(folder)
    project.store = Store(project.store.url, cache_bytes=CACHE_BYTES)
    with project.ledger.read() as db:
        known = users.find(db, reviewer := checked_name("reviewer", reviewer))
    with closing(project.ledger), _listen(port, links.last_port(project.store)) as listener:
        owner = users.User(known.name if known else reviewer, "admin")
        access = Access(project.ledger, listener.getsockname()[1], users.new_token(), owner)
        links.remember_port(project.store, access.port)

        def ready() -> None:
            announce(access.link)
            if open_browser and _has_desktop():
                threading.Thread(target=webbrowser.open, args=(access.link,), daemon=True).start()

        config = uvicorn.Config(
            build_app(project, access),
            lifespan="on",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        _Server(config, ready).run([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, ready: Callable[[], None]) -> None:
        super().__init__(config)
        self._ready = ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if not self.started:
            raise AntrumError("the dashboard could not start. The lines above say why.")
        self._ready()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn would raise the signal again once it has stopped. Here a signal is the ordinary way to finish."""
        before = {number: signal.signal(number, self.handle_exit) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def _listen(port: int | None, last: int) -> socket.socket:
    if port is not None and not 0 <= port < 2**16:
        raise AntrumError(f"a port is a number up to 65535, not {port}.")
    for candidate in [last, *USUAL_PORTS] if port is None else [port]:
        try:
            listener = socket.create_server((links.ADDRESS, candidate))
            # asyncio sets this only on sockets that it makes. Without it, each answer waits 40 ms for an ACK.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                cause = os.strerror(error.errno or 0)
                raise AntrumError(f"port {candidate} cannot be used: {cause}. Name another with --port.") from None
    taken = f"ports {USUAL_PORTS[0]} to {USUAL_PORTS[-1]} are" if port is None else f"port {port} is"
    raise AntrumError(f"{taken} in use. Name another with --port.")


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser in the user's terminal."""
    return sys.platform != "linux" or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
