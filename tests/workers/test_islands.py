import numpy as np

from antrum_workers.inference.islands import IslandTally, drop_islands, smallest_island

EVERYWHERE = np.ones((10, 10, 20), bool)


def body_and_speck():
    """A piece of 512 voxels and one of 8."""
    body, speck = np.zeros((2, *EVERYWHERE.shape), bool)
    body[:8, :8, :8] = speck[:2, :2, -2:] = True
    return body, speck


def test_pieces_are_dropped_by_their_volume_in_mm3():
    body, speck = body_and_speck()
    for voxel_volume, expected in ((1, body), (2, body | speck)):
        labels = (body | speck).astype(np.uint8)
        drop_islands(labels, {1: 10}, voxel_volume)
        np.testing.assert_array_equal(labels, expected)


def test_the_largest_piece_always_stays():
    body, speck = body_and_speck()
    labels = (body | speck).astype(np.uint8)
    drop_islands(labels, {1: 1e6}, 1)
    np.testing.assert_array_equal(labels, body)


def test_other_structures_and_absent_ones_are_left_alone():
    body, speck = body_and_speck()
    labels = 2 * (body | speck).astype(np.uint8)
    drop_islands(labels, {1: 1e6}, 1)
    assert labels[speck].all()


def test_a_thin_wall_that_touches_only_at_corners_is_one_piece():
    labels = np.zeros((8, 8, 8), np.uint8)
    labels[:3, :3, :3] = labels[range(8), range(8), range(8)] = 1
    drop_islands(labels, {1: 20}, 1)
    assert labels[7, 7, 7]


def test_false_specks_on_validation_give_a_threshold_that_drops_them():
    body, speck = body_and_speck()
    assert 8 < smallest_island([IslandTally.of(body | speck, body, EVERYWHERE, 1)]) < 256


def test_true_specks_on_validation_are_kept():
    body, speck = body_and_speck()
    assert smallest_island([IslandTally.of(body | speck, body | speck, EVERYWHERE, 1)]) == 0


def test_specks_where_nobody_labelled_decide_nothing():
    body, speck = body_and_speck()
    assert smallest_island([IslandTally.of(body | speck, body, ~speck, 1)]) == 0


def test_nothing_is_dropped_without_validation():
    assert smallest_island([]) == 0
