"""The one error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches

LISTED_NAMES = 12


class AntrumError(Exception):
    """A fault in the input or the set-up. The message gives its cause and, where there is one, the remedy."""


def unknown(kind: str, name: object, known: Iterable[str]) -> AntrumError:
    """The error for a name that is not among the `known` ones, with the nearest or else a list."""
    names = list(known)
    folded = {other.casefold(): other for other in names}
    if near := get_close_matches(str(name).casefold(), folded, n=1):
        hint = f"Did you mean {folded[near[0]]!r}?"
    elif names:
        hint = f"Known: {', '.join(names[:LISTED_NAMES])}{', ...' if len(names) > LISTED_NAMES else '.'}"
    else:
        hint = "There are none yet."
    return AntrumError(f"unknown {kind} {name!r}. {hint}")
