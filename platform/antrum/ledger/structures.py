"""The structures that a project segments. A value keeps its meaning for good; a name may change."""

import re
from collections.abc import Mapping

from sqlalchemy import Connection, insert, select, update

from antrum.errors import AntrumError, unknown
from antrum.ledger.names import checked_name
from antrum.ledger.schema import revisions, structures

MAX_VALUE = 255
PRESETS = {
    "sinus-bone": ("bone",),
    "sinonasal": ("nasal septum", "inferior turbinate", "maxillary sinus", "optic nerve"),
}
"""The structures of Sun et al. and of Sahu et al., from value 1. Left and right share a value."""


def preset(name: str) -> tuple[str, ...]:
    if (key := re.sub(r"[\s_]+", "-", name.strip().lower())) not in PRESETS:
        raise unknown("preset", name, PRESETS)
    return PRESETS[key]


def listed(db: Connection) -> dict[int, str]:
    return {row.value: row.name for row in db.execute(select(structures).order_by(structures.c.value))}


def added_late(db: Connection) -> set[int]:
    """The structures that a label file may simply predate, so that lacking them says nothing."""
    return set(db.scalars(select(structures.c.value).where(structures.c.late)))


def value_of(known: dict[int, str], structure: str | int) -> int:
    """The value of a structure given by name, in any letter case, or by value."""
    for value, name in known.items():
        if str(structure).strip().casefold() in (name.casefold(), str(value)):
            return value
    raise unknown("structure", structure, known.values())


def add(db: Connection, name: str, value: int | None = None) -> int:
    """Masks saved so far do not cover the new structure: to them it is not labelled, and not background."""
    known = listed(db)
    if value is None:
        value = max(known, default=0) + 1
    _check_value(known, value)
    late = db.scalar(select(revisions.c.id).limit(1)) is not None
    db.execute(insert(structures).values(value=value, name=_free_name(known, name), late=late))
    return value


def rename(db: Connection, structure: str | int, name: str) -> None:
    known = listed(db)
    value = value_of(known, structure)
    del known[value]
    db.execute(update(structures).where(structures.c.value == value).values(name=_free_name(known, name)))


def check(wanted: Mapping[int, str]) -> None:
    """Raise unless a new project could have these structures."""
    if not wanted:
        raise AntrumError("a project needs at least one structure, as in 1=bone.")
    known: dict[int, str] = {}
    for value, name in wanted.items():
        _check_value(known, value)
        known[value] = _free_name(known, name)


def _check_value(known: dict[int, str], value: int) -> None:
    if not 1 <= value <= MAX_VALUE:
        raise AntrumError(f"a structure's value must be from 1 to {MAX_VALUE}, not {value}. Zero is the background.")
    if value in known:
        raise AntrumError(f"the value {value} is taken by {known[value]!r}. Choose another.")


def _free_name(known: dict[int, str], name: str) -> str:
    name = checked_name("structure", name)
    if name.isdecimal():
        raise AntrumError(f"the structure name {name!r} would be taken for a value. Use words, as in 1=bone.")
    if name.casefold() in {other.casefold() for other in known.values()}:
        raise AntrumError(f"there is already a structure named {name!r}.")
    return name
