"""Greedy k-centres over the network's features: next comes what is least like anything labelled."""

from collections.abc import Iterator

import numpy as np

from antrum.selection.entropy import shares
from antrum.selection.pool import TIE, Ranking, Turn


def diversity(turn: Turn) -> Iterator[Ranking]:
    from scipy.spatial import KDTree

    holds = turn.holds_structure
    known = turn.pool.features[holds] if holds.any() else turn.pool.features
    # The features of a few voxels are mostly noise, which would always look new.
    weights = holds * shares(turn, turn.pool.found.sum(1))
    features = (turn.pool.features - known.mean(0)) / known.std(0).clip(TIE)
    labelled = features[turn.labelled & holds]
    distances = KDTree(labelled).query(features)[0] if len(labelled) else np.linalg.norm(features, axis=1)
    while True:
        yield Ranking((distances + TIE) * weights, lambda _: "To the model, it looks unlike any labelled slice.")
        distances = np.minimum(distances, np.linalg.norm(features - features[turn.taken[-1]], axis=1))
