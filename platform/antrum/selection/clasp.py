"""ClaSP PE: entropy by class, with noise that fades over the rounds."""

from collections.abc import Iterator
from itertools import repeat

from antrum.selection.pool import TIE, Ranking, Turn

BY_CLASS = 0.66
LAST_BETA, FADING_ROUNDS = 100.0, 4


def clasp(turn: Turn) -> Iterator[Ranking]:
    scale = LAST_BETA ** -min(turn.rounds / FADING_ROUNDS, 1)

    def of_class(number: int) -> Ranking:
        reason = f"The model is unsure of {turn.structures[number]} here."
        return Ranking((turn.pool.class_doubt[:, number] + TIE * turn.pool.doubt) * turn.noise(scale), lambda _: reason)

    by_class = list(map(of_class, turn.rng.permutation(len(turn.structures))))
    yield from (by_class[pick % len(by_class)] for pick in range(round(BY_CLASS * turn.count)))
    yield from repeat(Ranking(turn.pool.doubt * turn.noise(scale), lambda _: "The model is unsure here."))
