"""What a job's driver and its workers tell each other."""

from pydantic import BaseModel

from antrum.config import Recipe
from antrum.evaluation import Row


class Order(BaseModel, frozen=True):
    """All that a worker is given. It names no ledger: workers cannot write to one."""

    job: str
    recipe: Recipe
    store: str
    snapshot: str
    threads: int
    parent: str | None
    """The digest of the model to start from."""
    champion: tuple[int, str] | None
    """The version and the digest of the model to beat."""
    turns: list[int]
    """The ids of the cases that may be pseudo-labelled, the most urgent first."""


class PseudoMask(BaseModel, frozen=True):
    labels: str
    """Its digest in the store."""
    axis: int
    scores: list[float]
    """How unsure the model was of each slice on `axis`. Empty for a validation patient."""


class Manifest(BaseModel, frozen=True):
    """What the workers made. The arrays are already in the store."""

    model: str
    structures: list[int]
    plan: str
    plane: int
    steps: int
    curve: list[tuple[int, float, float | None]]
    """Step, loss and validation Dice."""
    snapshot: str
    """The order's snapshot, with the pseudo masks that were trained on added."""
    patients: list[str]
    validation: list[Row]
    rival: int | None
    """The version that was champion when the job began."""
    duel: tuple[float, float] | None
    """The mean Dice of this model and of the rival, on the same validation masks."""
    pool: int
    """How many cases wanted a pseudo mask."""
    pseudo: dict[int, PseudoMask]
    """By case id."""
