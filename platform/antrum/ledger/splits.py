"""Which patients train, validate and test. An assignment is for good."""

import hashlib
from collections.abc import Collection, Mapping
from math import ceil, floor

from sqlalchemy import Connection, insert, select

from antrum.errors import AntrumError
from antrum.ledger.names import checked_name
from antrum.ledger.records import Role
from antrum.ledger.schema import PROJECT_SPLIT, assignments

MOST_OF_THE_POOL = 1 / 3
"""Each reserved role takes at most this share of the unlabelled patients, so that some are left to learn from."""


def roles(db: Connection, split: str = PROJECT_SPLIT) -> dict[str, Role]:
    return {row.patient: row.role for row in db.execute(select(assignments).where(assignments.c.split == split))}


def assign(db: Connection, patient: str, role: Role, *, by_user: bool = True, split: str = PROJECT_SPLIT) -> bool:
    """Returns whether the assignment is new."""
    patient = checked_name("patient", patient)
    held = db.scalar(select(assignments.c.role).where(assignments.c.split == split, assignments.c.patient == patient))
    if held is None:
        db.execute(insert(assignments).values(split=split, patient=patient, role=role, by_user=by_user))
    elif held != role:
        raise AntrumError(f"patient {patient!r} is in the {held} split, and cannot also be in the {role} split.")
    return held is None


def reserve(db: Connection, patients: Collection[str], labelled: set[str], shares: dict[Role, float]) -> None:
    """Give a role to every patient who has none, topping each reserved role up to its share.

    Labelled patients are reserved at that share rounded down, so that a handful of them all train, and unlabelled
    ones make up the rest. A role that the user filled is left as they made it.
    """
    held = roles(db)
    chosen = select(assignments.c.role).where(assignments.c.split == PROJECT_SPLIT, assignments.c.by_user)
    by_user = set(db.scalars(chosen))
    free = sorted(set(patients) - held.keys(), key=lambda name: hashlib.sha256(name.encode()).digest())
    with_masks = [patient for patient in free if patient in labelled]
    without = [patient for patient in free if patient not in labelled]
    counted = {patient for patient in patients if held.get(patient) not in by_user - {"train"}}
    # Of all the unlabelled, and not just the new ones, or patients who arrive one by one would never be reserved.
    most = floor(MOST_OF_THE_POOL * len(counted - labelled))
    for role, share in shares.items():
        if role in by_user:
            continue
        members = {patient for patient in counted if held.get(patient) == role}
        # Rounding first keeps 0.1 * 30 from being a hair over 3.
        wanted = ceil(round(share * len(counted), 6)) - len(members)
        from_labelled = min(wanted, floor(round(share * len(counted & labelled), 6)) - len(members & labelled))
        taken = [with_masks.pop() for _ in range(min(from_labelled, len(with_masks)))]
        spare = min(most - len(members - labelled), len(without))
        taken += [without.pop() for _ in range(min(wanted - len(taken), spare))]
        for patient in taken:
            assign(db, patient, role, by_user=False)
    for patient in with_masks + without:
        assign(db, patient, "train", by_user=False)


def record(db: Connection, split: str, given: Mapping[str, Role]) -> None:
    """Keep a fold's split, if it is new."""
    if not roles(db, split):
        rows = [{"split": split, "patient": name, "role": role, "by_user": False} for name, role in given.items()]
        db.execute(insert(assignments), rows)
