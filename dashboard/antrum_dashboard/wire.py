"""What the editor and the server send each other. `editor/api.js` is the other end.

A frame is the length of a JSON header as a little-endian uint32, that header, and then raw arrays. Boxes and arrays
are the screen's (see `antrum_dashboard.screen`).
"""

import json
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from antrum.errors import AntrumError
from antrum.ledger.structures import MAX_VALUE

LENGTH_BYTES = 4
YEAR_SECONDS = 365 * 24 * 3600
MOST_BETWEEN = 40

Whole = Annotated[int, Field(ge=0, lt=2**31)]
Corner = tuple[Whole, Whole, Whole]
Corners = tuple[Corner, Corner]
Key = Annotated[str, Field(pattern=r"^[A-Za-z0-9-]{8,64}$")]
Seconds = Annotated[float, Field(ge=0, le=YEAR_SECONDS)]


class Asked(BaseModel):
    project: str
    reviewer: str
    """Whom the page takes itself to be working for."""


class Next(Asked):
    second: bool = False
    """Second readings alone."""
    seconds_left: Seconds | None = None


class OfItem(Asked):
    item: Whole
    seconds: Seconds = 0


class OfCase(Asked):
    case: str


class OfSlice(OfCase):
    box: Corners


class Slice(OfSlice):
    within: Corners | None = None
    """The part of it that a save would cover."""


class Layer(OfSlice):
    revision: Whole | None = None
    """None asks for the model's uncertainty."""


class Flag(OfSlice):
    comment: str
    key: Key


class Between(OfSlice):
    """The labels of the two drawn slices follow it."""

    plane: Annotated[int, Field(ge=0, le=2)]
    shares: Annotated[list[Annotated[float, Field(gt=0, lt=1)]], Field(min_length=1, max_length=MOST_BETWEEN)]


class Save(OfSlice):
    """The box's labels follow it, as uint8."""

    parent: Whole | None
    scope: Annotated[set[Annotated[int, Field(ge=1, le=MAX_VALUE)]], Field(min_length=1)]
    key: Key
    unanswered: Annotated[list[Key], Field(max_length=1000)] = []
    """The keys of this drawing's earlier saves, of which the editor never heard whether they were committed."""
    seconds: Seconds


def pack(header: dict[str, Any], *arrays: np.ndarray) -> bytes:
    text = json.dumps(header, default=lambda moment: moment.isoformat()).encode()
    return b"".join([len(text).to_bytes(LENGTH_BYTES, "little"), text, *(array.tobytes() for array in arrays)])


def unpack(frame: bytes) -> tuple[bytes, bytes]:
    """The header's JSON text, and all that follows it."""
    end = LENGTH_BYTES + int.from_bytes(frame[:LENGTH_BYTES], "little")
    if end > len(frame):
        raise AntrumError("the request ends before its header does.")
    return frame[LENGTH_BYTES:end], frame[end:]
