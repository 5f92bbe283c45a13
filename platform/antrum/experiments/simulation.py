"""A simulation's file, and what its runs record."""

from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, TypeAdapter, model_validator

from antrum.config import Checked, Whole, as_list
from antrum.errors import unknown
from antrum.experiments.protocol import Settings
from antrum.experiments.space import Placed
from antrum.recipes import BUDGETS, Positive, Recipe, laid, one_of

Listed = BeforeValidator(lambda value: as_list(value) if isinstance(value, str | list | tuple) else [value])


class Arm(Checked):
    name: str = Field(min_length=1, max_length=60)
    recipe: Settings = Field(default_factory=dict)


def _arms(arms: Any) -> Any:
    if not (isinstance(arms, list | tuple) and arms and all(isinstance(arm, dict) for arm in arms)):
        raise ValueError("give one or more, each beginning with a line of the form '- name: baseline'")
    if astray := [name for arm in arms for name in arm if name in Recipe.model_fields]:
        raise ValueError(f"{astray[0]} goes under an arm's recipe, as in 'recipe: {{{astray[0]}: ...}}'")
    return arms


class Simulation(Placed):
    SHIPPED = "simulations"

    title: str = "Simulation"
    budgets: Annotated[tuple[Annotated[Whole, Field(gt=0)], ...], Listed] = Field(min_length=1, max_length=50)
    """How many slices are labelled before each round."""
    seeds: Annotated[tuple[Annotated[Whole, Field(ge=0, lt=2**31)], ...], Listed] = Field(
        (0, 1, 2), min_length=1, max_length=50
    )
    score_on: Annotated[str, one_of("split", "validation", "test")] = "validation"
    mm_per_minute: Positive = 40
    minutes_to_look: float = Field(1, ge=0)
    """See `antrum.experiments.effort`."""
    recipe: Settings = Field(default_factory=dict)
    """For every arm that does not say otherwise."""
    arms: Annotated[tuple[Arm, ...], BeforeValidator(_arms)] = Field(max_length=100)
    """The first is the baseline."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if any(low >= high for low, high in pairwise(self.budgets)):
            raise ValueError("budgets are the slices labelled in all, so each is larger than the one before")
        if len({*self.seeds}) < len(self.seeds):
            raise ValueError("a seed is given twice")
        if len({arm.name.casefold() for arm in self.arms}) < len(self.arms):
            raise ValueError("two arms have the same name")
        for arm in self.arms:
            if own := {"seed", "queue_size", "reserved_share"}.intersection(self.recipe | arm.recipe):
                raise ValueError(f"a simulation sets {min(own)} itself, from its budgets and seeds")
            if not self.recipe_of(arm).has_budget:
                raise ValueError("give each round's budget under recipe, as steps, epochs or minutes")
        return self

    @classmethod
    def load(cls, name_or_file: str | Path, only: list[str], steps: int | None, **overrides: Any) -> Self:
        """With `only` some of its arms, and with `steps` for each round of all."""
        values = cls.read(cls.find(name_or_file)).model_dump(mode="json")
        arms = {arm["name"].casefold(): arm for arm in values["arms"]}
        if strange := [name for name in only if name.casefold() not in arms]:
            raise unknown("arm", strange[0], (arm["name"] for arm in arms.values()))
        values["arms"] = [arm for name, arm in arms.items() if not only or name in map(str.casefold, only)]
        for part in (values, *values["arms"]) if steps is not None else ():
            part["recipe"] = {name: value for name, value in part["recipe"].items() if name not in BUDGETS}
            part["recipe"]["steps"] = steps
        return cls.checked(values | {name: value for name, value in overrides.items() if value not in (None, [], ())})

    def recipe_of(self, arm: Arm, seed: int = 0) -> Recipe:
        return Recipe.checked(laid(self.recipe, arm.recipe) | {"seed": seed})


@dataclass(frozen=True)
class Round:
    """Where one run stood after a round."""

    slices: int
    """Labelled by then. A box counts as one."""
    redrawn_mm: list[float]
    """For each slice that was labelled for this round, the contour that was drawn or changed."""
    dice: float
    asd_mm: float
    """Over the scored cases and structures: the mean Dice, and the median surface distance."""
    steps: int
    plan: str


@dataclass(frozen=True)
class Run:
    """One arm with one seed."""

    rounds: list[Round] = field(default_factory=list)
    queued: list[tuple[str, Any]] = field(default_factory=list)
    """The case and the box of all that was labelled, in order."""
    error: str | None = None


RUN = TypeAdapter(Run)
RUNS = "simulations"
"""In the project's store, by key: each run's rounds so far and, until it ends, its scratch project."""
