"""The settings files that users write: a project's `antrum.yaml`, and recipes."""

import re
import reprlib
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qs, urlsplit

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from antrum.errors import AntrumError, unknown

SETTINGS_FILE = "antrum.yaml"
MAX_SETTINGS_BYTES = 2**16
FORM = "expected lines of the form 'name: value', with a space after the colon."


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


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


def _dimensions(value: Any) -> Any:
    return {"2": 2, "2d": 2, "3": 3, "3d": 3}.get(_lower(value), value) if isinstance(value, str) else value


def _model_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
        raise ValueError(f"use A to Z, digits, and after the first of them '_', '.' or '-', not {reprlib.repr(name)}")
    return name


Whole = Annotated[int, BeforeValidator(_whole)]
Modality = Annotated[Literal["ct", "mr"], BeforeValidator(_lower)]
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
            name = _lower(key).replace("-", "_").replace(" ", "_")
            if name in seen:
                raise AntrumError(f"{name!r} is set twice. Keep one.")
            seen[name] = value
        return seen


class Checked(BaseModel):
    """Settings that refuse a name they do not know, and say in one line what is wrong."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True)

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
            cause = fault["msg"].removeprefix("Value error, ") + (
                f", not {reprlib.repr(fault['input'])}" if quoted else ""
            )
            raise AntrumError(": ".join([*map(str, fault["loc"]), cause[0].lower() + cause[1:]]) + ".") from None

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
    ledger: Url | None = None
    store: Url | None = None
    registry: Url | None = None


class Recipe(Checked):
    """How to train and what to queue. What is left out is planned from the data, the hardware and the budget."""

    minutes: float | None = Field(None, gt=0)
    steps: Whole | None = Field(None, gt=0)
    seed: Whole = Field(0, ge=0, lt=2**31)
    dimensions: Annotated[Literal[2, 3], BeforeValidator(_dimensions)] | None = None
    learning_rate: float | None = Field(None, gt=0)
    teacher_share: float = Field(0.6, gt=0, lt=1)
    """The share of a round's budget spent on people's masks alone, before pseudo masks join them."""
    pool_minutes: float | None = Field(None, gt=0)
    """How long a round may spend on pseudo-labelling, on top of its training."""
    queue_size: Whole = Field(20, ge=0)
    reserved_share: float = Field(0.2, ge=0, le=1)
    """The share of the queue given to slices of validation and test patients."""

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if self.minutes and self.steps:
            raise ValueError("give minutes or steps, not both")
        return self

    @classmethod
    def load(cls, name_or_file: str | Path | None, **overrides: Any) -> Self:
        """A shipped recipe or a file, with the `overrides` that are not None laid over it."""
        shipped = {
            file.name.removesuffix(".yaml"): file
            for file in resources.files("antrum_configs").iterdir()
            if file.name.endswith(".yaml")
        }
        if name_or_file is None:
            values = {}
        elif Path(name_or_file).is_file():
            values = cls.read(Path(name_or_file)).model_dump()
        elif name_or_file in shipped:
            values = cls.read(shipped[str(name_or_file)]).model_dump()
        else:
            raise unknown("recipe or file", str(name_or_file), sorted(shipped))
        given = {name: value for name, value in overrides.items() if value is not None}
        if given.keys() & {"minutes", "steps"}:
            values |= {"minutes": None, "steps": None}
        return cls.checked(values | given)
