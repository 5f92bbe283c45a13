"""The pseudonym key, and the way back from cases to their sources. Both stay in the user's own data folder."""

import getpass
import hashlib
import hmac
import json
import os
import secrets
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path
from sqlalchemy import Connection, select, update

from antrum.errors import AntrumError
from antrum.ledger.schema import project

FOLDER_VARIABLE = "ANTRUM_USER_DATA"
PSEUDONYM_DIGITS = 10


@dataclass(frozen=True)
class Provenance:
    """Where a case came from. It identifies the patient."""

    case: str
    source: str
    """The scan's file or folder; for an archive's member, under the archive's path."""
    container: str
    """What to open to find the scan again: the archive, or else the file or folder."""
    name: str
    series: str = ""
    study: str = ""
    frame_of_reference: str = ""
    patient_id: str = ""
    person: str = ""


def default_author() -> str:
    return os.environ.get("ANTRUM_USER") or getpass.getuser()


class Identity:
    def __init__(self, db: Connection) -> None:
        row = db.execute(select(project)).one()
        self._fingerprint: str | None = row.key_fingerprint
        self.folder = Path(os.environ.get(FOLDER_VARIABLE) or user_data_path("antrum")).absolute() / "projects" / row.id

    def make_folder(self) -> Path:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.folder

    @cached_property
    def _key(self) -> bytes:
        file = self.folder / "key"
        if not self._fingerprint:
            with FileLock(self.make_folder() / "lock"):
                if not file.exists():
                    _append(file, secrets.token_hex(32))
        key = file.read_bytes().strip() if file.is_file() else b""
        self._check(key, self._fingerprint)
        return key

    def _check(self, key: bytes, fingerprint: str | None) -> None:
        if fingerprint and hashlib.sha256(key).hexdigest() != fingerprint:
            raise AntrumError(
                "this project's pseudonyms were made with another key, under which one patient would get two names. "
                f"Copy the folder {self.folder} from whoever imported first."
            )

    def pseudonym(self, kind: str, *identifiers: str) -> str:
        digest = hmac.new(self._key, json.dumps([kind, *identifiers]).encode(), "sha256")
        return f"{kind}-{digest.hexdigest()[:PSEUDONYM_DIGITS]}"

    def bind(self, db: Connection) -> None:
        """If the key was used, tie the project to it."""
        if "_key" in vars(self):
            self._check(self._key, db.scalar(select(project.c.key_fingerprint)))
            db.execute(update(project).values(key_fingerprint=hashlib.sha256(self._key).hexdigest()))

    @cached_property
    def sources(self) -> dict[str, Provenance]:
        """By case. The last line on a case stands, and one that a crash cut short is passed over."""
        file = self.folder / "sources.jsonl"
        lines = file.read_text().splitlines() if file.is_file() else []
        return {
            entry["case"]: Provenance(**entry) for entry in (json.loads(line) for line in lines if line.endswith('"}'))
        }

    def remember(self, provenance: Provenance) -> None:
        """A copy, such as an export's, does not displace a DICOM series or a file that is still there."""
        first = self.sources.get(provenance.case)
        if first and not provenance.series and (first.series or Path(first.container).exists()):
            return
        if first != provenance:
            _append(self.make_folder() / "sources.jsonl", "\n" + json.dumps(asdict(provenance)))
            self.sources[provenance.case] = provenance


def _append(file: Path, text: str) -> None:
    with open(file, "a", opener=lambda path, flags: os.open(path, flags, 0o600)) as opened:
        opened.write(text)
        opened.flush()
        os.fsync(opened.fileno())
