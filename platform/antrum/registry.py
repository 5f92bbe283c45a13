"""The project's models in MLflow."""

import logging
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np
import yaml
from sqlalchemy import URL, make_url

from antrum.errors import AntrumError, unknown
from antrum.imaging.geometry import Volume

if TYPE_CHECKING:
    from mlflow import MlflowClient

CHAMPION = "champion"
LOADER = "antrum_workers.inference.pyfunc"
WAYS = ("network", "propagation", "alignment")
"""In the last two, an atlas model's labels are carried over to a scan: warped, or only aligned."""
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

    def by(self, way: str, atlases: int | None = None) -> "Segmenter": ...


def way_named(way: str | None, atlases: int | None) -> str:
    """A number of atlases implies propagation."""
    if (way := (way or ("network" if atlases is None else "propagation")).lower()) not in WAYS:
        raise unknown("way to predict", way, WAYS)
    if way == "network" and atlases is not None:
        raise AntrumError("the segmentation network uses no atlases. Leave out --atlases, or give --by propagation.")
    return way


def sqlite_url(file: Path) -> str:
    return URL.create("sqlite", database=str(file)).render_as_string()


class Registry:
    def __init__(self, url: str | None, name: str | None) -> None:
        """With no `url`, MLflow's own settings apply. `name` is the model that a bare version or alias refers to."""
        self.url, self.name = url, name
        self._file = Path(make_url(url).database or "").absolute() if url and url.startswith("sqlite:///") else None

    @contextmanager
    def client(self) -> Iterator["MlflowClient"]:
        from mlflow import MlflowClient
        from mlflow.exceptions import MlflowException

        logging.getLogger("mlflow").setLevel(logging.ERROR)
        try:
            yield MlflowClient(self.url, self.url)
        except MlflowException as error:
            raise AntrumError(f"MLflow: {error.message.splitlines()[0]}") from error

    def connect(self) -> None:
        """Load MLflow and reach the registry. An embedded one's tables are made aside, as a half-made set is fatal."""
        if self._file and not self._file.exists():
            draft = self._file.with_name(f".{self._file.name}.new")
            for stale in self._file.parent.glob(f"{draft.name}*"):
                stale.unlink()
            with Registry(sqlite_url(draft), self.name).client() as client:
                client.search_registered_models(max_results=1)
            draft.replace(self._file)
        with self.client() as client:
            client.search_registered_models(max_results=1)

    @property
    def artifact_root(self) -> str | None:
        """Where an embedded registry keeps its files. A server decides that for itself."""
        return self._file.with_name(ARTIFACTS).as_uri() if self._file else None

    def champion(self) -> int | None:
        return self._alias(CHAMPION)

    def crown(self, version: int) -> None:
        with self.client() as client:
            client.set_registered_model_alias(self.name or "", CHAMPION, str(version))

    def own_version(self, model: str | int | Path | None) -> int | None:
        """The version of the project's model that `model` names, or None if it names some other model.

        Args:
            model: `models:/NAME@ALIAS`, `models:/NAME/VERSION`, a version, an alias, or a model's folder or file.
                None is the champion.
        """
        if _is_folder(model) or _is_file(model):
            return None
        name, which = self._parsed(model)
        if name != self.name:
            return None
        if (version := int(which) if which.isdecimal() else self._alias(which)) is None:
            raise AntrumError(
                "the project has no champion yet. Train a model with `antrum train` or `antrum round`."
                if which == CHAMPION
                else f"{which!r} is no alias of the project's model, and no folder that holds an MLmodel file."
            )
        return version

    def load(self, model: str | int | Path | None) -> Segmenter:
        return predictor_from(self.content(model))

    def content(self, model: str | int | Path | None) -> bytes:
        """The file of any model that `own_version` takes, through MLflow."""
        if _is_file(model):
            return Path(str(model)).read_bytes()
        if _is_folder(model):
            return _content(Path(str(model)))
        name, which = self._parsed(model)
        with self.client() as client:
            from mlflow.artifacts import download_artifacts

            version = which if which.isdecimal() else client.get_model_version_by_alias(name, which).version
            source = client.get_model_version_download_uri(name, version)
            return _content(Path(download_artifacts(source, tracking_uri=self.url)))

    def _parsed(self, model: str | int | Path | None) -> tuple[str, str]:
        name, which = self.name, CHAMPION if model is None else str(model)
        if which.startswith("models:/"):
            name, _, which = which.removeprefix("models:/").replace("@", "/").partition("/")
        if not (name and re.fullmatch(r"[\w-]+", which, re.ASCII)):
            raise AntrumError(
                f"{str(model)!r} names no model. Give a version, models:/NAME@champion, "
                "an MLflow model's folder or a .safetensors file."
            )
        return name, which

    def _alias(self, alias: str) -> int | None:
        """An embedded registry is read directly, since loading MLflow takes seconds."""
        if self._file:
            query = "SELECT version FROM registered_model_aliases WHERE name = ? AND alias = ?"
            with _embedded(self._file) as db:
                row = db and db.execute(query, [self.name, alias]).fetchone()
            return int(row[0]) if row else None
        with self.client() as client:
            found = client.search_registered_models(f"name = '{self.name}'")
            version = client.get_registered_model(self.name or "").aliases.get(alias) if found else None
        return None if version is None else int(version)


def _is_folder(model: str | int | Path | None) -> bool:
    return model is not None and (Path(str(model)) / "MLmodel").is_file()


def _is_file(model: str | int | Path | None) -> bool:
    return str(model).endswith(".safetensors")


@contextmanager
def _embedded(file: Path) -> Iterator[sqlite3.Connection | None]:
    """None until MLflow has made its tables."""
    if not file.is_file():
        yield None
        return
    with closing(sqlite3.connect(file, timeout=60)) as db, db:
        yield (
            db if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'registered_model_aliases'").fetchone() else None
        )


def predictor_from(content: bytes) -> Segmenter:
    """Of a model file's bytes."""
    return import_module(LOADER).load_predictor(content)


def _content(folder: Path) -> bytes:
    """Of Antrum's own flavour and no other, since others unpickle."""
    flavour = yaml.safe_load((folder / "MLmodel").read_bytes()).get("flavors", {}).get("python_function", {})
    if flavour.get("loader_module") != LOADER:
        raise AntrumError(f"{folder} holds an MLflow model, but not one of Antrum's.")
    return (folder / flavour["data"]).read_bytes()


def follow_move(folder: Path) -> None:
    """MLflow stores absolute paths. Point those of a project that was moved or copied at its new place."""
    here = (folder / ARTIFACTS).as_uri()
    with _embedded(folder / DATABASE) as db:
        if db is None:
            return
        roots = db.execute(
            "SELECT artifact_location FROM experiments WHERE artifact_location LIKE ?", [f"%/{ARTIFACTS}"]
        )
        for old in {root for (root,) in roots} - {here}:
            for table, columns in _STORED_PATHS.items():
                for column in columns:
                    db.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", [old, here])
