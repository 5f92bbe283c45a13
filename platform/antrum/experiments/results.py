"""What the folds of a study hand back."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import TypeAdapter

from antrum.experiments.space import Point
from antrum.recipes import Recipe


class Measures(NamedTuple):
    slice_dice: float
    dice: float
    hausdorff_px: float | None
    """The mean over slices. None where no slice holds the structure in both masks."""
    hausdorff_mm: float
    vsi: float
    asd_mm: float


@dataclass(frozen=True)
class Row:
    """One structure of one case."""

    case: str
    patient: str
    structure: str
    raw: Measures
    final: Measures
    """After post-processing."""


@dataclass(frozen=True)
class Shown:
    """One slice of a test patient."""

    case: str
    plane: str
    index: int
    raw_dice: float
    dice: float
    pictures: list[str]
    """The digests of PNGs: the scan, people's mask, the model's, and that after post-processing."""


@dataclass(frozen=True)
class Tested:
    rows: list[Row] = field(default_factory=list)
    shown: list[Shown] = field(default_factory=list)
    """The best slice and the worst."""
    masks: dict[str, str] = field(default_factory=dict)
    """By case, the digest of the model's mask, where a report will show its surface."""


@dataclass(frozen=True)
class Fitted:
    """One fold of one arm."""

    tested: dict[str, Tested] = field(default_factory=dict)
    """Under the empty name, but by prompt for a zero-shot model. An atlas model has `propagation` too."""
    model: str | None = None
    plan: str | None = None
    steps: int = 0
    seconds: float = 0
    validation_dice: float | None = None
    pseudo_slices: int = 0
    error: str | None = None
    folding: float | None = None
    unaligned: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Arm:
    """One way of doing an experiment, through all its folds."""

    name: str
    settings: Point
    """Those that the experiment varies."""
    recipe: Recipe | None
    folds: list[Fitted]
    prompt: str = ""

    @property
    def validation_dice(self) -> float | None:
        dice = [fold.validation_dice for fold in self.folds if fold.validation_dice is not None]
        return sum(dice) / len(dice) if len(dice) == len(self.folds) else None


def chosen(arms: list[Arm]) -> Arm:
    """Of those with the fewest failed folds, the best on validation, or else the last. Test patients choose nothing."""
    return max(reversed(arms), key=lambda arm: (sum(not fold.error for fold in arm.folds), arm.validation_dice or 0))


def teaching(arms: list[Arm], recipe: Recipe) -> Arm:
    """The arm of an earlier experiment that a recipe builds on: the best of those that agree with it most."""
    own = recipe.effective
    agreement = [sum(own.get(name) == value for name, value in arm.settings.items()) for arm in arms]
    return chosen([arm for arm, agreed in zip(arms, agreement, strict=True) if agreed == max(agreement)])


@dataclass(frozen=True)
class Results:
    arms: dict[str, list[Arm]]
    """By experiment."""
    resumed: int
    """How many fits an earlier run had finished."""
    seconds: float


FITTED, RESULTS = TypeAdapter(Fitted), TypeAdapter(Results)
