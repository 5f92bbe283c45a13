"""What sets one phantom apart, beyond its shape and pose."""

from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np

from antrum.phantoms.scanner import KERNELS

FILLED_SHARE = 0.35
RESECTED_SHARE = 0.45
STREAKED_SHARE = 0.35
DEFECTIVE_SHARE = 0.5


class Stream(IntEnum):
    """A seed's independent random streams, so that changing one trait leaves the rest of a phantom as it was."""

    TRAITS = auto()
    POSE = auto()
    ANATOMY = auto()
    DEFECTS = auto()
    STREAKS = auto()
    SCANNER = auto()

    def of(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, self.value])


@dataclass(frozen=True)
class Traits:
    filled_sinus: bool
    """One maxillary sinus and the air cells above it are full, or nearly full, of fluid and swollen mucosa."""
    resected_wall: bool
    """One side has had a maxillary antrostomy and an ethmoidectomy."""
    dental_streaks: bool
    """Metal crowns cast streaks across their slices."""
    wall_defects: bool
    """Thin walls have small planted holes."""
    kernel: str

    @property
    def maker(self) -> str:
        return KERNELS[self.kernel].maker

    @classmethod
    def draw(cls, seed: int) -> "Traits":
        rng = Stream.TRAITS.of(seed)
        shares = FILLED_SHARE, RESECTED_SHARE, STREAKED_SHARE, DEFECTIVE_SHARE
        filled, resected, streaked, defective = (rng.random() < share for share in shares)
        return cls(filled, resected, streaked, defective, str(rng.choice(list(KERNELS))))
