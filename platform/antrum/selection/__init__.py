"""Choosing what people should label next, as pure functions of arrays.

A strategy ranks a pool anew for each pick. `antrum.selection.taking` then applies the rules that hold for them all.
"""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from antrum.selection.clasp import clasp
from antrum.selection.combined import combined
from antrum.selection.disagreement import disagreement
from antrum.selection.diversity import diversity
from antrum.selection.entropy import entropy
from antrum.selection.even import even
from antrum.selection.lots import anywhere, foreground
from antrum.selection.pool import Ranking, Turn


class Strategy(NamedTuple):
    rank: Callable[[Turn], Iterator[Ranking]]
    needs: Literal["class_doubt", "features", "varied views", "teacher", "deepatlas"] | None = None
    """What a worker must measure for it, beyond a mask and its entropy."""


STRATEGIES = {
    "combined": Strategy(combined),
    "random": Strategy(anywhere),
    "foreground": Strategy(foreground),
    "even": Strategy(even),
    "entropy": Strategy(entropy),
    "augmentation": Strategy(disagreement, "varied views"),
    "teacher": Strategy(disagreement, "teacher"),
    "propagation": Strategy(disagreement, "deepatlas"),
    "clasp": Strategy(clasp, "class_doubt"),
    "diversity": Strategy(diversity, "features"),
}
