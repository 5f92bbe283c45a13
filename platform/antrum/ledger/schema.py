"""The ledger's tables. A change here needs a revision in migrations/ and a new `VERSION`."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    ColumnElement,
    DateTime,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    TypeDecorator,
    false,
    func,
    select,
)

VERSION = "0001"
PROJECT_SPLIT = "project"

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

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def now() -> datetime:
    return datetime.now(UTC)


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _created() -> Column[datetime]:
    return Column("created", Moment, nullable=False, default=now)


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
    Column("folded", String, nullable=False, unique=True),  # the name, with letter case folded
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
    Column("slices", Integer, nullable=False),  # that people had labelled for training by then
    Column("seconds", Float, nullable=False),  # that they had spent in the editor by then
    Column("state", String, nullable=False),
    Column("error", String),
    Column("result", JSON),
    Column("ended", Moment),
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
    Column("predictions", String),  # of the validation cases, in the store
    _created(),
)

promotions = Table(  # every move of the champion's alias
    "promotions",
    metadata,
    _id(),
    Column("version", ForeignKey("models.version"), nullable=False),
    Column("back_to", Integer),  # where rolling it back leads
    Column("newest", Integer, nullable=False),  # the newest version at the time
    Column("author", String),  # none: a job, by its validation score
    _created(),
)

queue = Table(
    "queue",
    metadata,
    _id(),
    _case(),
    Column("box", JSON, nullable=False),
    Column("kind", String, nullable=False),
    Column("reason", String, nullable=False),
    Column("job", ForeignKey("jobs.id")),
    Column("state", String, nullable=False, default="open"),
    Column("cause", ForeignKey("revisions.id"), index=True),  # the save that is disputed, or wants a second reader
    Column("answer", ForeignKey("revisions.id"), index=True),
    Column("holder", String, index=True),
    Column("held_until", Moment),
    _created(),
    Index("ix_queue_waiting", "state", "kind"),
    CheckConstraint("kind IN ('label', 'dispute', 'second', 'audit')", name="kind"),
    CheckConstraint("state IN ('open', 'done', 'skipped', 'replaced')", name="state"),
)

skips = Table(
    "skips",
    metadata,
    Column("item", ForeignKey("queue.id"), primary_key=True),
    Column("author", String, primary_key=True),
    Column("seconds", Float, nullable=False),
    _created(),
)

flags = Table(
    "flags",
    metadata,
    _id(),
    Column("key", String, nullable=False, unique=True),
    _case(),
    Column("box", JSON, nullable=False),
    Column("author", String, nullable=False),
    Column("comment", String, nullable=False),
    Column("resolved_by", String),
    _created(),
)

users = Table(
    "users",
    metadata,
    Column("name", String, primary_key=True),
    Column("role", String, nullable=False),
    Column("token", String, unique=True),  # its SHA-256; none once it is revoked
    _created(),
    CheckConstraint("role IN ('reviewer', 'admin')", name="role"),
)

tallies = Table(  # follows from a case's revisions, and is kept so that counting reads none of them
    "tallies",
    metadata,
    Column("case_id", ForeignKey("cases.id"), primary_key=True),
    Column("manual", Integer, nullable=False),
    Column("corrected", Integer, nullable=False),
    Column("pseudo", Integer, nullable=False),
    Column("unlabelled", Integer, nullable=False),
    Column("seconds", Float, nullable=False),
)


def _latest(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    latest = select(exclusions.c.excluded).where(*conditions).order_by(exclusions.c.id.desc()).limit(1)
    return func.coalesce(latest.scalar_subquery(), false())


CASES_WITH_ROLES = cases.outerjoin(
    assignments, (assignments.c.patient == cases.c.patient) & (assignments.c.split == PROJECT_SPLIT)
)
CASE_EXCLUDED = _latest(exclusions.c.case_id == cases.c.id, exclusions.c.revision.is_(None))
REVISION_EXCLUDED = _latest(exclusions.c.revision == revisions.c.id)
