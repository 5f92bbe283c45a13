"""In turns, what may be a false alarm and what is surely a structure, each with much doubt and in a gap.

Doubt alone leads a young model from one false alarm to the next, and confidence alone never shows it one.
"""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from antrum.selection.entropy import shares
from antrum.selection.pool import TIE, Ranking, Turn

NOISE = 0.3
LEAST_GAP = 0.1


def combined(turn: Turn) -> Iterator[Ranking]:
    pool, unsure = turn.pool, shares(turn, turn.pool.doubt)
    sure = (pool.found.sum(1) - pool.doubt / 2).clip(TIE * pool.doubt)
    alarm = Ranking(pool.doubt * unsure, lambda row: f"The model is unsure here: {unsure[row]:.2f} of 1.")
    outline = Ranking(np.sqrt(pool.doubt * sure), lambda _: "The model finds much here, and is unsure of its outline.")
    noise = turn.noise(NOISE)
    for gaps, (scores, reason) in zip(turn.gaps(), cycle([outline, alarm, outline]), strict=False):
        yield Ranking(scores * noise * (gaps + LEAST_GAP), reason)
