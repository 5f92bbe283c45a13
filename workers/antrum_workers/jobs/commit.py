"""Recording what the workers made. Only the driver does this, and doing it twice changes nothing."""

from collections.abc import Callable

from pydantic import TypeAdapter

from antrum.evaluation import PREDICTIONS, Evaluation, validation_cases
from antrum.gains import Gain
from antrum.ledger import cases, jobs, models, queue, revisions, snapshots
from antrum.queueing import Chosen, choose
from antrum.selection.tiles import Measures
from antrum.services import Services
from antrum.training import Outcome
from antrum_workers.jobs.messages import Manifest
from antrum_workers.jobs.register import register


def commit(services: Services, job: jobs.Job, manifest: Manifest, register: Callable[..., int] = register) -> None:
    with services.ledger.read() as db:
        if any(model.job == job.id for model in models.listed(db).values()):
            return
    snapshot = snapshots.load(services.store, job.snapshot)
    validation = Evaluation.of(validation_cases(snapshot), manifest.validation)
    parent, start = job.request.parent if manifest.continued else None, job.request.start
    with services.ledger.read() as db:
        unknown = models.ancestry(db, parent).unknown if parent else bool(start and start.unknown)
    version = register(services, job, manifest, validation, unknown_ancestry=unknown)
    champion, verdict = _judge(version, reigning := services.registry.champion(), manifest)
    picks, shortfall = _queue(services, job, manifest, snapshot.structures) if job.kind == "round" else ([], None)
    outcome = Outcome(
        version=version,
        model_uri=f"models:/{services.settings.name}/{version}",
        parent=parent,
        snapshot=manifest.snapshot,
        plan=manifest.plan,
        steps=manifest.steps,
        workers=job.request.workers,
        not_learnt=[name for value, name in snapshot.structures.items() if value not in manifest.structures],
        validation=validation,
        champion=champion,
        verdict=verdict,
        pool=manifest.pool,
        pseudo_labelled=len(manifest.pseudo),
        queued=len(picks),
        queued_reserved=sum(pick.case.role != "train" for pick in picks),
        unknown_ancestry=unknown,
        too_short=manifest.too_short,
        shortfall=shortfall,
        aligned=manifest.aligned,
        unaligned=manifest.unaligned,
        gain=_gain(services, job, manifest, validation),
    )
    predictions = services.store.put_bytes(PREDICTIONS.dump_json(manifest.predictions))
    with services.ledger.write() as db:
        patients = tuple(sorted({*manifest.patients, *(start.patients if start and not parent else ())}))
        made = manifest.snapshot, manifest.model, patients, predictions
        models.add(db, models.Model(version, job.id, parent, *made))
        for case in cases.listed(db, with_excluded=True):
            if mask := manifest.pseudo.get(case.id):
                revisions.add_pseudo(
                    db, case, mask.labels, structures=manifest.structures, model=version, doubt=mask.doubt
                )
        if job.kind == "round":
            queue.refill(db, picks, job.id)
        jobs.end(db, job.id, "finished", result=TypeAdapter(Outcome).dump_python(outcome, mode="json"))
        if champion == version:
            models.record_promotion(db, version, None if reigning == version else reigning)
            services.registry.crown(version)  # last: if MLflow fails, nothing is recorded and a second try does all


def _queue(services: Services, job: jobs.Job, manifest: Manifest, names: dict[int, str]) -> Chosen:
    with services.ledger.read() as db:
        rounds = sum(earlier.kind == "round" and earlier.state == "finished" for earlier in jobs.listed(db))
    measures = {
        case: Measures.from_bytes(services.store.get_bytes(mask.measures)) if mask.measures else None
        for case, mask in manifest.pseudo.items()
    }
    structures = {value: names[value] for value in manifest.structures}
    return choose(services, measures, structures, manifest.plane, job.request.recipe, rounds)


def _gain(services: Services, job: jobs.Job, manifest: Manifest, validation: Evaluation) -> Gain | None:
    with services.ledger.read() as db:
        earlier = jobs.find(db, models.listed(db)[manifest.rival].job) if manifest.rival else None
    if not (manifest.rival and earlier and (duel := manifest.duel)):
        return None
    scored = validation.slices_from_scratch + validation.slices_corrected
    spent = job.slices - earlier.slices, (job.seconds - earlier.seconds) / 60
    return Gain(manifest.rival, *spent, duel.own - duel.rival, duel.interval, scored)


def _judge(version: int, champion: int | None, manifest: Manifest) -> tuple[int, str]:
    """Which version should hold the alias, and why."""
    if champion is None or champion == version:
        return version, "there was none before"
    if manifest.rival != champion:
        return (
            champion,
            "the alias moved during the job, or is on another project's model, so the two were not compared",
        )
    if manifest.duel is None:
        return champion, "there are no validation masks to compare them on"
    own, theirs, _ = manifest.duel
    verdict = f"validation Dice {own:.4f} for version {version} against {theirs:.4f} for version {champion}"
    return version if own >= theirs else champion, verdict
