"""Writing a project's masks, and a manifest of where each slice's labels came from."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from antrum.errors import AntrumError
from antrum.identity import Identity
from antrum.imaging import formats
from antrum.imaging.box import Box
from antrum.imaging.discovery import discover
from antrum.imaging.formats import DATA_SET, nifti, nnunet
from antrum.imaging.geometry import Geometry, Volume
from antrum.imaging.regrid import regular_grid, resampling_note
from antrum.imaging.sources import PSEUDO_MARK, Segmentation, Source
from antrum.importing.options import role_named
from antrum.ledger import cases, exports, revisions, structures
from antrum.ledger.masks import Mask, Origin, compose, latest_pseudo, slice_makers
from antrum.ledger.records import Case, Revision
from antrum.outbox import make_folder, outbox
from antrum.parallel import in_threads
from antrum.reports import Item, Report, Tell
from antrum.services import Services
from antrum.tables import read_table, write_table

MANIFEST, DEFACED = "manifest.csv", "defaced.txt"
COLUMNS = (
    "case",
    "patient",
    "split",
    "file",
    "plane",
    "slice",
    "file_slice",
    "source",
    "structures",
    "author",
    "model",
    "revision",
)

_Chosen = tuple[Case, list[Revision]]


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    format: str = "nifti"
    images: bool = False
    deface: bool = False
    """It implies `images`."""
    pseudo: bool = False
    cases: Sequence[str] = ()
    split: str | None = None
    overwrite: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "images", self.images or self.deface)
        if isinstance(self.cases, str):
            object.__setattr__(self, "cases", [self.cases])


def run(services: Services, output: Path, options: ExportOptions, tell: Tell) -> Report:
    export, report = _Export(services, output, options), Report(table=output / MANIFEST)
    chosen = []
    with services.ledger.read() as db:
        role = role_named(options.split)
        for case in [cases.get(db, name) for name in dict.fromkeys(options.cases)] or cases.listed(
            db, with_excluded=True
        ):
            history = revisions.of_case(db, case)
            if role and case.role != role:
                continue
            if case.excluded and not options.cases:
                report.skipped[case.name] = "excluded; --case exports it all the same"
            elif export.shown(history) or (options.images and export.format != DATA_SET):
                chosen.append((case, history))
            else:
                report.skipped[case.name] = (
                    "no mask by a person; --pseudo adds the model's" if latest_pseudo(history) else "no mask"
                )
    if not chosen:
        none = "no case is in that split" if role else "the project has no cases"
        raise AntrumError(f"there is nothing to export: {next(iter(report.skipped.values()), none)}.")
    make_folder(output)
    if options.images or export.format == DATA_SET:
        _keep_faces_apart(output, deface=options.deface)
    earlier = read_table(output / MANIFEST, ["file_slice"], {}).values() if (output / MANIFEST).exists() else []
    rows: list[Sequence[object]] = []
    with closing(export.originals):
        for item, own in export.cases(chosen):
            report.items.append(item)
            rows += own
            tell(len(report.items), len(chosen))
    if rows:
        written = {row[COLUMNS.index("file")] for row in rows}
        rows = [[row.get(name, "") for name in COLUMNS] for row in earlier if row.get("file") not in written] + rows
        with outbox(output, overwrite=True) as folder:
            write_table(folder / MANIFEST, COLUMNS, rows)
    if rows and export.format == DATA_SET:
        count = len(list(output.glob("labelsTr/*.nii.gz")))
        with outbox(output, overwrite=options.overwrite or bool(earlier)) as folder:
            others = any(row.get("file") not in written for row in earlier)
            ignore = export.partly or (others and nnunet.has_ignore_label(output))
            nnunet.write_description(folder, export.structures, services.settings.modality, count=count, ignore=ignore)
    report.table = report.table if rows else None
    return report.checked()


def _keep_faces_apart(output: Path, *, deface: bool) -> None:
    """All of a folder's scans have a face, or none has."""
    if any(output.glob("images*/*.nii.gz")) and (output / DEFACED).exists() != deface:
        had = "with" if deface else "without"
        raise AntrumError(f"{output} holds scans {had} faces, and these would be mixed in. Give another output.")
    if deface:
        (output / DEFACED).write_text("The soft tissue of the face was removed from every scan in this folder.\n")
    else:
        (output / DEFACED).unlink(missing_ok=True)


class _Export:
    def __init__(self, services: Services, output: Path, options: ExportOptions) -> None:
        self.services, self.output, self.options = services, output, options
        self.format, self.partly = formats.checked_format(options.format), False
        with services.ledger.read() as db:
            self.structures = structures.listed(db)
            self.originals = _Originals(Identity(db), services.settings.modality)
        if options.deface and self.format == "dicom-seg":
            raise AntrumError("a DICOM SEG names its patient, so --deface would hide nothing. Choose another format.")
        if self.format == DATA_SET:
            nnunet.check_structures(self.structures)
            nnunet.check_folder(output, self.structures)

    def shown(self, history: list[Revision]) -> bool:
        return any(not r.excluded and (self.options.pseudo or r.source != "pseudo") for r in history)

    def cases(self, chosen: list[_Chosen]) -> Iterator[tuple[Item, list[Sequence[object]]]]:
        """What became of each, with its rows of the manifest."""
        if self.format == "dicom-seg":
            return map(self._case, sorted(chosen, key=lambda one: self.originals.container(one[0])))
        return in_threads(self._case, chosen)

    def _case(self, chosen: _Chosen) -> tuple[Item, list[Sequence[object]]]:
        (case, history), store = chosen, self.services.store
        item, rows, geometry = Item(case.name, "exported"), [], store.get_geometry(case.scan)
        try:
            with formats.writing(self.format), outbox(self.output, overwrite=self.options.overwrite, depth=2) as folder:
                if self.options.images and self.format != DATA_SET:
                    scan = self._scan(case, history)
                    (folder / "images").mkdir()
                    nifti.write(scan, folder / "images" / f"{case.name}.nii.gz", scan.voxels.min())
                if self.shown(history):
                    mask = compose(store, history, Box.whole(case.shape), pseudo=self.options.pseudo)
                    file = self._write(case, history, mask, geometry, folder, item)
                    rows = list(self._manifest(case, history, mask, geometry, file))
                    with self.services.ledger.write() as db:  # before the file appears, or it could come back unknown
                        exports.record(db, exports.Export(history[-1].id, _has_pseudo(mask.origin)))
                else:
                    item.notes.append("the scan alone, since it has no mask to export")
        except AntrumError as error:
            return Item(case.name, "failed", error=str(error)), []
        if (self.options.images or self._regular) and (note := resampling_note(geometry)):
            item.notes.append(note)
        return item, rows

    def _scan(self, case: Case, history: list[Revision]) -> Volume:
        scan = self.services.store.get_scan(case.scan)
        if not self.options.deface:
            return scan
        from antrum.imaging.face import defaced

        labels = compose(self.services.store, history, Box.whole(case.shape), pseudo=True).labels
        faceless = defaced(scan, self.services.settings.modality, labels > 0)
        if np.array_equal(faceless.voxels, scan.voxels):
            raise AntrumError("no face was found to remove. If the scan shows none, export it without --deface.")
        return faceless

    @property
    def _regular(self) -> bool:
        return self.format in formats.NEED_A_REGULAR_GRID

    def _write(
        self, case: Case, history: list[Revision], mask: Mask, geometry: Geometry, folder: Path, item: Item
    ) -> str:
        """Returns the file's path from the output folder."""
        # A structure that nobody labelled here is left out of the formats that list theirs.
        scope = {
            v: name
            for v, name in self.structures.items()
            if self.format == DATA_SET or any(v in s for s in mask.scopes)
        }
        complete = np.array([covering.issuperset(scope) for covering in mask.scopes])
        covered, disputed = np.empty(case.shape, bool), 0
        for plane, labels, coverage, origin in zip(covered, mask.labels, mask.coverage, mask.origin, strict=True):
            settled = origin != np.uint8(Origin.DISPUTED)
            plane[:] = (complete.take(coverage) | (labels > 0)) & settled
            disputed += settled.size - int(np.count_nonzero(settled))
        by_model = _has_pseudo(mask.origin)
        segmentation = Segmentation(
            Volume(mask.labels, geometry), scope, None if covered.all() else covered, None, PSEUDO_MARK * by_model
        )
        if disputed:
            item.notes.append(f"{disputed:,} voxels are disputed, and have the earlier of their two labels")
        if self.format == DATA_SET:
            self.partly |= segmentation.covered is not None
            scan = self._scan(case, history)
            return nnunet.write_case(segmentation, scan, case.name, folder, test=case.role == "test").as_posix()
        if segmentation.covered is not None:
            item.notes.append(f"partly labelled: {MANIFEST} says where zero is not background")
        (folder / "labels").mkdir()
        if self.format == "dicom-seg":
            segmentation = replace(segmentation, dicom=self.originals.series(case, geometry))
        formats.write_mask(self.format, segmentation, folder / "labels" / case.name)
        return f"labels/{case.name}{formats.WRITTEN[self.format]}"

    def _manifest(
        self, case: Case, history: list[Revision], mask: Mask, geometry: Geometry, file: str
    ) -> Iterator[Sequence[object]]:
        """Every one of the scan's own slices, and those that people drew in another plane."""
        guess = latest_pseudo(history) if self.options.pseudo else None
        grid = regular_grid(geometry) if self._regular else geometry
        for axis, makers in enumerate(slice_makers(history, case.shape)):
            places = grid.indices(geometry.points(np.outer(range(len(makers)), np.eye(3)[axis])))[:, axis].round()
            for index in np.flatnonzero((makers >= 0) | (axis == 0)).tolist():
                maker = history[makers[index]] if makers[index] >= 0 else guess
                about: tuple[object, ...] = ("unlabelled", "", "", "", "")
                if maker:
                    cut = Box.whole(case.shape).cut(axis, index).slices
                    used = (own for n, own in enumerate(mask.scopes) if (mask.coverage[cut] == n).any())
                    scope = frozenset.intersection(*used)
                    names = " | ".join(name for value, name in self.structures.items() if value in scope)
                    mixed = maker is not guess and _has_pseudo(mask.origin[cut])
                    about = (
                        maker.source + " and pseudo" * mixed,
                        names,
                        maker.author or "",
                        maker.model or "",
                        maker.id,
                    )
                yield (
                    case.name,
                    case.patient,
                    case.role or "",
                    file,
                    geometry.plane(axis),
                    index,
                    int(places[index]),
                    *about,
                )


def _has_pseudo(origin: np.ndarray) -> bool:
    return any((plane == np.uint8(Origin.PSEUDO)).any() for plane in origin)


class _Originals:
    """Opens cases' DICOM series again, since the project holds none of their identifiers.

    The last folder or archive stays open, so that one with many series is searched once. For one thread at a time.
    """

    def __init__(self, identity: Identity, modality: str) -> None:
        self._known, self._modality = identity.sources, modality
        self._opened, self._container, self._scans = ExitStack(), "", list[Source]()

    def container(self, case: Case) -> str:
        return known.container if (known := self._known.get(case.name)) else ""

    def series(self, case: Case, geometry: Geometry) -> Source:
        if not ((known := self._known.get(case.name)) and known.series):
            raise AntrumError(
                "a DICOM SEG refers to its series, and you did not import this case from one. Choose another format."
            )
        if known.container != self._container:
            self.close()
            if Path(known.container).exists():
                self._scans = self._opened.enter_context(discover(known.container, self._modality)).scans
            self._container = known.container
        for scan in (scan for scan in self._scans if scan.series and scan.series.uid == known.series):
            if scan.geometry and scan.geometry.to_json() == geometry.to_json():
                return scan
        raise AntrumError("its DICOM series is no longer where it was. Import it again from where it is now.")

    def close(self) -> None:
        self._container, self._scans = "", []
        self._opened.close()
