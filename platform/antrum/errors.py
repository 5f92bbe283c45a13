"""The one error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches

LISTED_NAMES = 12
OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "running low on memory")
"""As CUDA, torch on a CPU and Ray say it."""


class AntrumError(Exception):
    """A fault in the input or the set-up. The message gives its cause and, where there is one, the remedy."""


class Busy(AntrumError):
    """Another job is running."""


class Exhausted(AntrumError):
    """No slice is left to label."""


class Unaligned(AntrumError):
    """A scan does not show what an atlas model's template does."""

    def __init__(self, fault: str) -> None:
        super().__init__(f"it could not be aligned to the model's template: {fault}. Check its region and orientation.")
        self.fault = fault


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


def cause(error: BaseException) -> str:
    """One line, also for an error that Ray has wrapped in its own text."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
    if own := next((line for line in lines if line.startswith("antrum.errors.AntrumError: ")), None):
        return own.partition(": ")[2]
    if isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in OUT_OF_MEMORY):
        return "it ran out of memory. Lower batch or patch, or run fewer at once by raising cores or gpus."
    if isinstance(error, AntrumError):
        return lines[0]
    return lines[-1] if "Traceback" in str(error) or "File " in str(error) else f"{type(error).__name__}: {lines[0]}"
