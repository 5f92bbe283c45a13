"""What a phantom is made of: each tissue's brightness and the structure that it is labelled as."""

from typing import NamedTuple

BACKGROUND, BONE, SEPTUM, TURBINATE, MAXILLARY_SINUS, OPTIC_NERVE = range(6)

STRUCTURES: dict[int, str] = {
    BONE: "bone",
    SEPTUM: "septum",
    TURBINATE: "turbinate",
    MAXILLARY_SINUS: "maxillary sinus",
    OPTIC_NERVE: "optic nerve",
}


class Tissue(NamedTuple):
    hu: float
    """The mean, in Hounsfield units."""
    mottle: float = 0
    """The standard deviation from place to place, in Hounsfield units."""
    label: int = BACKGROUND

    def of(self, label: int) -> "Tissue":
        """The same tissue as a part of another structure."""
        return self._replace(label=label)


AIR = Tissue(-1000)
FAT = Tissue(-100, 14)
FLUID = Tissue(12, 3)
BRAIN = Tissue(33, 4)
NERVE = Tissue(38, 4, OPTIC_NERVE)
MUCOSA = Tissue(42, 10)
MUSCLE = Tissue(52, 9)
CARTILAGE = Tissue(90, 12)
MARROW = Tissue(70, 100, BONE)
THIN_BONE = Tissue(560, 170, BONE)
"""A wall is thinner than the pixel that holds it, so it is dimmer than cortex even before the scanner's blur."""
CORTEX = Tissue(1150, 130, BONE)
DENTINE = Tissue(1400, 80)
ENAMEL = Tissue(2100, 100)
METAL = Tissue(9000)
