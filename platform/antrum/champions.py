"""A person's say in which model is the champion, and comparing two models to decide it."""

from dataclasses import dataclass

import numpy as np

from antrum.errors import AntrumError, unknown
from antrum.evaluation import PREDICTIONS, Prediction, reference
from antrum.ledger import cases, models, snapshots, structures
from antrum.ledger.records import SnapshotCase
from antrum.services import Services


@dataclass(frozen=True)
class Pair:
    """Two models' Dice for one structure of one case."""

    case: str
    structure: str
    first: float
    second: float


def promote(services: Services, version: int, author: str) -> None:
    """The next round starts from it too."""
    _move(services, version, services.registry.champion(), author)


def roll_back(services: Services, author: str) -> int:
    """Give the alias back to the version that had it before, and return that."""
    with services.ledger.read() as db:
        version = models.before(db, services.registry.champion())
        earlier = models.before(db, version)
    if version is None:
        raise AntrumError("no other version was the champion before this one.")
    _move(services, version, earlier, author)
    return version


def _move(services: Services, version: int, back_to: int | None, author: str) -> None:
    _model(services, version)
    services.registry.connect()  # takes seconds, in which no save should wait
    with services.ledger.write() as db:
        models.record_promotion(db, version, models.before(db, version) if back_to == version else back_to, author)
        services.registry.crown(version)


def _model(services: Services, version: int) -> models.Model:
    with services.ledger.read() as db:
        known = models.listed(db)
    if version not in known:
        raise unknown("model version", str(version), map(str, known))
    return known[version]


def predictions(services: Services, version: int) -> dict[str, Prediction]:
    """By case, its masks of the cases that validated it."""
    digest = _model(services, version).predictions
    return {made.case: made for made in PREDICTIONS.validate_json(services.store.get_bytes(digest))} if digest else {}


def compare(services: Services, first: int, second: int) -> list[Pair]:
    """On today's masks of the cases that validated both, less those accepted unchanged from either."""
    one, other = predictions(services, first), predictions(services, second)
    with services.ledger.read() as db:
        masks, names = snapshots.trusted(db, services.settings), structures.listed(db)
        shared = [case for case in cases.listed(db) if case.name in one and case.name in other]
    pairs = []
    for case in shared:
        both = one[case.name], other[case.name]
        held_out = tuple(box for box in both[0].held_out if box in both[1].held_out)
        if case.role == "train" and not held_out:
            continue
        truth = reference(services.store, SnapshotCase(case, tuple(masks.get(case.id, ())), held_out), [first, second])
        labels = [services.store.get_array(made.labels) for made in both]
        for value, name in names.items():
            covered = truth.covers(value)
            drawn, *found = ((mask == value) & covered for mask in (truth.labels, *labels))
            if any(mask.any() for mask in (drawn, *found)):
                pairs.append(Pair(case.name, name, _dice(drawn, found[0]), _dice(drawn, found[1])))
    return pairs


def _dice(drawn: np.ndarray, found: np.ndarray) -> float:
    total = np.count_nonzero(drawn) + np.count_nonzero(found)
    return float(2 * np.count_nonzero(drawn & found) / total) if total else 1.0
