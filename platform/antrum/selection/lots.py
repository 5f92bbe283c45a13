"""Picking by lot."""

from collections.abc import Iterator
from itertools import repeat

from antrum.selection.pool import Ranking, Turn


def anywhere(turn: Turn) -> Iterator[Ranking]:
    return repeat(Ranking(turn.lots(), lambda _: "Picked by lot."))


def foreground(turn: Turn) -> Iterator[Ranking]:
    scores = turn.lots() * turn.holds_structure
    return repeat(Ranking(scores, lambda _: "Picked by lot, from where the model finds a structure."))
