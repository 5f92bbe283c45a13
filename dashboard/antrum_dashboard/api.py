"""The routes that the editor calls. A refusal is one line of plain text, which the editor shows as it is."""

from typing import Any

import numpy as np
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from antrum import review
from antrum.errors import AntrumError
from antrum.imaging.box import Box
from antrum.imaging.colours import colour
from antrum.ledger import cases, queue
from antrum.ledger.database import project_id
from antrum.ledger.masks import Origin
from antrum.ledger.records import Revision
from antrum.services import Services
from antrum_dashboard import wire
from antrum_dashboard.planes import MARKS, Plane

MAX_BODY_BYTES = 2**24
"""Holds the labels of a slice of 4,000 x 4,000 voxels, with their header."""

ITEMS_AHEAD = 2
"""The item to show, and the one that the editor fetches meanwhile."""


def build_api(services: Services) -> Starlette:
    desk = _Desk(services)
    routes = [
        Route("/queue", desk.get_queue),
        Route("/slice", desk.get_slice),
        Route("/save", desk.post_save, methods=["POST"]),
        Route("/skip", desk.post_skip, methods=["POST"]),
    ]
    faults = (AntrumError, ValidationError, ClientDisconnect, OSError)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(faults, _refusal))


class _Desk:
    def __init__(self, services: Services) -> None:
        self._services = services
        with services.ledger.read() as db:
            self._project = project_id(db)

    def get_queue(self, request: Request) -> Response:
        with self._services.ledger.read() as db:
            items = queue.open_items(db)
        settings = self._services.settings
        project = {"id": self._project, "name": settings.name, "modality": settings.modality}
        ahead = [vars(item) for item in items[:ITEMS_AHEAD]]
        return JSONResponse({"project": project, "reviewer": request.user, "remaining": len(items), "items": ahead})

    def get_slice(self, request: Request) -> Response:
        """A frame of the slice's values as float32 and then its labels as uint8, both in screen order.

        A disputed slice's labels follow once more, with the later of the two labels on each disputed voxel.
        """
        query = wire.SliceQuery.model_validate(dict(request.query_params))
        self._check_project(query.project)
        plane = self._plane(query.case, Box(*query.box))
        view = review.view(self._services, query.case, plane.box)
        arrays = [plane.to_screen(view.image).astype("<f4"), plane.to_screen(view.labels)]
        if (disputed := view.origin == Origin.DISPUTED).any():
            arrays.append(plane.to_screen(np.where(disputed, view.rival, view.labels)))
        return Response(wire.pack(_describe(view, plane), *arrays), media_type="application/octet-stream")

    async def post_save(self, request: Request) -> Response:
        header, labels = wire.unpack(await _body(request))
        revision = await run_in_threadpool(self._save, wire.Save.model_validate_json(header), labels, request.user)
        return JSONResponse({"revision": revision.id, "source": revision.source, "changed": revision.changed})

    async def post_skip(self, request: Request) -> Response:
        await run_in_threadpool(self._skip, wire.Skip.model_validate_json(await _body(request)))
        return Response(status_code=204)

    def _save(self, save: wire.Save, labels: bytes, author: str) -> Revision:
        self._check_project(save.project)
        plane = self._plane(save.case, Box(*save.box))
        return review.save(
            self._services,
            save.case,
            plane.box,
            plane.from_screen(np.frombuffer(labels, np.uint8)),
            parent=save.parent,
            scope=save.scope,
            author=author,
            key=save.key,
            seconds=save.seconds,
            replaces=save.unanswered,
        )

    def _skip(self, skip: wire.Skip) -> None:
        self._check_project(skip.project)
        with self._services.ledger.write() as db:
            queue.skip(db, skip.item)

    def _plane(self, name: str, box: Box) -> Plane:
        with self._services.ledger.read() as db:
            case = cases.get(db, name)
        return Plane(self._services.store.get_geometry(case.scan), box)

    def _check_project(self, project: str) -> None:
        """A page can outlive its server, and another project with the same case names can then take the port."""
        if project != self._project:
            raise HTTPException(409, "this page is of another project than the one now served on its port.")


def _describe(view: review.View, plane: Plane) -> dict[str, Any]:
    axis, (rows, columns) = plane.box.axis, plane.edges()
    counts = np.bincount(view.origin.ravel(), minlength=len(Origin))
    return {
        "plane": plane.name,
        "marks": MARKS[plane.name],
        "index": plane.box.start[axis],
        "slices": view.geometry.shape[axis],
        "rowEdges": rows.tolist(),
        "columnEdges": columns.tolist(),
        "structures": [
            {"value": value, "name": name, "colour": colour(value), "unlabelled": value not in view.covered}
            for value, name in view.structures.items()
        ],
        "origins": {origin.name.lower(): int(counts[origin]) for origin in Origin if counts[origin]},
        "parent": view.parent,
        "blind": view.blind,
    }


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
