"""Who may reach the dashboard. Every request and WebSocket passes here before Streamlit or a route sees it."""

from dataclasses import dataclass, field
from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

ADDRESS = "127.0.0.1"
HTTP_PORT = 80

HEADERS = {
    # Streamlit needs inline code and blobs. No other host is a source of anything, and no page may frame this one.
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Access:
    """Where the dashboard listens, and the token that stands for its reviewer."""

    port: int
    token: str = field(repr=False)
    reviewer: str

    @property
    def link(self) -> str:
        return f"http://{ADDRESS}:{self.port}/?token={self.token}"

    @property
    def cookie(self) -> str:
        """Browsers share cookies among a host's ports, so two dashboards need two names."""
        return f"antrum-token-{self.port}"

    @property
    def hosts(self) -> list[str]:
        port = "" if self.port == HTTP_PORT else f":{self.port}"
        return [ADDRESS + port, "localhost" + port]

    def holder(self, token: str) -> str | None:
        return self.reviewer if compare_digest(token.encode(errors="replace"), self.token.encode()) else None


class Guard:
    """Refuses a foreign Host or Origin and a missing token. What it lets through has `request.user` set to a name."""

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

        answer: ASGIApp | None = self._intercept(HTTPConnection(scope))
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
        offered = request.query_params.get("token", "")
        if access.holder(offered):
            welcome = RedirectResponse("/", 303)
            welcome.set_cookie(access.cookie, offered, httponly=True, samesite="strict")
            return welcome
        request.scope["user"] = access.holder(request.cookies.get(access.cookie, ""))
        if request.user is None:
            return PlainTextResponse("Open the link that `antrum review` printed. Each start has a new one.", 401)
        return None
