"""The ledger's tables. A change here needs a revision in migrations/ and a new `VERSION`."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    DateTime,
    Dialect,
    Float,
    ForeignKey,
    Integer,
    MetaData,
    String,
    Table,
    TypeDecorator,
)

VERSION = "0001"

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no time zone, so none is stored on any database."""

    impl = DateTime
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _created() -> Column[datetime]:
    return Column("created", Moment, nullable=False, default=lambda: datetime.now(UTC).replace(tzinfo=None))


def _case() -> Column[int]:
    return Column("case_id", ForeignKey("cases.id"), nullable=False, index=True)


project = Table(
    "project",
    metadata,
    Column("id", String, primary_key=True),
    Column("key_fingerprint", String),  # of the pseudonym key that the first DICOM import used
    _created(),
)

structures = Table(
    "structures",
    metadata,
    Column("value", Integer, primary_key=True, autoincrement=False),
    Column("name", String, nullable=False, unique=True),
    Column("late", Boolean, nullable=False),  # added when the project already had masks
)

cases = Table(
    "cases",
    metadata,
    _id(),
    Column("name", String, nullable=False, unique=True),
    Column("patient", String, nullable=False, index=True),
    Column("scan", String, nullable=False),
    Column("fingerprint", String, nullable=False, unique=True),
    Column("shape", JSON, nullable=False),
    Column("attributes", JSON, nullable=False),
    _created(),
)

assignments = Table(
    "assignments",
    metadata,
    Column("split", String, primary_key=True),
    Column("patient", String, primary_key=True),
    Column("role", String, nullable=False),
    Column("by_user", Boolean, nullable=False),
    _created(),
    CheckConstraint("role IN ('train', 'validation', 'test')", name="role"),
)

held_out_slices = Table(
    "held_out_slices",
    metadata,
    _id(),
    _case(),
    Column("box", JSON, nullable=False),
    Column("released", Boolean, nullable=False, default=False),  # given to training, so never a check again
)

revisions = Table(
    "revisions",
    metadata,
    _id(),
    Column("key", String, nullable=False, unique=True),  # makes a save that is sent twice count once
    _case(),
    Column("source", String, nullable=False),
    Column("parent", ForeignKey("revisions.id")),
    Column("author", String),
    Column("model", ForeignKey("models.version")),
    Column("structures", JSON, nullable=False),
    Column("parts", JSON, nullable=False),
    Column("changed", BigInteger, nullable=False),
    Column("note", String, nullable=False),
    Column("seconds", Float),
    _created(),
    CheckConstraint("source IN ('manual', 'pseudo', 'corrected')", name="source"),
    CheckConstraint(
        "(source = 'pseudo' AND model IS NOT NULL) OR (source <> 'pseudo' AND author IS NOT NULL)", name="maker"
    ),
    sqlite_autoincrement=True,
)

exclusions = Table(
    "exclusions",
    metadata,
    _id(),
    _case(),
    Column("revision", ForeignKey("revisions.id"), index=True),  # none: the whole case
    Column("excluded", Boolean, nullable=False),  # the latest row for a case or revision decides
    Column("author", String, nullable=False),
    Column("reason", String, nullable=False),
    _created(),
)

exports = Table(  # what went out, so that an edited copy that comes back is compared with the right thing
    "exports",
    metadata,
    Column("revision", ForeignKey("revisions.id"), primary_key=True),  # the case's newest at the time
    Column("pseudo", Boolean, primary_key=True),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", String, primary_key=True),
    Column("kind", String, nullable=False),
    Column("request", JSON, nullable=False),
    Column("snapshot", String, nullable=False),
    Column("last_revision", Integer, nullable=False),  # no model can have seen a later one
    Column("state", String, nullable=False),
    Column("error", String),
    Column("result", JSON),
    _created(),
)

models = Table(
    "models",
    metadata,
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("job", ForeignKey("jobs.id"), nullable=False, unique=True),
    Column("parent", ForeignKey("models.version")),
    Column("snapshot", String, nullable=False),
    Column("content", String, nullable=False),  # the model file, in the store
    Column("patients", JSON, nullable=False),  # whose voxels trained this version itself
    _created(),
)

queue = Table(
    "queue",
    metadata,
    _id(),
    _case(),
    Column("box", JSON, nullable=False),
    Column("reason", String, nullable=False),
    Column("blind", Boolean, nullable=False),
    Column("job", ForeignKey("jobs.id")),
    Column("state", String, nullable=False, default="open", index=True),
    Column("revision", ForeignKey("revisions.id")),  # once done, its answer; before, the save that raised a dispute
    _created(),
    CheckConstraint("state IN ('open', 'done', 'skipped', 'replaced')", name="state"),
)
