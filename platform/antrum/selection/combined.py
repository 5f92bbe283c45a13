"""Much doubt, where few labelled slices of any patient lie, with a little noise."""

from collections.abc import Iterator

from antrum.selection.entropy import shares
from antrum.selection.pool import Ranking, Turn

NOISE = 0.1
LEAST_GAP = 0.02


def combined(turn: Turn) -> Iterator[Ranking]:
    doubt, unsure = turn.pool.doubt * turn.noise(NOISE), shares(turn, turn.pool.doubt)

    def reason(row: int) -> str:
        return f"The model is unsure of much here ({unsure[row]:.2f} of 1), and few slices like it are labelled."

    for gaps in turn.gaps():
        yield Ranking(doubt * (gaps + LEAST_GAP), reason)
