"""What a job's driver and its workers tell each other."""

from pydantic import BaseModel

from antrum.evaluation import Duel, Prediction, Row
from antrum.experiments.protocol import ZeroShot
from antrum.recipes import Recipe
from antrum.training import Aligned


class Order(BaseModel, frozen=True):
    """All that a worker is given. It names no ledger: workers cannot write to one."""

    job: str
    recipe: Recipe
    store: str
    snapshot: str
    threads: int
    encoder: str | None = None
    """The digest of the ImageNet weights that the recipe asks for."""
    parent: str | None = None
    """The digest of the model to start from."""
    must_continue: bool = False
    """If not, a parent that does not fit the recipe is passed over."""
    foreign: bool = False
    """The parent's structures have another project's values."""
    checks: tuple[int, ...] = ()
    """When a trial reports its Dice, in tenths of its budget."""
    champion: tuple[int, str] | None = None
    """The version and the digest of the model to beat."""
    turns: list[int] = []
    """The ids of the cases that may be pseudo-labelled, the most urgent first."""
    review: bool = True
    """Whether the final model pseudo-labels them, for people to review."""
    under: str | None = None
    """See `Store`."""


class ReplayOrder(Order, frozen=True):
    """Its snapshot holds the hidden labels."""

    scored: str
    """The digest of a snapshot of the cases that score each round."""
    budgets: tuple[int, ...]
    validation_share: float
    key: str = ""


class AuditOrder(Order, frozen=True):
    audited: str
    """The digest of a snapshot of the masks to check, which the order's own does not train on."""


class FoldOrder(Order, frozen=True):
    """Its snapshot holds no case of a test patient."""

    test: str
    """The digest of a snapshot of those, to be read once training is over."""
    teacher: str | None
    fill_gaps: bool
    pool: tuple[str, ...]
    pool_slices: int
    keep_masks: bool = False
    zero_shot: ZeroShot | None = None


class PseudoMask(BaseModel, frozen=True):
    labels: str
    """Its digest in the store."""
    doubt: str
    """The same of each voxel's entropy."""
    measures: str | None = None
    """The same of its `Measures`. A validation patient has none, nor has a scan outside the recipe's range."""


class Manifest(BaseModel, frozen=True):
    """What the workers made. The arrays are already in the store."""

    model: str
    structures: list[int]
    plan: str
    plane: int
    continued: bool
    """Whether it began with the order's parent's weights."""
    steps: int
    curve: list[tuple[int, float, float | None]]
    """Step, loss and validation Dice."""
    snapshot: str
    """The order's snapshot, with the pseudo masks that were trained on added."""
    patients: list[str]
    validation: list[Row]
    predictions: list[Prediction]
    rival: int | None
    """The version that was champion when the job began."""
    duel: Duel | None
    pool: int
    """How many cases wanted a pseudo mask."""
    too_short: bool
    """To learn from pseudo masks."""
    pseudo: dict[int, PseudoMask]
    """By case id."""
    aligned: Aligned | None = None
    unaligned: dict[str, str] = {}
