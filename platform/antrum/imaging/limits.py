"""How large an input may be. Each limit is checked from headers or listings, before the content is read."""

from collections.abc import Iterable
from math import prod

from antrum.errors import AntrumError

MAX_VOXELS = 2**33
"""Of one scan or mask: four times a scan of 1024 x 1024 x 2000."""
MAX_SLICES = 2**16
MAX_FILES = 2_000_000
"""Under one path, archives' members included."""
MAX_UNPACKED_BYTES = 2**37
"""Of all the archives under one path."""
MOST_DEFLATION = 1100
"""Neither gzip nor zip can shrink anything by more than 1032 times."""


def check_shape(shape: Iterable[int]) -> None:
    sizes = [int(size) for size in shape]
    if prod(sizes) > MAX_VOXELS or max(sizes) > MAX_SLICES:
        raise AntrumError(
            f"a grid of {' x '.join(map(str, sizes))} is past the limit of {MAX_VOXELS:,} voxels "
            f"and {MAX_SLICES:,} along one axis. Crop it."
        )


def check_files(count: int) -> None:
    if count > MAX_FILES:
        raise AntrumError(f"there are more than {MAX_FILES:,} files, which is the limit. Give one folder at a time.")
