"""What an atlas model carries beside its weights."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from torch import Tensor

from antrum.alignment.grid import Grid

TENSORS = ("template", "images", "labels")


@dataclass
class Atlas:
    """None of its images holds a face."""

    template_grid: Grid
    scaled: bool
    """Whether scans are aligned with a change of size."""
    grid: Grid
    """The region of interest, in the template's space: all that the networks see."""
    registers: bool
    """Whether the registration network has been trained."""
    template: Tensor
    images: Tensor
    """(atlases, *grid), as the registration network sees them."""
    labels: Tensor
    """(atlases, *grid), in classes."""
    known: dict[bytes, np.ndarray] = field(default_factory=dict)
    """Alignments that a job has made already, by their scan's fingerprint. They are not saved."""

    def about(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("template_grid", "scaled", "grid", "registers")}

    def tensors(self) -> dict[str, Tensor]:
        return {f"atlas.{name}": getattr(self, name) for name in TENSORS}

    @classmethod
    def taken_from(cls, about: dict[str, Any], tensors: dict[str, Tensor]) -> Self:
        """Its own tensors are removed from those given."""
        grids: dict[str, Any] = {name: Grid.from_json(about[name]) for name in ("template_grid", "grid")}
        own: dict[str, Any] = {name: tensors.pop(f"atlas.{name}") for name in TENSORS}
        return cls(**about | grids | own)
