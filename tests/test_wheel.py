"""The wheel, installed outside the checkout, with the dependencies of this environment."""

import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from running import PATIENCE_SECONDS

CHECKOUT = Path(__file__).parents[1]
SOURCES = ("platform", "workers", "dashboard", "migrations", "configs")

PULL = """
import sys, pathlib, mlflow
mlflow.set_tracking_uri("sqlite:///antrum-demo/mlflow.db")
model = mlflow.pyfunc.load_model("models:/antrum-demo@champion")
print(model.predict(pathlib.Path("antrum-demo/phantoms/test/images/phantom-200")).shape, sys.modules["antrum"].__file__)
"""


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment's folder and its site-packages."""
    folder = tmp_path_factory.mktemp("wheel")
    for name in SOURCES:
        shutil.copytree(CHECKOUT / name, folder / "source" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, folder / "source")
    pip, alone = [sys.executable, "-m", "pip", "--disable-pip-version-check"], ["--no-deps", "--no-index"]
    run(*pip, "wheel", *alone, "--no-build-isolation", "--wheel-dir", folder, folder / "source")
    venv.create(folder / "env", symlinks=True)
    run(*pip, "--python", folder / "env" / "bin" / "python", "install", *alone, *folder.glob("*.whl"))
    (packages,) = (folder / "env").glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(site.getsitepackages()[0])
    return folder / "env", packages


def test_the_wheel_holds_every_source_file(installed):
    def names(folders):
        return sorted(f.name for folder in folders for f in folder.rglob("*.*") if f.suffix != ".pyc")

    packages = [folder for folder in installed[1].glob("antrum*") if not folder.suffix]
    assert names(packages) == names(CHECKOUT / name for name in SOURCES)


def test_the_demo_runs_from_the_wheel_and_mlflow_loads_its_model(installed, tmp_path):
    output = run(installed[0] / "bin" / "antrum", "demo", "--steps", "4", "--no-review", cwd=tmp_path)
    assert "Phantom scores on test patients" in output
    assert "Queued 20 slices" in output
    assert run(installed[0] / "bin" / "python", "-c", PULL, cwd=tmp_path).startswith(f"(40, 128, 128) {installed[1]}")
