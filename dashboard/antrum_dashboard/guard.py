"""Who may reach the dashboard. Every request and WebSocket passes here before Streamlit or a route sees it."""

from dataclasses import dataclass, field
from secrets import compare_digest
from urllib.parse import quote, urlencode

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from antrum import links
from antrum.ledger import users
from antrum.ledger.database import Ledger

HTTP_PORT = 80
COOKIE_SECONDS = 30 * 24 * 3600

HEADERS = {
    # Streamlit needs inline code and blobs. No other host is a source of anything, and no page may frame this one.
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

NO_KEY = (
    "Open your personal link, or the one that `antrum review` printed when it last started. "
    "If yours has been revoked, ask an admin for a new one."
)
# A browser keeps a strict cookie back from a link that is followed from another site, as in web mail.
NO_KEY_PAGE = f"""<!doctype html><title>Antrum</title>
<body style="font: 17px sans-serif; margin: 20vh auto; max-width: 34em">
<h1>This dashboard needs your link</h1><p>{NO_KEY}<p>If you have done so in this browser, <a href="">go on</a>."""


@dataclass(frozen=True)
class Access:
    """Where the dashboard listens, and whose tokens it takes: its owner's, and those in the ledger."""

    ledger: Ledger
    port: int
    token: str = field(repr=False)
    owner: users.User

    @property
    def link(self) -> str:
        return links.link(self.port, self.token)

    @property
    def cookie(self) -> str:
        """Browsers share cookies among a host's ports, so two dashboards need two names."""
        return f"antrum-token-{self.port}"

    @property
    def hosts(self) -> list[str]:
        port = "" if self.port == HTTP_PORT else f":{self.port}"
        return [links.ADDRESS + port, "localhost" + port]

    def holder(self, token: str | None) -> users.User | None:
        if not token:
            return None
        if compare_digest(token.encode(errors="replace"), self.token.encode()):
            return self.owner
        with self.ledger.read() as db:
            return users.with_token(db, token)


class Guard:
    """Refuses a foreign Host or Origin and a missing token. What it lets through has `request.user` set."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        answer: ASGIApp | None = await run_in_threadpool(self._intercept, HTTPConnection(scope))
        if answer and scope["type"] == "websocket":
            answer = WebSocketClose()
        await (answer or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        """The guard's own answer, or None for a request that may go on."""
        access, host = self._access, request.headers.get("host")
        if host not in access.hosts:
            return PlainTextResponse(f"This dashboard answers only at http://{access.hosts[0]}.", 403)
        if any(origin != f"http://{host}" for origin in request.headers.getlist("origin")):
            return PlainTextResponse("This dashboard takes no requests from other sites.", 403)
        if offered := request.query_params.get("token"):  # a dead link must not open as whoever was here before
            if access.holder(offered):
                return self._welcome(request, offered)
            return PlainTextResponse("This link has been revoked, or is from an earlier start. Ask for a new one.", 401)
        request.scope["user"] = access.holder(request.cookies.get(access.cookie))
        if request.user is None:
            is_page = request.headers.get("sec-fetch-dest") == "document"
            return HTMLResponse(NO_KEY_PAGE, 401) if is_page else PlainTextResponse(NO_KEY, 401)
        return None

    def _welcome(self, request: HTTPConnection, token: str) -> Response:
        """Move the token into a cookie, and go on to the same page without it."""
        query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
        page = "/" + quote(request.scope["path"].strip("/"), safe="") + f"?{query}" * bool(query)
        if request.headers.get("sec-fetch-site") == "cross-site":  # a redirect would still count as that site's
            welcome: Response = HTMLResponse(headers={"Refresh": f"0; url={page}"})
        else:
            welcome = RedirectResponse(page, 303)
        welcome.set_cookie(self._access.cookie, token, COOKIE_SECONDS, httponly=True, samesite="strict")
        return welcome
