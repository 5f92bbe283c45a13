"""Opening the ledger, and its transactions."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path

import psutil
from sqlalchemy import Connection, create_engine, event, insert, inspect, make_url, select, text
from sqlalchemy.exc import ArgumentError, DatabaseError, IntegrityError

from antrum.errors import AntrumError
from antrum.ledger import schema

BUSY_SECONDS = 60
"""How long a write waits for another. Writes hold the lock for milliseconds."""

NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "afpfs", "afs", "lustre", "gpfs", "beegfs", "ceph", "9p", "webdav")
NETWORK_FUSE_SYSTEMS = ("fuse.sshfs", "fuse.glusterfs", "fuse.rclone", "fuse.s3fs", "fuse.gcsfuse", "fuse.ceph")


def refuse_network_folder(path: Path) -> None:
    """SQLite's locks do not hold across machines, and a broken lock loses writes."""
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.resolve().is_relative_to(mount.mountpoint)]
    kind = max(reversed(mounts), key=lambda mount: len(mount.mountpoint)).fstype if mounts else ""
    if kind.startswith(NETWORK_FILE_SYSTEMS + NETWORK_FUSE_SYSTEMS):
        raise AntrumError(
            f"{path} is on a network file system ({kind}), where SQLite can lose writes. "
            "Keep the project on a local disk."
        )


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # transactions are begun in Ledger._transaction, with the lock that they need
    # Without recursive triggers, INSERT OR REPLACE would delete rows past the triggers that forbid it.
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "recursive_triggers = ON"):
        connection.execute(f"PRAGMA {pragma}")


def project_id(db: Connection) -> str:
    """What tells this project from every other, wherever its folder is moved."""
    return str(db.scalar(select(schema.project.c.id)))


class Ledger:
    """The database. The other modules of this package are functions of a transaction from `read` or `write`."""

    def __init__(self, url: str, *, create: bool = False) -> None:
        try:
            address = make_url(url)
            self._sqlite = address.get_backend_name() == "sqlite"
            self._engine = create_engine(address, connect_args={"timeout": BUSY_SECONDS} if self._sqlite else {})
        except (ArgumentError, ImportError) as error:
            raise AntrumError(f"the ledger's URL {url!r} cannot be used: {error}.") from None
        if self._sqlite:
            file = Path(address.database or "")
            if not (create or file.is_file()):
                raise AntrumError(f"the ledger {file} is missing. Restore it from a backup.")
            refuse_network_folder(file.resolve().parent)
            event.listen(self._engine, "connect", _configure_sqlite)
        with self.read() as db:
            exists = inspect(db).has_table("alembic_version")
            version = db.scalar(text("SELECT version_num FROM alembic_version")) if exists else None
        if create and not exists:
            self._create()
        elif version is None:
            raise AntrumError(f"{address} holds no Antrum ledger.")
        elif version != schema.VERSION:
            raise AntrumError(f"this project's ledger has schema {version}, from a newer Antrum. Upgrade Antrum.")

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A consistent view, which blocks nobody."""
        with self._transaction("BEGIN") as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """All or nothing, one writer at a time, so that revision ids are in the order of their commits."""
        with self._transaction("BEGIN IMMEDIATE") as db:
            if not self._sqlite:
                db.execute(select(schema.project).with_for_update())
            yield db

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as db:
                if self._sqlite:
                    db.exec_driver_sql(begin)
                yield db
        except IntegrityError:
            raise
        except DatabaseError as error:
            raise AntrumError(f"the ledger at {self._engine.url} failed: {error.orig}.") from error

    def _create(self) -> None:
        from alembic import command
        from alembic.config import Config

        with self._transaction("BEGIN IMMEDIATE") as db:
            config = Config(attributes={"connection": db})
            config.set_main_option("script_location", str(resources.files("antrum_migrations")).replace("%", "%%"))
            command.upgrade(config, "head")
            db.execute(insert(schema.project).values(id=uuid.uuid4().hex))
