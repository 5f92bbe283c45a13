"""Ranking by how unsure the model is."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from antrum.selection.pool import Ranking, Turn

SMALL_SHARE = 0.5
"""A candidate with less in play than this share of the usual amount counts as having that much, so that a few doubtful
voxels at a structure's tip do not lead the queue."""


def shares(turn: Turn, amounts: np.ndarray) -> np.ndarray:
    """Of what is in play, and so from 0 to 1 however much air is around it."""
    in_play = turn.pool.in_play
    usual = np.median(in_play[in_play > 0]) if in_play.any() else 1
    return (amounts / np.maximum(in_play, SMALL_SHARE * usual)).clip(max=1)


def entropy(turn: Turn) -> Iterator[Ranking]:
    scores = shares(turn, turn.pool.doubt)
    return repeat(Ranking(scores, lambda row: f"The model is unsure here: {scores[row]:.2f} of 1."))
