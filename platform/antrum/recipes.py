"""Recipes: how to train, and what to queue."""

import re
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from antrum.config import Checked, Whole, as_list, as_name, lower
from antrum.errors import AntrumError, unknown
from antrum.imaging.geometry import PLANES
from antrum.selection import STRATEGIES
from antrum.selection.ranges import checked_ranges

NETWORKS = ("unet", "vanilla", "vgg16", "resnet50", "resenc", "unetr", "swinunetr", "ukan", "umamba_bot", "umamba_enc")
ATLAS = "deepatlas"
"""Two networks that train in turn on aligned scans, which stand in a recipe where one network does."""
ATLAS_ONLY = ("alignment", "atlases", "anatomy_weight")
NOT_FOR_ATLAS = ("pretrained", "batch", "context", "window", "clahe", "loss", "pseudo_labels", "teacher_share")
LOSSES = ("dice_ce", "dice_bce", "hybrid", "unified_focal")
OPTIMISERS = ("muon", "adam", "adamw", "sgd")
SCHEDULES = ("linear", "constant", "cosine", "polynomial")
"""The names in the workers' tables, so that a wrong one is refused before Ray starts."""
AUGMENTATIONS = (
    "rotation",
    "scaling",
    "noise",
    "blur",
    "brightness",
    "contrast",
    "low_resolution",
    "gamma",
    "mirroring",
)
IMAGENET = {"vgg16": "timm/vgg16.tv_in1k", "resnet50": "timm/resnet50.a1_in1k"}

MOST_QUEUED, MOST_ATLASES = 10_000, 16
BUDGETS = ("minutes", "steps", "epochs")
SHAPE = ("dimensions", "network", "size", "patch", "window", "clahe", "context")
"""The settings that trained weights are bound to."""
ROUND_ONLY = (
    *("pseudo_labels", "teacher_share", "pool_minutes"),
    *("selection", "unit", "box_mm", "planes", "within", "queue_size", "reserved_share"),
)
UNSET = {
    "network": "unet",
    "size": "small",
    "context": True,
    "window": "none",
    "clahe": "none",
    "augmentation": ["planned"],
    "loss": "dice_ce",
    "optimiser": "muon",
    "schedule": "linear",
}


def one_of(kind: str, *names: str) -> BeforeValidator:
    """Takes a name in any case, with or without its dashes and spaces."""
    known = {name.replace("_", ""): name for name in names}

    def named(value: Any) -> str:
        if not isinstance(value, str) or (key := as_name(value).replace("_", "")) not in known:
            raise unknown(kind, value if isinstance(value, str) else reprlib.repr(value), names)
        return known[key]

    return BeforeValidator(named)


def _dimensions(value: Any) -> Any:
    return {"2": 2, "2d": 2, "3": 3, "3d": 3}.get(lower(value), value) if isinstance(value, str) else value


def _window(value: Any) -> Any:
    if _no_is_none(value) == "none":
        return "none"
    parts = re.split(r"\s*/\s*|,\s+", value.strip()) if isinstance(value, str) else value
    if not isinstance(parts, list | tuple) or len(parts) != 2:
        raise ValueError(f"write a level and a width, as in 500/2000, not {reprlib.repr(value)}")
    return parts


def _words(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _augmentations(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(names) > 1 and {"planned", "none"}.intersection(names):
        raise ValueError("'planned' and 'none' stand alone")
    return ("paper",) if {*AUGMENTATIONS} <= {*names} or "paper" in names else tuple(sorted({*names})) or ("none",)


def _no_is_none(value: Any) -> Any:
    return "none" if lower(value) in ("no", "off", "false", "none") else value


Augmentation = Annotated[
    tuple[Annotated[str, one_of("augmentation", "planned", "paper", "none", *AUGMENTATIONS)], ...],
    BeforeValidator(lambda value: as_list(_no_is_none(value))),
    AfterValidator(_augmentations),
]
Positive = Annotated[float, Field(gt=0)]


class Recipe(Checked):
    """What is left out is planned from the data, the hardware and the budget."""

    SHIPPED = "recipes"

    minutes: Positive | None = None
    steps: Whole | None = Field(None, gt=0)
    epochs: Whole | None = Field(None, gt=0)
    seed: Whole = Field(0, ge=0, lt=2**31)
    dimensions: Annotated[Literal[2, 3], BeforeValidator(_dimensions)] | None = None
    network: Annotated[str, one_of("network", *NETWORKS, ATLAS)] | None = None
    size: Annotated[str, one_of("size", "small", "published")] | None = None
    pretrained: Annotated[str, BeforeValidator(_no_is_none)] | None = None
    """For the encoder of a published `IMAGENET` network: a name on Hugging Face, a folder or a file, or `none`."""
    patch: Whole | None = Field(None, ge=8, le=2048)
    batch: Whole | None = Field(None, gt=0, le=4096)
    context: bool | None = None
    window: Annotated[tuple[float, Positive] | Literal["none"], BeforeValidator(_window)] | None = None
    """Level and width."""
    clahe: Annotated[Positive | Literal["none"], BeforeValidator(_no_is_none)] | None = None
    augmentation: Augmentation | None = None
    loss: Annotated[str, one_of("loss", *LOSSES)] | None = None
    optimiser: Annotated[str, one_of("optimiser", *OPTIMISERS)] | None = None
    schedule: Annotated[str, one_of("schedule", *SCHEDULES)] | None = None
    learning_rate: Positive | None = None
    weight_decay: float | None = Field(None, ge=0)
    post_processing: Annotated[
        str, one_of("post-processing", "validated", "paper", "islands", "none"), BeforeValidator(_no_is_none)
    ] = "validated"
    alignment: Annotated[str, one_of("alignment", "similarity", "rigid")] = "similarity"
    atlases: Whole = Field(4, gt=0, le=MOST_ATLASES)
    """How many labelled scans an atlas model carries."""
    anatomy_weight: float | None = Field(None, ge=0)
    """With 0, the segmentation network trains alone."""
    pseudo_labels: Annotated[
        str, one_of("way to learn from pseudo labels", "cleaned", "plain", "none"), BeforeValidator(_no_is_none)
    ] = "cleaned"
    teacher_share: float = Field(0.6, gt=0, lt=1)
    """The share of a round's budget spent on people's masks alone, before pseudo masks join them."""
    pool_minutes: Positive | None = None
    """How long a round may spend on pseudo-labelling, on top of its training."""
    selection: Annotated[str, one_of("selection", *STRATEGIES)] = "combined"
    unit: Annotated[str, one_of("unit", "slice", "box", "scan")] = "slice"
    box_mm: float = Field(40, ge=5)
    planes: Annotated[tuple[Annotated[str, one_of("plane", *PLANES)], ...], BeforeValidator(_words)] = ()
    """By default the model's."""
    within: Annotated[dict[str, str], BeforeValidator(checked_ranges)] = Field(default_factory=dict)
    queue_size: Whole = Field(20, ge=0, le=MOST_QUEUED)
    reserved_share: float = Field(0.2, ge=0, le=1)
    """The share of the queue given to slices of validation and test patients."""

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if len(given := [name for name in BUDGETS if getattr(self, name)]) > 1:
            raise ValueError(f"give {given[0]} or {given[1]}, not both")
        return self

    @model_validator(mode="after")
    def _has_teacher(self) -> Self:
        if self.selection == "teacher" and self.pseudo_labels == "none":
            raise ValueError("with no pseudo labels there is no teacher to disagree with. Choose another selection")
        return self

    @classmethod
    def load(cls, name_or_file: str | Path | None, **overrides: Any) -> Self:
        """A shipped recipe or a file, with the `overrides` laid over it."""
        return (cls.checked({}) if name_or_file is None else cls.read(cls.find(name_or_file))).changed(overrides)

    def changed(self, settings: Mapping[str, Any]) -> Self:
        """With those of `settings` that are not None. A budget among them replaces this one's."""
        given = {name: value for name, value in settings.items() if value is not None}
        return self.checked(laid(self.model_dump(), given))

    @property
    def has_budget(self) -> bool:
        return any(getattr(self, name) for name in BUDGETS)

    @property
    def scaled(self) -> bool:
        return self.alignment == "similarity"

    @property
    def registers(self) -> bool:
        return self.network == ATLAS and self.anatomy_weight != 0

    @property
    def upright_planes(self) -> list[int]:
        return [PLANES.index(name) for name in dict.fromkeys(self.planes)]

    @property
    def shape(self) -> dict[str, Any]:
        """Those of `SHAPE` that are set. Pretrained weights fit the published size alone, so they imply it."""
        implied = {"size": "published"} if self.network in IMAGENET and self.pretrained not in (None, "none") else {}
        given = self.model_dump(include={*SHAPE}, exclude_none=True)
        return implied | {name: None if value == "none" else value for name, value in given.items()}

    @property
    def effective(self) -> dict[str, Any]:
        """As JSON, with what is left out filled in where that does not depend on the data."""
        return self.model_dump(mode="json") | UNSET | self.model_dump(mode="json", exclude_none=True)

    def refuse_for(self, modality: str, no_atlas: str | None = None) -> None:
        """Refuse settings that do not go together. `no_atlas` names the work, if that cannot train DeepAtlas."""
        if self.network == ATLAS and no_atlas:
            raise AntrumError(f"{no_atlas} cannot train {ATLAS}. Choose another network; a study can compare it.")
        self._refuse_odd()
        if modality != "ct" and self.shape.get("window"):
            raise AntrumError("a window is in Hounsfield units, and this project's scans are MR. Set 'window: none'.")

    def _refuse_odd(self) -> None:
        given, needs = self.model_dump(exclude_defaults=True), STRATEGIES[self.selection].needs
        if self.network != ATLAS:
            if odd := [name for name in ATLAS_ONLY if name in given] + ["selection propagation"] * (needs == ATLAS):
                raise AntrumError(f"{odd[0]} needs 'network: {ATLAS}' in the recipe.")
            return
        odd = [name for name in NOT_FOR_ATLAS if name in given] + ["dimensions: 2"] * (self.dimensions == 2)
        odd += [f"selection: {self.selection}"] * (needs not in (None, ATLAS))
        odd += ["nnU-Net's augmentation"] * (self.augmentation not in (None, ("planned",), ("none",)))
        if odd:
            raise AntrumError(f"{ATLAS} cannot use {odd[0]}. Remove that from the recipe.")
        if needs and not self.registers:
            raise AntrumError(
                "with anatomy_weight 0 there is no propagation to disagree with. Choose another selection."
            )

    @property
    def encoder_weights(self) -> str | None:
        """Where the encoder's starting weights come from, if it is to have any."""
        if self.network not in IMAGENET or self.shape.get("size") != "published" or self.pretrained == "none":
            return None
        return IMAGENET[self.network] if lower(self.pretrained) in (None, "imagenet", "yes") else self.pretrained

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(mode="json", exclude_defaults=True), sort_keys=False)


def laid(under: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """Settings over others. A budget among them replaces one of any kind."""
    return {name: value for name, value in under.items() if not (name in BUDGETS and above.keys() & BUDGETS)} | above


def named_settings(value: Any) -> Any:
    """Where a search or a study wants settings, a recipe's name or file will do."""
    return Recipe.load(value).model_dump(mode="json", exclude_defaults=True) if isinstance(value, str) else value


def worded(settings: Mapping[str, Any]) -> str:
    """As in `network vgg16, loss hybrid`."""
    return ", ".join(f"{name} {value_worded(value)}" for name, value in settings.items())


def value_worded(value: Any) -> str:
    if isinstance(value, list | tuple):
        return "/".join(map(value_worded, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
