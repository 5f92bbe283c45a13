"""What all tests share. A test that needs more than Python skips with a reason, and fails for it in CI."""

import os
import signal
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import antrum_workers  # noqa: F401  (before any test loads torch)
from antrum import Project
from antrum.cli.main import main

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
PRETRAINED = ("timm/vgg16.tv_in1k", "timm/resnet50.a1_in1k", "facebook/sam-vit-base")


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a process, as do all that start Ray: its Jobs API mistakes another local Ray for its own."""
    for item in items:
        starts_ray = item.path.parent.name == "jobs" or item.path.name in ("test_wheel.py", "test_pages.py")
        item.add_marker(pytest.mark.xdist_group("ray" if starts_ray else f"{item.path.parent.name}.{item.path.stem}"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def own_user_folders(tmp_path_factory):
    """Pseudonym keys go to a scratch folder, and no test reaches a Ray or an MLflow of the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANTRUM_USER_DATA", str(tmp_path_factory.mktemp("user-data")))
        for name in [name for name in os.environ if name.startswith(("RAY_", "MLFLOW_TRACKING", "MLFLOW_REGISTRY"))]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the real scans in ../shared/data, beside the checkout")
    return SHARED_DATA


@pytest.fixture
def project(tmp_path):
    return Project.init(tmp_path / "project", {1: "bone", 2: "septum"})


@pytest.fixture
def antrum(project, capsys, monkeypatch):
    """Runs the command on `project`, in this process. Any error that is not meant for users escapes."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.delenv("ANTRUM_DEBUG", raising=False)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["antrum", "-C", str(project.folder), *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Ran(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def hugging_face():
    """Pretrained models come from Hugging Face's cache, and tests download nothing."""
    from huggingface_hub import constants, try_to_load_from_cache

    if not all(isinstance(try_to_load_from_cache(name, "model.safetensors"), str) for name in PRETRAINED):
        pytest.skip("needs pretrained models. Download them with `make pretrained`")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "HF_HUB_OFFLINE", True)
        yield
