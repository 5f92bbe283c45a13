"""Dealing a study's patients into folds, and proving that no fold's test patient is seen before it is scored."""

import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from antrum.errors import AntrumError, unknown
from antrum.experiments.protocol import Experiment, Study
from antrum.ledger.jobs import Start
from antrum.ledger.records import Case, Role, Snapshot, SnapshotCase
from antrum.recipes import ATLAS

SLICES_COLUMN = "pseudo slices"


@dataclass(frozen=True)
class Fold:
    """Patients, by what they do in one fold."""

    number: int
    test: tuple[str, ...]
    validation: tuple[str, ...]
    train: tuple[str, ...]
    pool: tuple[str, ...]

    @property
    def roles(self) -> dict[str, Role]:
        groups: dict[Role, tuple[str, ...]] = {
            "train": self.train + self.pool,
            "validation": self.validation,
            "test": self.test,
        }
        return {patient: role for role, patients in groups.items() for patient in patients}

    def with_labels(self, count: int | None, seed: int) -> "Fold":
        """With just `count` of its training patients labelled, by lot. A larger count keeps the smaller one's."""
        if count is None:
            return self
        drawn = _shuffled(self.train, f"{seed} {self.number}")
        return replace(self, train=tuple(sorted(drawn[:count])), pool=tuple(sorted((*drawn[count:], *self.pool))))

    def seen_by_training(self, snapshot: Snapshot) -> Snapshot:
        """With no case of a test patient, and no mask of the pool."""
        roles = self.roles
        cases = (
            SnapshotCase(replace(e.case, role=role), () if e.case.patient in self.pool else e.revisions)
            for e in snapshot.cases
            if (role := roles.get(e.case.patient, "test")) != "test"
        )
        return replace(snapshot, cases=tuple(cases))


def _shuffled(patients: Collection[str], seed: object) -> list[str]:
    return sorted(patients, key=lambda name: hashlib.sha256(f"{seed} {name}".encode()).digest())


def narrowed(snapshot: Snapshot, names: Collection[str]) -> Snapshot:
    """With only the structures of these names. With none, all."""
    values = {name.casefold(): value for value, name in snapshot.structures.items()}
    if strange := [name for name in names if name.casefold() not in values]:
        raise unknown("structure", strange[0], snapshot.structures.values())
    wanted = {values[name.casefold()] for name in names or values}
    return replace(snapshot, structures={v: name for v, name in snapshot.structures.items() if v in wanted})


def tagged(snapshot: Snapshot, tags: Collection[str]) -> list[SnapshotCase]:
    """The cases that have any of these tags. With none, all."""
    own = [set(re.split(r"[\s,;|]+", entry.case.attributes.get("tags", "").casefold())) for entry in snapshot.cases]
    if missing := [tag for tag in tags if not any(tag.casefold() in known for known in own)]:
        raise AntrumError(
            f"no case has the tag {missing[0]}, apart from the project's test patients. Give cases their tags in a "
            "column named tags, with `antrum import --patients cases.csv`."
        )
    wanted = {tag.casefold() for tag in tags}
    return [entry for entry, known in zip(snapshot.cases, own, strict=True) if not tags or wanted & known]


def listed_slices(case: Case) -> list[int] | None:
    """The slices that the user chose to have pseudo-labelled, as in `12, 20-31`."""
    text = next((v for n, v in case.attributes.items() if re.sub(r"[_-]", " ", n) == SLICES_COLUMN), "")
    chosen: set[int] = set()
    for item in filter(None, re.split(r"[\s,;]+", re.sub(r"\s*[-\u2013]\s*", "-", text))):
        run = re.fullmatch(r"([0-9]{1,6})(?:-([0-9]{1,6}))?", item)
        if not (run and int(run[1]) <= int(run[2] or run[1]) < case.shape[0]):
            raise AntrumError(
                f"case {case.name}: {item!r} in its {SLICES_COLUMN} is not a slice or a rising range of slices "
                f"from 0 to {case.shape[0] - 1}."
            )
        chosen.update(range(int(run[1]), int(run[2] or run[1]) + 1))
    return sorted(chosen) or None


def deal(snapshot: Snapshot, experiment: Experiment, seed: int) -> list[Fold]:
    """Each fold tests one hand of patients, and validates on the next."""

    def labelled(tags: Collection[str]) -> set[str]:
        return {entry.case.patient for entry in tagged(snapshot, tags) if entry.revisions}

    patients = _shuffled(labelled(experiment.patients), seed)
    always = labelled(experiment.also_train).difference(patients) if experiment.also_train else set()
    pool = [e for e in tagged(snapshot, experiment.pool) if e.case.patient not in {*patients, *always}] * bool(
        experiment.pool
    )
    if experiment.pool and not pool:
        raise AntrumError(f"{experiment.name}'s pool is empty: every patient in it is in its folds or trains already.")
    for entry in pool:
        listed_slices(entry.case)
    count, fewest = min(experiment.folds or len(patients), len(patients)), 1 + experiment.validation + (not always)
    if count < fewest:
        raise AntrumError(
            f"{experiment.name} needs at least {fewest} folds of patients with masks, to train, "
            f"{'validate ' * experiment.validation}and test on, and has {count}."
        )
    hands = sorted(tuple(sorted(patients[first::count])) for first in range(count))
    folds = []
    for number, test in enumerate(hands, start=1):
        validation = hands[number % count] if experiment.validation else ()
        train = tuple(sorted(always.union(patients).difference(test, validation)))
        if len(train) < max(experiment.labelled, default=0):
            raise AntrumError(
                f"{experiment.name} wants {max(experiment.labelled)} labelled patients to train on, and fold {number} "
                f"has {len(train)}. Label more, or lower its labelled setting."
            )
        folds.append(Fold(number, test, validation, train, tuple(sorted({entry.case.patient for entry in pool}))))
    return folds


def planned(study: Study, snapshot: Snapshot, starts: Mapping[str, Start]) -> dict[str, list[Fold]]:
    """Every experiment's folds. Refuses a teacher, starting weights or a choice of settings that has seen too much."""
    folds: dict[str, list[Fold]] = {}
    seen: dict[tuple[str, int], set[str]] = {}
    for experiment in study.experiments:
        recipes = [] if experiment.zero_shot else study.recipes(experiment)
        for recipe in recipes:
            recipe.refuse_for(snapshot.modality, experiment.teacher and f"{experiment.name}, which has a teacher,")
        folds[experiment.name] = deal(narrowed(snapshot, experiment.structures), experiment, study.seed)
        if any(recipe.network == ATLAS for recipe in recipes):
            drawn = {entry.case.patient for entry in snapshot.cases if entry.revisions}
            pool = tuple(sorted({entry.case.patient for entry in snapshot.cases} - drawn))
            folds[experiment.name] = [replace(fold, pool=pool) for fold in folds[experiment.name]]
        for fold in folds[experiment.name]:
            sources: dict[str, set[str]] = {}
            for what, name in (("teacher", experiment.teacher), ("starting weights", experiment.start)):
                if source := study.named(name):
                    sources[f"{what}, from {source.name},"] = seen[source.name, twin(fold, folds[source.name]).number]
                elif name:
                    sources[f"{what}, {name},"] = set(starts[name].patients)
            if chooser := study.named(experiment.best_of):
                everyone = set().union(*(seen[chooser.name, other.number] for other in folds[chooser.name]))
                sources[f"choice of settings, by {chooser.name},"] = everyone
            for what, patients in sources.items():
                if leaked := patients.intersection(fold.test):
                    raise AntrumError(
                        f"{experiment.name}, fold {fold.number}: its {what} would have seen its test patient "
                        f"{min(leaked)!r}. Each fold needs one that has not."
                    )
            seen[experiment.name, fold.number] = {*fold.train, *fold.validation, *fold.pool}.union(*sources.values())
    return folds


def twin(fold: Fold, others: list[Fold]) -> Fold:
    """The fold of another experiment that is most like this one in its test patients."""
    return max(others, key=lambda other: len(set(fold.test).intersection(other.test)))
