"""What the editor and the server send each other. `editor/api.js` is the other end.

A frame is the length of a JSON header as a little-endian uint32, that header, and then raw arrays.
"""

import json
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, Json

from antrum.errors import AntrumError
from antrum.ledger.structures import MAX_VALUE

LENGTH_BYTES = 4
YEAR_SECONDS = 365 * 24 * 3600

Whole = Annotated[int, Field(ge=0, lt=2**31)]
Corner = tuple[Whole, Whole, Whole]
Corners = tuple[Corner, Corner]
Key = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]{8,64}$")]


class SliceQuery(BaseModel):
    project: str
    case: str
    box: Json[Corners]


class Skip(BaseModel):
    project: str
    item: Whole


class Save(BaseModel):
    """The header of a save. The slice's labels follow it, as uint8 in screen order."""

    project: str
    case: str
    box: Corners
    parent: Whole | None
    scope: Annotated[set[Annotated[int, Field(ge=1, le=MAX_VALUE)]], Field(min_length=1)]
    key: Key
    unanswered: Annotated[list[Key], Field(max_length=1000)] = []
    """The keys of this drawing's earlier saves, of which the editor never heard whether they were committed."""
    seconds: Annotated[float, Field(ge=0, le=YEAR_SECONDS)]


def pack(header: dict[str, Any], *arrays: np.ndarray) -> bytes:
    text = json.dumps(header).encode()
    return b"".join([len(text).to_bytes(LENGTH_BYTES, "little"), text, *(array.tobytes() for array in arrays)])


def unpack(frame: bytes) -> tuple[bytes, bytes]:
    """The header's JSON text, and all that follows it."""
    end = LENGTH_BYTES + int.from_bytes(frame[:LENGTH_BYTES], "little")
    if end > len(frame):
        raise AntrumError("the request ends before its header does.")
    return frame[LENGTH_BYTES:end], frame[end:]
