"""Seeded sinus CT phantoms for the demo and the tests. A score measured on them is a phantom score: say so."""

from antrum.phantoms.dataset import write_phantoms
from antrum.phantoms.dicom import write_dicom
from antrum.phantoms.phantom import DEFAULT_SHAPE, Phantom, generate
from antrum.phantoms.tissues import STRUCTURES
from antrum.phantoms.traits import Traits

__all__ = ["DEFAULT_SHAPE", "STRUCTURES", "Phantom", "Traits", "generate", "write_dicom", "write_phantoms"]
