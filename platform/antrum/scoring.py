"""Loading a model, and scoring it on a project's reserved patients."""

from dataclasses import dataclass
from pathlib import Path

from antrum import evaluation
from antrum.errors import AntrumError, unknown
from antrum.evaluation import Evaluation
from antrum.imaging.geometry import Volume
from antrum.importing.options import role_named
from antrum.ledger import cases, models, snapshots, structures
from antrum.ledger.records import SnapshotCase
from antrum.parallel import in_threads
from antrum.registry import Segmenter, predictor_from, way_named
from antrum.reports import Tell
from antrum.services import Services

ModelName = str | int | Path | None


@dataclass(frozen=True)
class Scored:
    version: int | None
    """None for a model from elsewhere."""
    split: str
    scores: Evaluation
    unknown_ancestry: bool
    """It is from elsewhere or descends from outside weights, so it may have seen these patients."""
    unaligned: dict[str, str]
    """By case, why an atlas model could not align it. It scored as a miss."""
    by: str


@dataclass(frozen=True, kw_only=True)
class EvaluateOptions:
    split: str | None = None
    by: str | None = None
    atlases: int | None = None
    heat_maps: str | Path | None = None
    """A folder for each case's surface errors."""
    overwrite: bool = False


def load_model(services: Services, model: ModelName) -> tuple[Segmenter, int | None]:
    """The predictor, and its version if it is the project's own. Its structures then have today's names."""
    version = services.registry.own_version(model)
    with services.ledger.read() as db:
        known, names = models.listed(db), structures.listed(db)
    if version is None or version not in known:
        try:
            return services.registry.load(model), None
        except AntrumError:
            if version is None:
                raise
            raise unknown("model version", str(version), map(str, known)) from None
    predictor = predictor_from(services.store.get_bytes(known[version].content))
    predictor.structures = {value: names[value] for value in predictor.structures}
    return predictor, version


def evaluate(services: Services, model: ModelName, options: EvaluateOptions, tell: Tell) -> Scored:
    """By default on the test patients, or on validation while they have no masks."""
    if (role := role_named(options.split)) == "train":
        raise AntrumError("a model is scored on validation or test patients, never on those that it learnt from.")
    way = way_named(options.by, options.atlases)
    with services.ledger.read() as db:
        masks, snapshot = snapshots.trusted(db, services.settings), snapshots.current(db, services.settings)
        test = [SnapshotCase(c, tuple(masks[c.id])) for c in cases.listed(db) if c.role == "test" and c.id in masks]
    role = role or ("test" if test else "validation")
    loaded, version = load_model(services, model)
    predictor, unaligned = loaded.by(way, options.atlases), dict[str, str]()
    if not (entries := test if role == "test" else evaluation.validation_cases(snapshot)):
        raise AntrumError(f"no {role} patient has a mask. Import some with --split {role}, or draw those in the queue.")
    scoring = {entry.case.patient for entry in entries if not entry.held_out}
    if version:
        with services.ledger.read() as db:
            models.refuse_seen(db, version, scoring)
            unknown_ancestry = models.ancestry(db, version).unknown
    else:
        unknown_ancestry = True
    for value, name in predictor.structures.items():
        if name.casefold() != snapshot.structures.get(value, "").casefold():
            raise AntrumError(f"the model's structure {value}={name} is not the project's, so they cannot be compared.")

    def segmented(entry: SnapshotCase) -> tuple[SnapshotCase, Volume]:
        scan = services.store.get_scan(entry.case.scan)
        return entry, Volume(evaluation.or_nothing(predictor.segment, scan, entry.case.name, unaligned), scan.geometry)

    def scored(found: tuple[SnapshotCase, Volume]) -> list[evaluation.Row]:
        entry, mask = found
        truth = evaluation.reference(services.store, entry)
        if options.heat_maps:
            from antrum import heat_maps

            maps = heat_maps.heat_maps(truth, mask, predictor.structures)
            heat_maps.write(maps, Path(options.heat_maps).expanduser(), entry.case.name, overwrite=options.overwrite)
        return evaluation.score_case(entry, truth, mask.voxels, mask.geometry, snapshot.structures)

    rows = []
    for done, own in enumerate(in_threads(scored, map(segmented, entries), 1), start=1):
        rows += own
        tell(done, len(entries))
    return Scored(version, role, Evaluation.of(entries, rows), unknown_ancestry, unaligned, way)
