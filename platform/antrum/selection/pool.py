"""What a strategy is given, and what it gives. No person's label is among it: only where they have labelled."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from antrum.selection.tiles import Measures

TIE = 1e-4
"""The weight of a second score, which decides where the first is level or has run out."""


@dataclass(frozen=True)
class Turn:
    """One queue being filled. Arrays have a row for each candidate of each scan, scan by scan."""

    pool: Measures
    scan: np.ndarray
    patient: np.ndarray
    """Both count from 0."""
    labelled: np.ndarray
    skipped: np.ndarray
    structures: Sequence[str]
    count: int
    rounds: int
    """How many rounds came before this one."""
    rng: np.random.Generator
    taken: list[int] = field(default_factory=list)
    """It grows between one ranking and the next."""

    @property
    def holds_structure(self) -> np.ndarray:
        return self.pool.found.sum(1) > 0

    def lots(self) -> np.ndarray:
        return 1 - self.rng.random(len(self.scan))

    def noise(self, scale: float) -> np.ndarray:
        """Factors that add Gumbel noise of this scale to the scores' logarithms."""
        return np.exp(self.rng.gumbel(0, scale, len(self.scan)))

    def gaps(self) -> Iterator[np.ndarray]:
        """For each pick, how far each candidate's `place` is from all that are labelled or taken in its plane.

        Only those that hold a structure count, in any scan. The structures' two ends count as half labelled.
        """
        place, plane = self.pool.place, self.pool.plane
        gaps = 2 * np.minimum(place, 1 - place)
        for upright in np.unique(plane):
            own = plane == upright
            known = np.r_[-1, np.sort(place[own & self.labelled & self.holds_structure]), 2]
            after = np.searchsorted(known, place[own])
            gaps[own] = np.minimum.reduce([gaps[own], known[after] - place[own], place[own] - known[after - 1]])
        while True:
            yield gaps
            last = self.taken[-1]
            np.minimum(gaps, np.abs(place - place[last]), out=gaps, where=plane == plane[last])


class Ranking(NamedTuple):
    scores: np.ndarray
    """The highest is taken, and a zero never."""
    reason: Callable[[int], str]
    """What the reviewer is told of a candidate."""
