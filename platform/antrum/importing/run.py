"""An import from start to end."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from sqlalchemy import select

from antrum.errors import AntrumError
from antrum.identity import Identity, default_author
from antrum.imaging import formats
from antrum.importing import dry_run
from antrum.importing.drawing import Vocabulary
from antrum.importing.inputs import gather
from antrum.importing.load import Loaded, load
from antrum.importing.options import Ask, ImportOptions, Question
from antrum.importing.plan import make_plan
from antrum.importing.task import Errand, Past, Task, mark
from antrum.ledger import cases, exports, queue, revisions, schema, splits, structures
from antrum.parallel import in_parallel
from antrum.reports import Item, Report, Tell
from antrum.review import queue_disputes
from antrum.services import Services

BYTES_PER_VOXEL = 12
"""What reading a scan and its mask holds at its peak."""
FEWEST_VOXELS_TO_SHARE = 2**26
"""Fewer are read before other processes would have started."""
VOXELS_PER_CASE = 2**19
"""What the files and the ledger entry of one case cost, counted as voxels."""


def run(services: Services, path: str | Path | None, options: ImportOptions, ask: Ask | None, tell: Tell) -> Report:
    with services.ledger.read() as db:
        identity, known, late = Identity(db), structures.listed(db), structures.added_late(db)
    options = replace(options, author=(options.author or default_author()).strip())
    report, vocabulary = Report(), Vocabulary(known, options)
    ask = None if options.dry_run else ask
    if table := Path(options.table).expanduser() if options.table else None:
        dry_run.check_place(table)
    with ExitStack() as unpacked:
        scratch = identity.make_folder() if options.address else None
        inputs = gather(path, options, vocabulary, services.settings.modality, report, unpacked, scratch)
        tasks = make_plan(services, identity, inputs, options, report, ask)

        with services.ledger.read() as db:
            holders = {row.fingerprint: row.name for row in db.execute(select(schema.cases))}
        taken = np.array([mark(fingerprint) for fingerprint in holders], np.int64)

        def errand(task: Task) -> Errand:
            past, fingerprint = Past([], {}, []), None
            if case := task.case:
                with services.ledger.read() as db:
                    past = Past(revisions.of_case(db, case), exports.imported(db, case), exports.of_case(db, case))
                    fingerprint = db.scalar(select(schema.cases.c.fingerprint).where(schema.cases.c.id == case.id))
            return Errand(task, past, fingerprint, taken, options, services.store.url, known, late, ask is not None)

        errands = list(map(errand, tasks))
        for done, (one, loaded) in enumerate(zip(errands, _loaded(errands, options, identity), strict=True)):
            if isinstance(question := loaded.error, Question) and ask and (answer := ask(one.task.name, question)):
                answered: dict[str, Any] = {question.option: answer}
                loaded = load(replace(one, options=replace(options, **answered)))
            if (twin := holders.get(loaded.fingerprint, one.task.name)) != one.task.name:
                loaded.error = AntrumError(f"it is the same scan as case {twin!r}. Leave one of the two out.")
            report.items.append(item := _commit(services, identity, one.task, loaded, options))
            if loaded.fingerprint and not item.error:
                holders[loaded.fingerprint] = item.case
            tell(done + 1, len(errands))
        if options.dry_run:
            report.table = dry_run.write(table or dry_run.free_place(identity.make_folder()), inputs, tasks, report)
    return report.checked()


def _loaded(errands: list[Errand], options: ImportOptions, identity: Identity) -> Iterator[Loaded]:
    if options.address:
        from antrum.importing.remote import load_on_cluster

        return load_on_cluster(options.address, errands, identity.make_folder())
    sizes = []
    for task in (errand.task for errand in errands if len(errands) > 1):
        grid = task.case or (task.scan and formats.read_geometry(task.scan))
        sizes.append(
            VOXELS_PER_CASE + (prod(grid.shape) if grid else 512 * 512 * len(task.scan.pictures if task.scan else ()))
        )
    if sum(sizes) < FEWEST_VOXELS_TO_SHARE:
        return map(load, errands)
    return in_parallel(load, errands, max(1, psutil.virtual_memory().available // (BYTES_PER_VOXEL * max(sizes))))


def _commit(services: Services, identity: Identity, task: Task, loaded: Loaded, options: ImportOptions) -> Item:
    item = Item(task.name, "planned", task.scan.place if task.scan else "")
    try:
        if loaded.error:
            raise loaded.error
        if not options.dry_run:
            item.state = _record(services, identity, task, loaded, str(options.author))
    except AntrumError as error:
        item.state, item.error = "failed", str(error)
    item.notes = task.notes + loaded.notes
    return item


def _record(services: Services, identity: Identity, task: Task, loaded: Loaded, author: str) -> str:
    """All of a case, or none of it."""
    series = task.scan.series if task.scan and not task.case else None
    scanner = {"maker": series.maker, "kernel": series.kernel} if series else {}
    attributes = {name: value for name, value in scanner.items() if value} | task.row.attributes
    with services.ledger.write() as db:
        identity.bind(db)
        if task.case:
            case = cases.move(db, cases.get(db, task.name), task.patient)
            updated = cases.describe(db, case, attributes) or case.patient != task.case.patient
        else:
            about = {"scan": loaded.scan, "fingerprint": loaded.fingerprint, "patient": task.patient}
            case, updated = cases.add(db, task.name, shape=loaded.shape, attributes=attributes, **about), True
        updated |= bool(task.role and splits.assign(db, task.patient, task.role))
        saved = [
            revisions.commit(db, case, draft, author=author, key=key, note=loaded.record)
            for key, draft in loaded.drafts.items()
        ]
        for revision in saved:
            queue.settle(db, case, revision)
        if task.scan and task.provenance:
            identity.remember(task.provenance)
    if case.excluded:
        loaded.notes.append("the case is excluded")
    if not task.case:
        return "imported with labels" if loaded.drafts else "imported"
    if disputed := sum(len(queue_disputes(services, case, revision)) for revision in saved):
        loaded.notes.append(
            f"on {disputed} slices it differs from edits that it had not seen; both are kept and queued"
        )
    if loaded.drafts:
        return "corrected" if any(draft.source == "corrected" for draft in loaded.drafts.values()) else "labelled"
    return "updated" if updated else "unchanged"
