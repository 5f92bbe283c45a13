"""A search's file: what is tried, and for how long."""

from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from antrum.config import Checked, Whole, as_list
from antrum.errors import AntrumError, unknown
from antrum.recipes import BUDGETS, ROUND_ONLY, Positive, Recipe, named_settings, one_of

MOST_TRIALS = 10_000
RANGED = {"learning_rate": float, "weight_decay": float, "clahe": float, "batch": int, "patch": int}
"""The settings that may be drawn from a range."""

Point = dict[str, Any]
"""Some settings of a recipe, as JSON."""


def point(settings: Point) -> Point:
    """The settings checked, and each in its one spelling."""
    checked = Recipe.checked(settings).model_dump(mode="json")
    return {name: checked[name] for name in settings}


def choices(name: str, values: Any) -> list[Any]:
    if name in ROUND_ONLY:
        raise AntrumError(f"{name} is a setting of rounds, which trials and folds do not run.")
    listed = as_list(values) if isinstance(values, str | list | tuple) else [values]
    if not listed or None in listed:
        raise AntrumError(f"{name} needs values, as in [a, b]. To go without, write none.")
    distinct = {repr(value): value for value in (point({name: value})[name] for value in listed)}
    return list(distinct.values())


def grid(space: dict[str, Any]) -> list[Point]:
    if prod(map(len, space.values())) > MOST_TRIALS:
        raise AntrumError(f"a grid may have {MOST_TRIALS:,} points at most.")
    return [dict(zip(space, values, strict=True)) for values in product(*space.values())]


class Range(Checked):
    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if not (0 if self.log else -1) < self.low < self.high:
            raise ValueError("a range needs low under high, and over 0 if it has log")
        return self


class Placed(Checked):
    """What each trial or fold takes of the cluster."""

    cores: Whole | None = Field(None, gt=0)
    gpus: float | None = Field(None, ge=0, le=1)


class Search(Placed):
    SHIPPED = "searches"

    method: Annotated[str, one_of("method", "asha", "grid")] = "asha"
    minutes: Positive | None = None
    """Of the whole search."""
    trials: Whole | None = Field(None, gt=0, le=MOST_TRIALS)
    workers: Whole = Field(1, gt=0)
    recipe: Annotated[Recipe, BeforeValidator(named_settings)] = Recipe.checked({})
    space: dict[str, list[Any] | Range]

    @field_validator("space", mode="before")
    @classmethod
    def _settings(cls, space: Any) -> Any:
        if not (isinstance(space, dict) and space):
            raise ValueError("expected indented lines of the form 'network: [unet, ukan]'")
        checked: dict[str, Any] = {}
        for name, values in space.items():
            if name not in Recipe.model_fields:
                raise unknown("setting", name, Recipe.model_fields)
            if not isinstance(values, dict):
                checked[name] = choices(name, values)
            elif name in RANGED:
                checked[name] = span = Range.checked(values)
                choices(name, [span.low, span.high])
            else:
                raise ValueError(f"{name} takes a list. Ranges are for {', '.join(RANGED)}")
        return checked

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if not (self.recipe.has_budget or self.space.keys() & BUDGETS):
            raise ValueError("give each trial's budget under recipe, as steps, epochs or minutes")
        if len(self.space.keys() & BUDGETS) > 1:
            raise ValueError("the space may vary one kind of budget")
        if self.method == "grid" and self.size is None:
            raise ValueError("a grid needs lists of values, not ranges")
        if self.method == "grid":
            grid(self.space)
        if self.workers > 1 and self.gpus not in (None, 0, 1):
            raise ValueError("each of several workers needs a whole GPU")
        return self

    @classmethod
    def load(cls, name_or_file: str | Path, **overrides: Any) -> Self:
        given = {name: value for name, value in overrides.items() if value is not None}
        return cls.checked(cls.read(cls.find(name_or_file)).model_dump() | given)

    @property
    def size(self) -> int | None:
        """How many points the space has, unless it holds a range."""
        lists = [values for values in self.space.values() if isinstance(values, list)]
        return prod(map(len, lists)) if len(lists) == len(self.space) else None

    def recipes(self) -> list[Recipe]:
        """Enough of the trials' recipes to tell which pretrained weights they need, and whether they suit the scans."""
        return [
            self.recipe.changed(p)
            for p in grid({n: v for n, v in self.space.items() if n in ("network", "size", "pretrained", "window")})
        ]
