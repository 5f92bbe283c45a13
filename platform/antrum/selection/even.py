"""Spacing slices evenly through the structures."""

from collections.abc import Iterator

from antrum.selection.pool import TIE, Ranking, Turn


def even(turn: Turn) -> Iterator[Ranking]:
    lots, holds = TIE * turn.lots(), turn.holds_structure
    for gaps in turn.gaps():
        yield Ranking((gaps + lots) * holds, lambda _: "It lies in the widest gap between labelled slices.")
