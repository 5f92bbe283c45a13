"""Cases: one immutable scan each, under a name, belonging to a patient."""

from typing import Any

from sqlalchemy import Connection, Row, insert, select, update

from antrum.errors import AntrumError, unknown
from antrum.imaging.box import Index, as_index
from antrum.ledger import tallies
from antrum.ledger.names import checked_name
from antrum.ledger.records import Case
from antrum.ledger.schema import CASE_EXCLUDED, CASES_WITH_ROLES, assignments, cases

_CASES = (
    select(cases, assignments.c.role, CASE_EXCLUDED.label("excluded"))
    .select_from(CASES_WITH_ROLES)
    .order_by(cases.c.id)
)


def _case(row: Row[Any]) -> Case:
    return Case(
        row.id, row.name, row.patient, row.scan, as_index(row.shape), row.attributes, row.role, bool(row.excluded)
    )


def listed(db: Connection, *, with_excluded: bool = False) -> list[Case]:
    return [_case(row) for row in db.execute(_CASES) if with_excluded or not row.excluded]


def find(db: Connection, name: str) -> Case | None:
    row = db.execute(_CASES.where(cases.c.name == checked_name("case", name))).first()
    return _case(row) if row else None


def get(db: Connection, name: str) -> Case:
    if case := find(db, name):
        return case
    raise unknown("case", name, db.scalars(select(cases.c.name)))


def with_fingerprint(db: Connection, fingerprint: str) -> Case | None:
    row = db.execute(_CASES.where(cases.c.fingerprint == fingerprint)).first()
    return _case(row) if row else None


def add(
    db: Connection, name: str, *, patient: str, scan: str, fingerprint: str, shape: Index, attributes: dict[str, str]
) -> Case:
    """Record a stored scan. `fingerprint` is the same for the same voxels, in whatever file or orientation."""
    name = checked_name("case", name)
    if twin := with_fingerprint(db, fingerprint):
        raise AntrumError(f"this scan is already in the project as case {twin.name!r}.")
    # Exported files would overwrite each other where the file system ignores letter case.
    if taken := db.scalar(select(cases.c.name).where(cases.c.folded == name.casefold())):
        raise AntrumError(
            f"case {taken!r} already holds another scan, and scans never change. Give this one a new name."
        )
    row = {"scan": scan, "fingerprint": fingerprint, "shape": as_index(shape), "attributes": attributes}
    db.execute(insert(cases).values(name=name, folded=name.casefold(), patient=checked_name("patient", patient), **row))
    tallies.add(db, case := get(db, name))
    return case


def describe(db: Connection, case: Case, attributes: dict[str, str]) -> bool:
    """Add to or correct a case's attributes. Returns whether anything changed."""
    case = get(db, case.name)
    merged = case.attributes | attributes
    if merged != case.attributes:
        db.execute(update(cases).where(cases.c.id == case.id).values(attributes=merged))
    return merged != case.attributes


def move(db: Connection, case: Case, patient: str) -> Case:
    """Give a case to another patient, which is possible until a split holds its present one."""
    case, patient = get(db, case.name), checked_name("patient", patient)
    if patient == case.patient:
        return case
    if case.role:
        raise AntrumError(
            f"this case belongs to patient {case.patient!r} of the {case.role} split, and cannot move to {patient!r}."
        )
    db.execute(update(cases).where(cases.c.id == case.id).values(patient=patient))
    return get(db, case.name)
