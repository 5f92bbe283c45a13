"""A study's file: its experiments, and what each takes from the others."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from antrum.config import Checked, Whole, as_list, lower
from antrum.errors import AntrumError, unknown
from antrum.experiments.space import Placed, Point, choices, grid, point
from antrum.recipes import BUDGETS, Recipe, laid, named_settings, one_of

ZERO_SHOT = {"automatic": "automatic", "box": "box from the truth"}
"""The prompts, and what a report calls them."""


def _plain(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][\w-]{0,39}", name, re.ASCII):
        raise ValueError(f"use up to 40 letters, digits, '_' or '-', from a letter, not {name[:40]!r}")
    return name


def _rising(counts: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted({*counts}))


Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Settings = Annotated[
    Point,
    AfterValidator(lambda given: point({n: v for n, v in given.items() if v is not None})),
    BeforeValidator(named_settings),
]


class ZeroShot(Checked):
    models: Names = Field(min_length=1)
    """Names on Hugging Face, or folders."""
    prompts: Annotated[tuple[Annotated[str, one_of("prompt", *ZERO_SHOT)], ...], BeforeValidator(as_list)] = (
        *ZERO_SHOT,
    )
    points: Whole = Field(32, gt=0, le=64)
    """Along each side of the automatic prompts' grid."""
    slices: Whole | None = Field(None, gt=0)
    """Score this many of each scan's labelled slices, and not all."""


class Experiment(Checked):
    name: Annotated[str, AfterValidator(_plain)]
    title: str = ""
    patients: Names = ()
    """The tags of the patients who are dealt into folds. With none, all who have a mask."""
    also_train: Names = ()
    """The tags of patients who train in every fold."""
    folds: Annotated[Whole | None, BeforeValidator(lambda v: None if lower(v) == "each" else v)] = Field(None, ge=2)
    """With None, one for each patient."""
    validation: bool = True
    labelled: Annotated[
        tuple[Annotated[Whole, Field(gt=0)], ...], BeforeValidator(as_list), AfterValidator(_rising)
    ] = ()
    """Each fold is run with the masks of just so many training patients. The others join the unlabelled ones."""
    structures: Names = ()
    """Those to learn and to score. With none, all."""
    recipe: Settings = Field(default_factory=dict)
    vary: dict[str, list[Any]] = Field(default_factory=dict)
    best_of: str | None = None
    """An earlier experiment, whose recipe lies under this one's. If it is run, its best arm's settings lie on top."""
    teacher: str | None = None
    start: str | None = None
    """Each is an earlier experiment, whose model of the same fold is taken, or what `train --from` takes."""
    fill_gaps: bool = False
    pool: Names = ()
    """The tags of the unlabelled patients whom the teacher labels."""
    pool_slices: Whole = Field(30, gt=0)
    zero_shot: ZeroShot | None = None

    @field_validator("vary", mode="before")
    @classmethod
    def _lists(cls, vary: Any) -> Any:
        return {name: choices(name, values) for name, values in vary.items()} if isinstance(vary, dict) else vary

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        grid(self.vary)
        if bool(self.teacher) != bool(self.fill_gaps or self.pool):
            raise ValueError(f"{self.name} needs both a teacher and something to label (fill_gaps or pool), or neither")
        if self.zero_shot and (self.vary or self.teacher or self.start or self.best_of or self.labelled):
            raise ValueError(f"{self.name} is zero-shot, so it has no vary, teacher, start, best_of or labelled")
        if self.labelled and (self.teacher or self.start):
            raise ValueError(f"{self.name} counts its labels, so it can have no teacher or start, which saw others")
        return self


class Study(Placed):
    SHIPPED = "studies"

    title: str = "Study"
    extends: str | None = None
    """A shipped study. This one's settings are laid over its own, experiment by experiment."""
    only: Names = ()
    seed: Whole = Field(0, ge=0, lt=2**31)
    """Of the folds."""
    breakdown: Names = ("maker", "sex")
    recipe: Settings = Field(default_factory=dict)
    """For every experiment that does not say otherwise."""
    experiments: tuple[Experiment, ...] = Field(min_length=1, max_length=100)

    @model_validator(mode="before")
    @classmethod
    def _extended(cls, values: Any) -> Any:
        if not (isinstance(values, dict) and values.get("extends")):
            return values
        if (name := str(values["extends"]).lower()) not in (shipped := cls.shipped()):
            raise unknown("study", name, sorted(shipped))
        base = cls.read(shipped[name]).model_dump(mode="json")
        own = values.get("experiments") or []
        if not (isinstance(own, list) and all(isinstance(experiment, dict) for experiment in own)):
            raise AntrumError("experiments: each begins with a line of the form '- name: E0'.")
        experiments = {lower(experiment["name"]): experiment for experiment in base["experiments"]}
        for experiment in own:
            key = lower(str(experiment.get("name")))
            experiments[key] = _over(experiments.get(key, {}), experiment)
        return _over(base, values) | {"extends": None, "experiments": list(experiments.values())}

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        for number, experiment in enumerate(self.experiments):
            if self.named(experiment.name) is not experiment:
                raise ValueError(f"two experiments are named {experiment.name}")
            if experiment.best_of and not self.named(experiment.best_of):
                raise unknown("experiment", experiment.best_of, [other.name for other in self.experiments])
            for source in map(self.named, (experiment.best_of, experiment.teacher, experiment.start)):
                if source and (source not in self.experiments[:number] or source.zero_shot):
                    raise ValueError(f"{experiment.name} builds on {source.name}, which must come first and train")
            if (best_of := self.named(experiment.best_of)) and not best_of.validation:
                raise ValueError(f"{best_of.name} has no validation patients to choose {experiment.name}'s settings")
        return self

    @classmethod
    def load(cls, name_or_file: str | Path, only: Iterable[str] = (), **budget: Any) -> "Study":
        """With just the experiments that `only` names, and their teachers. A `budget` replaces the file's."""
        study = cls.read(cls.find(name_or_file))
        kept = set()
        for name in as_list(only) or study.only or [experiment.name for experiment in study.experiments]:
            if not (found := study.named(name)):
                raise unknown("experiment", name, [experiment.name for experiment in study.experiments])
            kept.add(found.name)
        for later in reversed(study.experiments):
            if later.name in kept:
                kept |= {source.name for source in map(study.named, (later.teacher, later.start)) if source}
        given, experiments = point({name: value for name, value in budget.items() if value is not None}), []
        recipes: dict[str, Point] = {}
        for experiment in study.experiments:
            chooser = study.named(experiment.best_of)
            recipes[experiment.name] = laid(recipes[chooser.name] if chooser else {}, experiment.recipe)
            if experiment.name in kept:
                if given and experiment.vary.keys() & BUDGETS:
                    raise AntrumError(f"{experiment.name} varies its budget, so it cannot be given another.")
                best_of = chooser.name if chooser and chooser.name in kept else None
                experiments.append(
                    experiment.model_copy(update={"recipe": laid(recipes[experiment.name], given), "best_of": best_of})
                )
        study = study.model_copy(update={"experiments": tuple(experiments), "only": ()})
        for experiment in experiments:
            if not (experiment.zero_shot or all(recipe.has_budget for recipe in study.recipes(experiment))):
                raise AntrumError(f"{experiment.name} has no budget. Give steps, epochs or minutes under recipe.")
            if (source := study.named(experiment.start)) and source.best_of == experiment.best_of:
                study._refuse_misfit(experiment, source)
        return study

    def _refuse_misfit(self, experiment: Experiment, source: Experiment) -> None:
        """Said now, and not once `source` has run for days."""
        had = [recipe.effective for recipe in self.recipes(source)] if not source.start else []
        for recipe in self.recipes(experiment) if had else ():
            for name in recipe.shape:
                if all(other[name] not in (None, recipe.effective[name]) for other in had):
                    raise AntrumError(f"{experiment.name} starts from {source.name}, so it cannot have another {name}.")

    def named(self, name: str | None) -> Experiment | None:
        return next((e for e in self.experiments if e.name.lower() == lower(name)), None)

    def recipes(self, experiment: Experiment, best: Point | None = None) -> list[Recipe]:
        """One for each point of `vary`."""
        shared = Recipe.checked(self.recipe).changed(experiment.recipe).changed(best or {})
        return [shared.changed(settings) for settings in grid(experiment.vary)]


def _over(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = base | changes
    for name in ("recipe", "zero_shot"):
        above = named_settings(changes.get(name)) if name == "recipe" else changes.get(name)
        if isinstance(under := base.get(name), dict) and isinstance(above, dict):
            merged[name] = laid(under, above)
    return merged
