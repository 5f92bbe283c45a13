"""Reading one case's files into the store. Nothing is stored unless all of them pass."""

from dataclasses import dataclass, field, replace

import numpy as np

from antrum.errors import AntrumError
from antrum.imaging import formats
from antrum.imaging.align import fits
from antrum.imaging.box import Index
from antrum.imaging.geometry import Geometry, Volume
from antrum.imaging.values import fingerprint, present
from antrum.importing.changes import changes
from antrum.importing.drawing import Drawing, read_drawing
from antrum.importing.repeats import on_regular_grid, read_repeated
from antrum.importing.task import Errand, mark
from antrum.ledger.records import Case
from antrum.ledger.revisions import Draft
from antrum.store import Store


@dataclass
class Loaded:
    scan: str = ""
    fingerprint: str = ""
    shape: Index = (0, 0, 0)
    drafts: dict[str, Draft] = field(default_factory=dict)
    """By key."""
    record: str = ""
    """What was done to the masks, to keep with their revisions."""
    notes: list[str] = field(default_factory=list)
    error: AntrumError | None = None


def load(errand: Errand) -> Loaded:
    try:
        return _load(errand)
    except AntrumError as error:
        return Loaded(error=error.with_traceback(None))
    except MemoryError:
        return Loaded(error=AntrumError("there is not enough memory to import it."))


def _load(errand: Errand) -> Loaded:
    task, options, store, loaded = errand.task, errand.options, Store(errand.store), Loaded()
    if task.problem or (task.scan and task.scan.problem):
        raise AntrumError(task.problem or (task.scan and task.scan.problem))
    if not task.masks and (options.dry_run or task.scan is None):
        return loaded
    if task.scan:
        scan = formats.read_scan(task.scan, options.reading)
        loaded.fingerprint, loaded.shape = fingerprint(scan), scan.geometry.shape
        _check_scan(errand, store, scan, loaded)
        if not task.case and mark(loaded.fingerprint) in errand.taken:
            return loaded
    elif task.case:
        geometry = store.get_geometry(task.case.scan)
        guided = any(file.source.guide for file in task.masks)
        scan = Volume(store.get_voxels(task.case.scan) if guided else np.broadcast_to(0, geometry.shape), geometry)
    geometry, found = store.get_geometry(task.case.scan) if task.case else scan.geometry, []
    if task.masks:
        if on_regular_grid(errand, geometry):
            drawing = read_repeated(errand, store, geometry)
        else:
            drawing = _turned(read_drawing(errand, scan), scan.geometry, geometry)
        loaded.notes += drawing.notes
        loaded.record = "; ".join(["imported", *drawing.notes])
        found = changes(errand, store, drawing, geometry, loaded.notes)
    if options.dry_run:
        return loaded
    loaded.scan = task.case.scan if task.case else store.put_scan(scan)
    case = task.case or Case(0, task.name, task.patient, loaded.scan, loaded.shape, {})
    loaded.drafts = {change.key: change.draft(store, case, errand.past.history, drawing.labels) for change in found}
    return loaded


def _check_scan(errand: Errand, store: Store, scan: Volume, loaded: Loaded) -> None:
    task = errand.task
    if task.case:
        if errand.fingerprint != loaded.fingerprint:
            raise AntrumError(
                "the project's case of this name holds another scan, and scans never change. "
                "Give this one a new name, in the table that --dry-run writes; or for an export, give --labels alone."
            )
        if not fits(scan.geometry, stored := store.get_geometry(task.case.scan)):
            loaded.notes.append(f"its header now gives {scan.geometry}; scans never change, so it keeps {stored}")
        return
    small = task.scan and not task.scan.series and 0 <= scan.voxels.min() < scan.voxels.max() <= 255
    if small and ((values := set(present(scan.voxels))) <= errand.structures.keys() or values == {255}):
        raise AntrumError(f"it holds only the values 0 and {sorted(values)}, so it is a mask. Give it with --labels.")
    loaded.notes += scan.geometry.quirks()
    if task.scan and task.scan.pictures and not errand.options.spacing:
        loaded.notes.append("PNG has no spacing, so 1 mm is taken; give --spacing for true distances and volumes")


def _turned(drawing: Drawing, read: Geometry, stored: Geometry) -> Drawing:
    """The same scan may come again in another axis order."""

    def turned(array: np.ndarray) -> np.ndarray:
        return stored.orientation.native(read.orientation.upright(array))

    return replace(
        drawing, labels=turned(drawing.labels), known=None if drawing.known is None else turned(drawing.known)
    )
