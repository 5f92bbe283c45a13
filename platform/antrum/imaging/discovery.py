"""Finding the scans and masks under a path: a file, a folder, a zip or a DICOMDIR."""

import os
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from antrum.errors import AntrumError
from antrum.imaging import archives, formats, layouts
from antrum.imaging.geometry import Volume
from antrum.imaging.limits import check_files
from antrum.imaging.naming import SCAN_WORDS, core, names_a_mask, words
from antrum.imaging.sources import Source
from antrum.parallel import in_parallel

HEADERS_PER_TASK = 500
FEWEST_HEADERS_TO_SHARE = 4000
"""Fewer are read before other processes would have started."""
PROJECT_FOLDERS = ("store", "mlartifacts", "logs")
RAW_DATA = (".raw", ".zraw", ".raw.gz")
SIGNATURES = {b"PK\x03\x04": ".zip", b"NRRD": ".nrrd", b"ObjectType": ".mha", b"NDims": ".mha", b"\x89PNG": "-0.png"}


@dataclass
class Found:
    root: Path
    """The folder that places are counted from."""
    sources: list[Source] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each other file is no scan or mask, by place."""
    unpacked: dict[Path, Path] = field(default_factory=dict)
    """The archive that each temporary folder holds."""

    @property
    def scans(self) -> list[Source]:
        return [source for source in self.sources if not source.is_mask]

    @property
    def masks(self) -> list[Source]:
        return [source for source in self.sources if source.is_mask]

    def origin(self, path: Path) -> Path:
        """Where a file really lies: for an archive's member, under the archive's own path."""
        if folder := next((above for above in (path, *path.parents) if above in self.unpacked), None):
            return self.unpacked[folder] / path.relative_to(folder)
        return path

    def place(self, path: Path) -> str:
        return self.origin(path).relative_to(self.root).as_posix()


@contextmanager
def discover(path: str | Path, modality: str, scratch: Path | None = None) -> Iterator[Found]:
    """Archives are unpacked under `scratch`, by default the system's temporary folder, until the block ends."""
    start = Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100 (a link keeps its own name)
    if not start.exists():
        raise AntrumError(f"there is no file or folder {path}.")
    if start.name.upper() == "DICOMDIR":
        start = start.parent
    found = Found(start if start.is_dir() else start.parent)
    with tempfile.TemporaryDirectory(prefix="antrum-", dir=scratch) as temporary:
        search = _Search(found, Path(temporary))
        if start.is_dir():
            search.walk(start)
        else:
            search.add(start, "")
        search.finish(modality, lone=start.is_file() and not found.unpacked)
        yield found


def read_only_scan(path: Path, modality: str) -> Volume:
    with discover(path, modality) as found:
        if len(scans := used_scans(found, path)) > 1:
            raise AntrumError(
                f"{path} holds {len(scans)} scans, such as {scans[0].place} and {scans[1].place}. Give one."
            )
        return formats.read_scan(scans[0])


def read_scan_bytes(content: bytes, modality: str) -> Volume:
    """A NIfTI, NRRD, MetaImage or DICOM file, or a zip of a DICOM series."""
    extension = next((known for start, known in SIGNATURES.items() if content.startswith(start)), ".nii")
    with tempfile.TemporaryDirectory(prefix="antrum-") as folder:
        (file := Path(folder, "scan" + (".dcm" if content[128:132] == b"DICM" else extension))).write_bytes(content)
        return read_only_scan(file, modality)


def used_scans(found: Found, path: str | Path) -> list[Source]:
    """The scans to take by default, of which there is at least one. A file given alone is a scan whatever its name."""
    lone = (
        len(found.sources) == 1 and found.sources[0].format in ("nifti", "nrrd", "metaimage") and Path(path).is_file()
    )
    if scans := found.sources if lone else [scan for scan in found.scans if not scan.unused]:
        return scans
    raise nothing_found(found, path)


def nothing_found(found: Found, path: str | Path) -> AntrumError:
    reasons = Counter([*found.skipped.values(), *(source.unused or "a mask" for source in found.sources)])
    seen = "; ".join(f"{reason} ({count})" for reason, count in reasons.most_common(3)) or "no files"
    return AntrumError(f"there is no scan in {path}, only: {seen}. Antrum reads DICOM, NIfTI, NRRD, MetaImage and PNG.")


class _Search:
    def __init__(self, found: Found, temporary: Path) -> None:
        self.found, self.temporary = found, temporary
        self.unpacker, self.files, self.folders = archives.Unpacker(), 0, set[tuple[int, int]]()
        self.dicom: list[str] = []
        self.pictures: dict[tuple[Path, str], dict[int, str]] = defaultdict(dict)

    def walk(self, top: Path, archive: str = "") -> None:
        def unlisted(error: OSError) -> None:
            self._refuse(Path(error.filename), f"the folder cannot be read: {error.strerror}.")

        listed: list[tuple[str, list[str]]] = []  # first, so that too many files are refused before any is opened
        for folder, below, names in os.walk(top, onerror=unlisted, followlinks=True):
            status = Path(folder).stat()
            if (status.st_dev, status.st_ino) in self.folders:  # reached again through a link
                below.clear()
                continue
            self.folders.add((status.st_dev, status.st_ino))
            own = PROJECT_FOLDERS if "ledger.db" in names else ()
            below[:] = sorted(name for name in below if not name.startswith(".") and name not in own)
            self.files += len(names)
            check_files(self.files)
            listed.append((folder, names))
        for folder, names in listed:
            for name in sorted(names):
                self.add(Path(folder, name), archive)

    def add(self, file: Path, archive: str) -> None:
        found, (name, format) = self.found, formats.split_name(file.name)
        if file.name.startswith("."):
            found.skipped[found.place(file)] = "a hidden file"
        elif not file.is_file():
            self._refuse(file, "it is not a plain file, or is a link to nothing.")
        elif file.suffix.lower() in archives.EXTENSIONS and not archive:
            self._unpack(file)
        elif format == "png":
            numbered = re.fullmatch(r"(.*?)(\d{1,9})(\D*)", name)
            if not numbered or archive == ".mrb":
                found.skipped[found.place(file)] = "a picture that is no numbered slice"
            elif self.pictures[file.parent, f"{numbered[1]}*{numbered[3]}"].setdefault(
                int(numbered[2]), str(file)
            ) != str(file):
                self._refuse(file, f"another picture of its stack also has the number {int(numbered[2])}.")
        elif format:
            place = found.place(file)
            found.sources.append(Source(format, file, place, name, format == "slicer" or names_a_mask(place)))
        elif file.name.lower().endswith(RAW_DATA):
            found.skipped[found.place(file)] = "bare voxels, which are read through their header"
        else:
            self._add_by_content(file)

    def finish(self, modality: str, *, lone: bool) -> None:
        found = self.found
        for (folder, pattern), files in self.pictures.items():
            place, stem = found.place(folder / f"{pattern}.png"), re.sub(r"-index-\*$|\*", "", pattern).strip("-_ .")
            name = stem if any(not word.isdecimal() for word in core(stem)) or not core(folder.name) else folder.name
            name = re.sub(rf"[-_ ]+({'|'.join(SCAN_WORDS)})$", "", name, flags=re.IGNORECASE)
            source = Source("png", folder, place, name, names_a_mask(place.replace("*", "0")), pictures=files)
            source.unused = "a lone picture" if len(files) == 1 and not (lone or source.is_mask) else None
            found.sources.append(source)
        if self.dicom:
            self._add_dicom(modality)
        found.sources.sort(
            key=lambda source: [word.zfill(12) if word.isdecimal() else word for word in words(source.place)]
        )
        layouts.apply(found.sources, found.unpacked)

    def _refuse(self, path: Path, problem: str) -> None:
        place = self.found.place(path)
        self.found.sources.append(
            Source("nifti", path, place, formats.split_name(path.name)[0], names_a_mask(place), problem)
        )

    def _unpack(self, archive: Path) -> None:
        folder = self.temporary / str(len(self.found.unpacked)) / archive.stem
        self.found.unpacked[folder] = archive
        try:
            self.unpacker.unpack(archive, folder)
        except AntrumError as error:
            self._refuse(archive, str(error))
        else:
            self.walk(folder, archive.suffix.lower())

    def _add_by_content(self, file: Path) -> None:
        try:
            with file.open("rb") as opened:
                start = opened.read(132)
        except OSError as error:
            return self._refuse(file, f"the file cannot be read: {error.strerror}.")
        # Without a preamble, a file begins with an element of group 2 or 8.
        if (
            start[128:] == b"DICM"
            or re.match(rb"[\x02\x08]\x00.\x00", start, re.DOTALL)
            or file.suffix.lower() == ".dcm"
        ):
            self.dicom.append(str(file))
        else:
            nested = file.suffix.lower() in archives.EXTENSIONS
            self.found.skipped[self.found.place(file)] = (
                "an archive inside another" if nested else "not a scan or a mask"
            )
        return None

    def _add_dicom(self, modality: str) -> None:
        from antrum.imaging.formats import dicom_series
        from antrum.imaging.formats.dicom_headers import Header, read_headers

        found, damaged = self.found, []
        batches = [
            self.dicom[first : first + HEADERS_PER_TASK] for first in range(0, len(self.dicom), HEADERS_PER_TASK)
        ]

        def slices() -> Iterator[Header]:
            for headers in in_parallel(
                read_headers, batches, most=None if len(self.dicom) >= FEWEST_HEADERS_TO_SHARE else 1
            ):
                for header in headers:
                    if header.kind == "dicom":
                        yield header
                        continue
                    file = Path(header.file)
                    if header.kind == "damaged":
                        damaged.append(header)
                    elif header.series:
                        found.sources.append(
                            Source(header.kind, file, found.place(file), file.stem, True, series=header.series)
                        )
                    else:
                        found.skipped[found.place(file)] = header.kind

        scans = list(dicom_series.stacks(slices(), found.place))
        sharing, seen = Counter(scan.place for scan in scans), Counter[str]()
        for scan in scans:
            if sharing[scan.place] > 1 and scan.series:
                place = f"{scan.place}#{scan.series.number}"
                seen[place] += 1
                scan.place = place if seen[place] == 1 else f"{place}.{seen[place]}"
        strays = (Path(header.file) for header in damaged if not dicom_series.blame(header, scans))
        for file in {file.parent: file for file in strays}.values():
            self._refuse(file, "this DICOM file is cut short or damaged. Copy it again.")
        dicom_series.choose_defaults(scans, modality)
        found.sources += scans
