"""Every choice that makes up a model, but for its weights."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from antrum.imaging.geometry import PLANES

PLANNED = ("planned",)


class Descent(NamedTuple):
    """See `antrum_workers.training.optimisers`."""

    optimiser: str = "muon"
    schedule: str = "linear"
    weight_decay: float = 0.1


@dataclass(frozen=True)
class Plan:
    """Sizes are in the model's axis order: the upright axis `plane` first, then the other two in their order."""

    modality: str
    plane: int
    """Indexes `PLANES`: the slices that a 2D network sees, and that are queued for review."""
    dimensions: int
    spacing: tuple[float, ...]
    """mm. A 2D network keeps each scan's own step from slice to slice."""
    crop_to_body: bool
    window: tuple[float, float]
    """Intensities are clipped to this range, then standardised by `mean` and `deviation`."""
    mean: float
    deviation: float
    patch: tuple[int, ...]
    """In 2D, the first is how many neighbouring slices the network sees as channels."""
    batch: int
    network: str
    widths: tuple[int, ...]
    strides: tuple[tuple[int, ...], ...]
    """Between each stage and the next, on the network's two or three axes."""
    loss: str
    learning_rate: float
    mirror: tuple[int, ...] | None = None
    """The class that each class becomes when left and right are swapped, or None if some class becomes none."""
    walls: tuple[tuple[int, float], ...] = ()
    """Each class that is bone with a few thin walls, and how much extra those count in training."""
    size: str = "small"
    descent: Descent = Descent()  # noqa: RUF009
    augmentation: tuple[str, ...] = PLANNED
    """Antrum's own, or the names of nnU-Net's."""
    context: bool = True
    """Whether the network is told how far left each voxel lies and, in 2D, sees neighbouring slices."""
    clahe: float | None = None
    """The clip limit with which each slice is equalised within its window."""
    asked: tuple[tuple[str, Any], ...] = ()
    """The recipe's `patch` and `window`, which the fields of those names follow from."""

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Plan":
        def frozen(value: Any) -> Any:
            return tuple(map(frozen, value)) if isinstance(value, list) else value

        plan = cls(**{name: frozen(value) for name, value in values.items()})
        return replace(plan, descent=Descent(*plan.descent))

    @property
    def framing(self) -> tuple[object, ...]:
        """All that decides how a scan is prepared for the network."""
        intensities = self.modality, self.window, self.mean, self.deviation, self.clahe
        return self.plane, self.dimensions, self.spacing, self.crop_to_body, self.walls, *intensities

    @property
    def channels(self) -> int:
        """The image's, and one that tells left from right."""
        return self.context + (self.patch[0] if self.dimensions == 2 else 1)

    @property
    def multiple(self) -> tuple[int, ...]:
        """What the size of the network's input must divide by, on each of its axes."""
        return tuple(np.prod([(1,) * self.dimensions, *self.strides], axis=0).tolist())

    @property
    def swaps(self) -> bool:
        """Whether a mirror turns some structure into another."""
        return self.mirror is not None and self.mirror != tuple(sorted(self.mirror))

    @property
    def mirrors(self) -> bool:
        """Whether patches are mirrored from left to right.

        Unasked, that takes a pair. Without one, nothing shows that the midline is the body's: the structures may all
        be those of one side.
        """
        return self.swaps if self.augmentation == PLANNED else bool(self.mirror and "mirroring" in self.augmentation)

    def __str__(self) -> str:
        kind = "3D" if self.dimensions == 3 else f"2D {PLANES[self.plane]}"
        spacing = " x ".join(f"{step:.3g}" for step in self.spacing[-self.dimensions :])
        patch = " x ".join(map(str, self.patch[-self.dimensions :]))
        if self.network == "deepatlas":
            return (
                f"DeepAtlas on pairs of aligned scans, of {patch} voxels at {spacing} mm, with {self.descent.optimiser}"
            )
        widths = "-".join(map(str, self.widths))
        batches = f"batches of {self.batch} patches of {patch} at {spacing} mm"
        mirrored = ", mirrored with left and right structures swapped" if self.mirrors and self.swaps else ""
        walls = ", with extra weight on thin walls" if self.walls else ""
        loss = "" if self.loss == "dice_ce" else f", {self.loss} loss"
        return f"{kind} {self.network} of widths {widths}, {batches}{mirrored}{walls}{loss}"


def model_axes(plane: int) -> tuple[int, ...]:
    """The upright axes in a model's order."""
    return (plane, *(axis for axis in range(3) if axis != plane))
