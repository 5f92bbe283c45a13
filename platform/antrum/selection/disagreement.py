"""Ranking by how much a second opinion differs: the model's own of a varied scan, its teacher's or its atlases'."""

from collections.abc import Iterator
from itertools import repeat

from antrum.selection.entropy import shares
from antrum.selection.pool import TIE, Ranking, Turn


def disagreement(turn: Turn) -> Iterator[Ranking]:
    differs = shares(turn, turn.pool.disagreement)
    scores = differs + TIE * shares(turn, turn.pool.doubt)
    return repeat(Ranking(scores, lambda row: f"A second prediction differs in {differs[row]:.0%} of this mask."))
