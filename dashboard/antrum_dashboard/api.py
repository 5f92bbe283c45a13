"""The routes that the editor calls. Each takes a frame and gives one. A refusal is one line of plain text."""

from collections.abc import Callable
from typing import Any

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from antrum.errors import AntrumError
from antrum.ledger.database import project_id
from antrum.services import Services
from antrum_dashboard import wire
from antrum_dashboard.desk import Desk

MAX_BODY_BYTES = 2**24
"""Holds the labels of a slice of 4,000 x 4,000 voxels, with their header."""


def build_api(services: Services) -> Starlette:
    desk = Desk(services)
    with services.ledger.read() as db:
        project = project_id(db)

    def route(answer: Callable[[Any, bytes], bytes], form: type[wire.Asked]) -> Route:
        async def endpoint(request: Request) -> Response:
            header, arrays = wire.unpack(await _body(request))
            asked = form.model_validate_json(header)
            # A page can outlive its server, whose port another project then takes, or its reviewer's cookie.
            if asked.project != project:
                raise HTTPException(409, "this page is of another project than the one now served on its port.")
            if asked.reviewer != request.user.name:
                raise HTTPException(
                    409, f"this browser now holds the link of {request.user.name}. Open your own again."
                )
            return Response(await run_in_threadpool(answer, asked, arrays), media_type="application/octet-stream")

        return Route(f"/{answer.__name__}", endpoint, methods=["POST"])

    routes = [
        route(desk.next, wire.Next),
        route(desk.hold, wire.OfItem),
        route(desk.skip, wire.OfItem),
        route(desk.case, wire.OfCase),
        route(desk.slice, wire.Slice),
        route(desk.layer, wire.Layer),
        route(desk.between, wire.Between),
        route(desk.flag, wire.Flag),
        route(desk.save, wire.Save),
    ]
    faults = (AntrumError, ValidationError, ClientDisconnect, OSError)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(faults, _refusal))


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(413, f"a request may hold {MAX_BODY_BYTES // 2**20} MiB at most.")
    return bytes(body)


def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        return PlainTextResponse(f"{'.'.join(map(str, fault['loc'])) or 'the request'}: {fault['msg']}.", 400)
    if isinstance(error, OSError):
        return PlainTextResponse(f"the project's files cannot be used: {error.strerror or error}.", 503)
    return PlainTextResponse(str(error), 400)
