import shutil

import pytest

import running
from antrum import Project
from antrum.cluster import PrivateRay


@pytest.fixture
def no_ray(monkeypatch):
    monkeypatch.setattr(PrivateRay, "run", running.run_here)


@pytest.fixture(scope="session")
def sources(tmp_path_factory):
    return tmp_path_factory.mktemp("phantoms")


@pytest.fixture(scope="session")
def _imported(sources):
    project = running.phantom_project(sources)
    project.ledger.close()
    return project.folder


@pytest.fixture(scope="session")
def _first_round(_imported, tmp_path_factory):
    project = Project(shutil.copytree(_imported, tmp_path_factory.mktemp("first") / "sinus"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PrivateRay, "run", running.run_here)
        outcome = project.round(steps=60)
    project.ledger.close()
    return project.folder, outcome


@pytest.fixture
def imported(_imported, tmp_path):
    return Project(shutil.copytree(_imported, tmp_path / "sinus"))


@pytest.fixture
def first(_first_round):
    """The outcome of `trained`'s round."""
    return _first_round[1]


@pytest.fixture
def trained(_first_round, tmp_path):
    """A copy of a project after its first round."""
    return Project(shutil.copytree(_first_round[0], tmp_path / "sinus"))
