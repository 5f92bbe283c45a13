from types import SimpleNamespace

import psutil
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy.exc import IntegrityError

import making
from antrum import AntrumError, Project
from antrum.ledger import cases, schema, structures


@pytest.mark.parametrize(
    "statement",
    [
        *(f"DELETE FROM {table}" for table in ("revisions", "assignments", "exclusions", "models", "cases")),
        "UPDATE revisions SET author = 'x'",
        "UPDATE assignments SET role = 'train'",
        "UPDATE exclusions SET excluded = 0",
        "UPDATE models SET patients = '[]'",
        "UPDATE cases SET scan = 'x'",
        "INSERT OR REPLACE INTO assignments SELECT split, patient, 'train', by_user, created FROM assignments",
    ],
)
def test_the_database_itself_refuses_to_rewrite_history(project, statement):
    case = making.case(project, role="test")
    making.exclude(project, case, making.pseudo(project, case, 1))
    with pytest.raises(IntegrityError, match=r"only ever added|never change"), project.ledger.write() as db:
        db.exec_driver_sql(statement)


def test_the_migrations_build_the_schema_that_the_code_uses(project):
    with project.ledger.read() as db:
        context = MigrationContext.configure(db)
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.VERSION


def test_a_newer_schema_is_refused(project):
    with project.ledger.write() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(AntrumError, match="newer Antrum"):
        Project(project.folder)


def mount(monkeypatch, kinds):
    mounts = [SimpleNamespace(mountpoint=str(point), fstype=kind) for point, kind in kinds.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)


@pytest.mark.parametrize("kind", ["nfs4", "cifs", "fuse.sshfs"])
def test_sqlite_on_a_network_file_system_is_refused(tmp_path, monkeypatch, kind):
    mount(monkeypatch, {"/": "ext4", tmp_path: kind})
    with pytest.raises(AntrumError, match="network file system"):
        Project.init(tmp_path / "p", {1: "bone"})


def test_a_local_disk_mounted_inside_a_network_one_is_accepted(project, monkeypatch):
    mount(monkeypatch, {"/": "nfs", project.folder: "ext4"})
    assert Project(project.folder).folder == project.folder


@pytest.mark.parametrize(("content", "cause"), [(None, "missing"), (b"", "no Antrum"), (b"x" * 5000, "not a database")])
def test_a_lost_ledger_is_reported_and_not_made_anew(project, content, cause):
    project.ledger.close()
    (file := project.folder / "ledger.db").unlink()
    if content is not None:
        file.write_bytes(content)
    with pytest.raises(AntrumError, match=cause):
        Project(project.folder)


def test_a_folder_may_have_characters_that_are_special_in_a_url(tmp_path):
    project = Project.init(tmp_path / "50%41 ? #[ü]", {1: "bone"})
    assert project.store.get_scan(making.case(project).scan).voxels.shape == making.SHAPE
    assert list(tmp_path.iterdir()) == [project.folder]


def test_a_write_that_fails_leaves_nothing(project):
    with pytest.raises(AntrumError, match="already a structure"), project.ledger.write() as db:
        structures.add(db, "nerve")
        structures.add(db, "Bone")
    with project.ledger.read() as db:
        assert structures.listed(db) == {1: "bone", 2: "septum"}


def test_a_renamed_structure_keeps_its_value(project):
    with project.ledger.write() as db:
        structures.rename(db, "BONE", "wall")
        assert structures.listed(db) == {1: "wall", 2: "septum"}


def test_the_same_scan_is_refused_under_another_name(project):
    scan = making.case(project).scan
    with pytest.raises(AntrumError, match="as case 'a'"), project.ledger.write() as db:
        cases.add(db, "b", patient="b", scan=scan, fingerprint=scan, shape=making.SHAPE, attributes={})


def test_a_name_never_gets_another_scan_in_any_letter_case(project):
    making.case(project, "Ärzte")
    with pytest.raises(AntrumError, match="scans never change"):
        making.case(project, "ärzte")


@pytest.mark.parametrize("name", [" ", "a/b", "..", "a\nb", "x" * 201])
def test_a_name_that_cannot_be_a_files_is_refused(project, name):
    with pytest.raises(AntrumError, match="name"):
        making.case(project, name)
