"""Checking the voxels of an NRRD or MetaImage file before ITK reads them.

ITK follows a header to any file, allocates whatever it claims, and gives damaged compressed data back as voxels.
"""

import re
import zlib
from pathlib import Path
from typing import NamedTuple

from antrum.errors import AntrumError
from antrum.imaging.sources import Source

MAX_HEADER_BYTES = 2**22
BLOCK_BYTES = 2**16
"""Of compressed data, which may inflate a thousandfold."""
SPARE_BYTES = 2**22
"""How much more than its voxels a compressed stream may hold."""
GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


class Data(NamedTuple):
    file: Path
    offset: int
    encoding: str
    """`raw`, `deflated` or `text`."""


def locate(source: Source) -> Data:
    """A header may name any file as its voxels. Only one that lies beside it is read."""
    metaimage, path = source.format == "metaimage", source.path
    fields, offset = _fields(path, metaimage)
    if metaimage:
        name = "" if fields["elementdatafile"].upper() == "LOCAL" else fields["elementdatafile"]
        packed = fields.get("compresseddata", "").lower().startswith(("t", "1"))
        plain = fields.get("binarydata", "true").lower().startswith(("t", "1"))
    else:
        name, encoding = fields.get("datafile", ""), fields.get("encoding", "").lower()
        packed, plain = encoding in ("gz", "gzip"), encoding == "raw"
    if name := name.removeprefix("./"):
        if Path(name).name != name or not (path.parent / name).is_file():
            raise AntrumError(f"its voxels are in {name!r}, which is not a file in the same folder.")
        path, offset = path.parent / name, 0
    return Data(path, offset, "deflated" if packed else "raw" if plain else "text")


def check_whole(data: Data, count: int, value_bytes: int) -> None:
    """Raise EOFError or zlib.error unless the data holds `count` values and passes its own checksum."""
    needed = count if data.encoding == "text" else count * value_bytes
    held = _inflated_size(data, needed) if data.encoding == "deflated" else data.file.stat().st_size - data.offset
    if held < needed:
        raise EOFError


def _fields(path: Path, metaimage: bool) -> tuple[dict[str, str], int]:
    """The header's fields, by name in lower case with no spaces, and where it ends."""
    with path.open("rb") as file:
        start = file.read(MAX_HEADER_BYTES)
    fields, end = {}, 0
    if metaimage or start.startswith(b"NRRD"):
        for line in start.splitlines(keepends=True):
            end += len(line)
            # In NRRD, `name:=value` is a note of the writer's, and no field.
            name, *value = re.split("[:=]+" if metaimage else ":(?!=)", line.decode(errors="replace"), maxsplit=1)
            fields[name.strip().replace(" ", "").lower()] = "".join(value).strip()
            if name.strip() == "ElementDataFile" if metaimage else not line.strip(b"\r\n"):
                return fields, end
        if not metaimage and len(start) < MAX_HEADER_BYTES:
            return fields, len(start)
    raise AntrumError(f"this is not a whole {'MetaImage' if metaimage else 'NRRD'} file, whatever its name says.")


def _inflated_size(data: Data, needed: int) -> int:
    size, stream = 0, zlib.decompressobj(GZIP_OR_ZLIB)
    with data.file.open("rb") as file:
        file.seek(data.offset)
        while not (stream.eof and size >= needed):
            block = stream.unused_data or file.read(BLOCK_BYTES)
            if not block or size > needed + SPARE_BYTES:
                raise EOFError
            if stream.eof:  # parallel compressors write one stream after another
                stream = zlib.decompressobj(GZIP_OR_ZLIB)
            size += len(stream.decompress(block))
    return size
