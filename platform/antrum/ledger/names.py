"""The rule for names that users give, which also become file names."""

import re
import unicodedata

from antrum.errors import AntrumError

MAX_NAME_BYTES = 200
"""Leaves room for a suffix within a file name's 255 bytes."""


def checked_name(kind: str, name: str) -> str:
    """`name` without outer spaces, in one Unicode form, so that two names that look the same are the same."""
    clean = unicodedata.normalize("NFC", name).strip()
    if not clean:
        raise AntrumError(f"a {kind} needs a name.")
    if len(clean.encode(errors="replace")) > MAX_NAME_BYTES:
        raise AntrumError(f"the {kind} name {clean[:30]!r}... is longer than {MAX_NAME_BYTES} bytes.")
    if re.search(r"[/\\]|^\.", clean) or not clean.isprintable():
        raise AntrumError(f"the {kind} name {clean!r} cannot hold a slash or a control character, or start with a dot.")
    return clean
