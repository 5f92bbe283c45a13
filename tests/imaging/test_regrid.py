import numpy as np
import pytest

from antrum.imaging.geometry import Geometry, Volume
from antrum.imaging.regrid import from_regular, is_regular, regular_grid, resampling_note, to_regular


@pytest.fixture
def crooked(turned):
    """Uneven, tilted and skewed, with each voxel's value its own number."""
    geometry, random = turned.geometry, np.random.default_rng(turned.voxels.size + int(turned.voxels.max()))
    step, down, across = geometry.steps
    heights = np.cumsum(random.choice([1, 1.5, 2, 3.3], geometry.shape[0]))
    origins = np.outer(heights, step + random.choice([0.5, -0.31]) * down + 0.1 * across)
    stack = Geometry.stack(geometry.shape[1:], origins, down + random.uniform(-0.3, 0.3) * across, across, 1)
    return Volume(np.arange(1, turned.voxels.size + 1).reshape(geometry.shape), stack)


def test_no_voxel_is_lost_or_moves_by_more_than_half_a_voxel(crooked):
    regular, own = to_regular(crooked), crooked.geometry
    true = regular.geometry.indices(own.points(np.argwhere(crooked.voxels)))
    moves = [np.abs(np.argwhere(regular.voxels == value) - at).max(1).min() for value, at in enumerate(true, start=1)]
    assert is_regular(regular.geometry)
    assert max(moves) <= 0.5 + 1e-5
    assert np.array_equal(from_regular(regular.voxels, own), crooked.voxels)


def test_a_regular_scan_is_left_alone(stack):
    assert to_regular(volume := stack()) is volume
    assert resampling_note(volume.geometry) is None


def test_a_gap_is_filled_from_its_nearest_slices(stack):
    volume = stack([0, 1, 4, 5])
    assert np.array_equal(to_regular(volume).voxels, volume.voxels[[0, 1, 1, 2, 2, 3]])


def test_rounded_positions_add_no_slices_and_are_still_reported(stack):
    volume = stack((np.arange(60) * 0.625).round(1))
    assert np.array_equal(to_regular(volume).voxels, volume.voxels)
    assert "half a voxel" in resampling_note(volume.geometry)


def test_slices_that_all_but_touch_make_no_huge_grid(stack):
    geometry = stack([0, 5, 5.01, 10]).geometry
    assert regular_grid(geometry).shape[0] == 49
    assert resampling_note(geometry).endswith("drops 1")
