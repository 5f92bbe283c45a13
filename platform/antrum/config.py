"""The settings files that users write: how they are read, and a project's `antrum.yaml`."""

import re
import reprlib
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import parse_qs, urlsplit

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from antrum.errors import AntrumError, unknown

SETTINGS_FILE = "antrum.yaml"
MAX_SETTINGS_BYTES = 2**16
FORM = "expected lines of the form 'name: value', with a space after the colon."
SHAPES = {
    "tuple_type": "expected a list, as in [a, b] or on lines that begin with '- '",
    "dict_type": "expected indented lines of the form 'name: value'",
}
"""In place of pydantic's words for Python's types."""


def lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def as_name(value: Any) -> Any:
    return lower(value).replace("-", "_").replace(" ", "_") if isinstance(value, str) else value


def as_list(value: Any) -> Any:
    """A YAML list, or one line with commas."""
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _without_password(url: str) -> str:
    if urlsplit(url).password or "password" in parse_qs(urlsplit(url).query):
        raise ValueError("it holds a password; give that in the environment (PGPASSWORD, MLFLOW_TRACKING_PASSWORD)")
    return url


def _whole(value: Any) -> Any:
    """Text that is more than digits is refused: 1.000 is a thousand to some and one to others."""
    if not isinstance(value, str):
        return value
    if not re.fullmatch(r"[+-]?[0-9]+(_[0-9]+)*", value.strip()):
        raise ValueError(f"write a whole number in digits alone, as in 1000, not {reprlib.repr(value)}")
    return int(value)


def _model_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
        raise ValueError(f"use A to Z, digits, and after the first of them '_', '.' or '-', not {reprlib.repr(name)}")
    return name


Whole = Annotated[int, BeforeValidator(_whole)]
Modality = Annotated[Literal["ct", "mr"], BeforeValidator(lower)]
Url = Annotated[str, AfterValidator(_without_password)]


class _AsTyped(yaml.BaseLoader):
    """Leaves values as text for each setting to read, and refuses a name given twice.

    YAML's own rules read 010 as 8, 1:30 as 90 and `no` as false, and let the last of two equal names win in silence.
    """

    def construct_scalar(self, node: yaml.ScalarNode) -> Any:
        text = super().construct_scalar(node)
        return None if text.lower() in ("", "~", "null") and not node.style else text

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen: dict[Any, Any] = {}
        for key, value in self.construct_pairs(node, deep):
            if not isinstance(key, str):
                raise AntrumError(FORM)
            name = as_name(key)
            if name in seen:
                raise AntrumError(f"{name!r} is set twice. Keep one.")
            seen[name] = value
        return seen


class Checked(BaseModel):
    """Settings that refuse a name they do not know, and say in one line what is wrong."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True)
    SHIPPED: ClassVar[str]
    """The folder in configs/ that holds files of this kind."""

    @model_validator(mode="before")
    @classmethod
    def _known_names(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            raise AntrumError(FORM)
        for name in values:
            if name not in cls.model_fields:
                raise unknown("setting", name, cls.model_fields)
        return {name: value for name, value in values.items() if value is not None}

    @classmethod
    def checked(cls, values: Any) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            quoted = fault["type"] not in ("missing", "value_error")
            cause = SHAPES.get(fault["type"], fault["msg"].removeprefix("Value error, ")) + (
                f", not {reprlib.repr(fault['input'])}" if quoted else ""
            )
            raise AntrumError(
                ": ".join(
                    [
                        *(part for part in map(str, fault["loc"]) if re.fullmatch("[a-z_]+", part)),
                        cause[0].lower() + cause[1:],
                    ]
                )
                + "."
            ) from None

    @classmethod
    def shipped(cls) -> dict[str, Traversable]:
        folder = resources.files("antrum_configs") / cls.SHIPPED
        return {file.name.removesuffix(".yaml"): file for file in folder.iterdir() if file.name.endswith(".yaml")}

    @classmethod
    def find(cls, name_or_file: str | Path) -> Path | Traversable:
        """A file, or else a shipped one by name."""
        if (path := Path(name_or_file).expanduser()).is_file():
            return path
        if (name := str(name_or_file).lower()) not in (shipped := cls.shipped()):
            raise unknown(f"{cls.__name__.lower()} or file", str(name_or_file), sorted(shipped))
        return shipped[name]

    @classmethod
    def read(cls, path: Path | Traversable) -> Self:
        try:
            with path.open("rb") as file:
                content = file.read(MAX_SETTINGS_BYTES + 1)
            if len(content) > MAX_SETTINGS_BYTES:
                raise AntrumError(f"a settings file may hold {MAX_SETTINGS_BYTES // 1024} KiB at most.")
            if not content.strip():
                raise AntrumError(f"the file is empty; {FORM}")
            return cls.checked(yaml.load(content, _AsTyped) or {})
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise AntrumError(f"{path}, line {line}: this is not YAML ({error.problem}).") from None
        except yaml.YAMLError:
            raise AntrumError(f"{path}: this is not plain UTF-8 text. Save it as UTF-8.") from None
        except RecursionError:
            raise AntrumError(f"{path}: {FORM}") from None
        except OSError as error:
            raise AntrumError(f"{path} cannot be read: {error.strerror}.") from None
        except AntrumError as error:
            raise AntrumError(f"{path}: {error}") from None


class Settings(Checked):
    """A project's `antrum.yaml`. A service with no URL lives in the project folder."""

    name: Annotated[str, AfterValidator(_model_name)]
    """What the project's model is registered as."""
    modality: Modality = "ct"
    validation_share: float = Field(0.1, ge=0, le=0.4)
    test_share: float = Field(0.1, ge=0, le=0.4)
    require_second_reader: bool = False
    """Whether a review trains and scores only once someone else has approved or amended it."""
    lease_minutes: float = Field(15, gt=0, le=7 * 24 * 60)
    """How long a queue item stays with a reviewer who has stopped working on it."""
    ledger: Url | None = None
    store: Url | None = None
    registry: Url | None = None
