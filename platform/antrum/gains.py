"""What the last labels bought, and whether more still help."""

from collections.abc import Sequence
from dataclasses import dataclass

from antrum.reports import count

LEAST_GAIN = 0.005
"""In Dice. Labels have stopped helping if half as many again, over two rounds or more, buy less."""
GROWTH = 1.5
FEWEST_SCORED_SLICES = 10


@dataclass(frozen=True)
class Gain:
    """A model against the champion before it, on the same validation masks."""

    over: int
    """That version."""
    slices: int
    minutes: float
    """What people had labelled for training since that version's job, and the time that they spent in the editor."""
    dice: float
    interval: tuple[float, float] | None
    scored_slices: int

    def __str__(self) -> str:
        effort = f" ({self.minutes:,.0f} expert minutes)" if self.minutes >= 1 else ""
        cause = (
            f"{count(self.slices, 'more labelled slice')}{effort}"
            if self.slices > 0
            else "With no more slices, training"
        )
        sure = ", 95% interval {:+.3f} to {:+.3f}".format(*self.interval) if self.interval else ""
        few = f" That rests on only {count(self.scored_slices, 'slice')}." * (self.scored_slices < FEWEST_SCORED_SLICES)
        return f"{cause} bought {self.dice:+.3f} validation Dice over version {self.over}{sure}.{few}"


def plateau(history: Sequence[tuple[int, Gain | None]]) -> str | None:
    """From each model's labelled slices and gain, oldest first: that more labels have stopped helping, if they have."""
    gained, rounds = 0.0, 0
    for (before, _), (slices, gain) in zip(history[-2::-1], history[::-1], strict=False):
        if gain is None or gain.scored_slices < FEWEST_SCORED_SLICES:
            return None
        gained += max(gain.dice, 0)  # a model that loses leaves the champion to be beaten
        rounds += slices > before
        if gained >= LEAST_GAIN:
            return None
        if rounds >= 2 and history[-1][0] >= GROWTH * before:
            return (
                f"More labels have stopped helping: going from {before:,} to {history[-1][0]:,} slices gained "
                f"{gained:.3f} Dice. Before you label more, try a longer round with --fresh, or `antrum audit`."
            )
    return None
