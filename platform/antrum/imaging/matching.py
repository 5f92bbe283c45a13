"""Finding which slice of a scan a picture shows, through whatever window it was saved."""

from collections.abc import Sequence

import numpy as np

from antrum.errors import AntrumError

SAMPLED_PIXELS = 2**12
SHORTLIST = 6
MOST_UNEXPLAINED = 0.05
"""The share of a picture's variance that its slice may leave unexplained."""
LEAST_LEAD = 2.0
"""The next best slice must leave this many times more unexplained."""


def matching_slices(pictures: np.ndarray, voxels: np.ndarray, names: Sequence[str]) -> list[int]:
    """The index in `voxels` of each picture. A picture that fits no slice, or two, is refused."""
    step = max(1, round((voxels[0].size / SAMPLED_PIXELS) ** 0.5))
    samples = [_Slice(plane[::step, ::step]) for plane in voxels]
    found: list[int] = []
    for picture, name in zip(pictures, names, strict=True):
        rough = np.argsort([sample.unexplained(picture[::step, ::step]) for sample in samples])[:SHORTLIST]
        (best, index), *others = sorted((_Slice(voxels[index]).unexplained(picture), int(index)) for index in rough)
        if best > MOST_UNEXPLAINED:
            raise AntrumError(f"the picture {name} shows none of the scan's slices. Check that it is of this series.")
        if index in found or (others and others[0][0] <= LEAST_LEAD * best):
            raise AntrumError(
                f"the picture {name} cannot be told from another of the scan's slices, or of the pictures."
            )
        found.append(index)
    return found


class _Slice:
    def __init__(self, plane: np.ndarray) -> None:
        self._order = np.argsort(plane.ravel(), kind="stable")

    def unexplained(self, picture: np.ndarray) -> float:
        """A window is a function of the slice's values, so in their order the right picture's pixels barely vary."""
        values = picture.ravel()[self._order].astype(np.float32)
        return float(np.mean(np.diff(values) ** 2) / (2 * values.var())) if values.var() else 1.0
