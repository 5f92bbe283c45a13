"""The project's models in MLflow."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
import yaml

from antrum.errors import AntrumError
from antrum.imaging.geometry import Volume

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion

CHAMPION = "champion"
LOADER = "antrum_workers.inference.pyfunc"
DATABASE = "mlflow.db"
ARTIFACTS = "mlartifacts"

_STORED_PATHS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "model_versions": ["source", "storage_location"],
}


class Segmenter(Protocol):
    """What the platform needs of `antrum_workers.inference.predictor.Predictor`, which it does not import."""

    structures: dict[int, str]
    modality: str

    def segment(self, scan: Volume) -> np.ndarray: ...


class Registry:
    def __init__(self, url: str | None, name: str | None) -> None:
        """With no `url`, MLflow's own settings apply. `name` is the model that a bare version or alias refers to."""
        self.url, self.name = url, name

    @contextmanager
    def client(self) -> Iterator["MlflowClient"]:
        from mlflow import MlflowClient
        from mlflow.exceptions import MlflowException

        logging.getLogger("mlflow").setLevel(logging.ERROR)
        try:
            yield MlflowClient(self.url, self.url)
        except MlflowException as error:
            raise AntrumError(f"MLflow: {error.message.splitlines()[0]}") from error

    @property
    def artifact_root(self) -> str | None:
        """Where an embedded registry keeps its files. A server decides that for itself."""
        if not (self.url or "").startswith("sqlite:///"):
            return None
        from sqlalchemy import make_url

        return Path(make_url(self.url or "").database or "").with_name(ARTIFACTS).as_uri()

    def champion(self) -> int | None:
        from mlflow.exceptions import MlflowException

        with self.client() as client:
            try:
                version = client.get_registered_model(self.name or "").aliases.get(CHAMPION)
            except MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
                return None
        return None if version is None else int(version)

    def load(self, model: str | int | Path | None) -> tuple[Segmenter, "ModelVersion | None"]:
        """A model's predictor, and its registry entry if it has one.

        Args:
            model: `models:/NAME@ALIAS`, `models:/NAME/VERSION`, a version, an alias or a model's folder. None is the
                champion.
        """
        if model is not None and (Path(str(model)) / "MLmodel").is_file():
            return _predictor(Path(str(model))), None
        entry = self._entry(CHAMPION if model is None else str(model))
        with self.client() as client:
            from mlflow.artifacts import download_artifacts

            source = client.get_model_version_download_uri(entry.name, entry.version)
            return _predictor(Path(download_artifacts(source, tracking_uri=self.url))), entry

    def _entry(self, model: str) -> "ModelVersion":
        name, which = self.name, model
        if model.startswith("models:/"):
            name, _, which = model.removeprefix("models:/").replace("@", "/").partition("/")
        if not (name and which.replace("-", "_").replace("_", "").isalnum()):
            raise AntrumError(
                f"{model!r} names no model. Give a version, models:/NAME@champion, or a folder that holds an MLmodel file."
            )
        if (name, which) == (self.name, CHAMPION) and self.champion() is None:
            raise AntrumError("the project has no model yet. Train one with `antrum train` or `antrum round`.")
        with self.client() as client:
            if which.isdecimal():
                return client.get_model_version(name, which)
            return client.get_model_version_by_alias(name, which)


def _predictor(folder: Path) -> Segmenter:
    """Loads Antrum's own flavour and no other, since others unpickle."""
    flavour = yaml.safe_load((folder / "MLmodel").read_bytes()).get("flavors", {}).get("python_function", {})
    if flavour.get("loader_module") != LOADER:
        raise AntrumError(f"{folder} holds an MLflow model, but not one of Antrum's.")
    return import_module(LOADER)._load_pyfunc(folder / flavour["data"]).predictor


def follow_move(folder: Path) -> None:
    """MLflow stores absolute paths. Point those of a project that was moved or copied at its new place."""
    if not (folder / DATABASE).is_file():
        return
    here = (folder / ARTIFACTS).as_uri()
    with closing(sqlite3.connect(folder / DATABASE, timeout=60)) as db, db:
        if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'model_versions'").fetchone():
            return
        roots = db.execute(
            "SELECT artifact_location FROM experiments WHERE artifact_location LIKE ?", [f"%/{ARTIFACTS}"]
        )
        for old in {root for (root,) in roots} - {here}:
            for table, columns in _STORED_PATHS.items():
                for column in columns:
                    db.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", [old, here])
