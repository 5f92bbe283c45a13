import itertools

import numpy as np
from scipy import ndimage

import making
from antrum.imaging.geometry import Geometry
from antrum_workers.inference.cleaning import ISLANDS, Cleaning, Tally, best_cleaning, clean, is_pair

EVERYWHERE = np.ones((10, 10, 20), bool)


def body_and_speck():
    """A piece of 512 voxels and one of 8."""
    body, speck = np.zeros((2, *EVERYWHERE.shape), bool)
    body[:8, :8, :8] = speck[:2, :2, -2:] = True
    return body, speck


def chosen(predicted, truth, covered=EVERYWHERE):
    return best_cleaning([Tally.of(predicted.astype(np.uint8), 1, truth, covered, 1)])


def hollow():
    """The piece of 512 voxels, with a closed hole of 8."""
    labels = body_and_speck()[0].astype(np.uint8)
    labels[2:4, 2:4, 2:4] = 0
    return labels


def test_pieces_are_dropped_by_their_volume_in_mm3():
    body, speck = body_and_speck()
    for voxel_volume, expected in ((1, body), (2, body | speck)):
        labels = (body | speck).astype(np.uint8)
        clean(labels, {1: Cleaning(island=10)}, making.grid(spacing=(voxel_volume, 1, 1)))
        np.testing.assert_array_equal(labels, expected)


def test_the_largest_piece_always_stays():
    body, speck = body_and_speck()
    labels = (body | speck).astype(np.uint8)
    clean(labels, {1: Cleaning(island=1e6)}, making.grid())
    np.testing.assert_array_equal(labels, body)


def test_other_structures_and_absent_ones_are_left_alone():
    body, speck = body_and_speck()
    labels = 2 * (body | speck).astype(np.uint8)
    clean(labels, {1: Cleaning(island=1e6)}, making.grid())
    assert labels[speck].all()


def test_a_thin_wall_that_touches_only_at_corners_is_one_piece():
    labels = np.zeros((8, 8, 8), np.uint8)
    labels[:3, :3, :3] = labels[range(8), range(8), range(8)] = 1
    clean(labels, {1: Cleaning(island=20)}, making.grid())
    assert labels[7, 7, 7]


def test_false_specks_on_validation_give_a_threshold_that_drops_them():
    body, speck = body_and_speck()
    assert 8 < chosen(body | speck, body, EVERYWHERE).island < 256


def test_true_specks_on_validation_are_kept():
    body, speck = body_and_speck()
    assert chosen(body | speck, body | speck, EVERYWHERE).island == 0


def test_a_detached_thin_wall_is_kept_although_dice_would_gain_by_dropping_it():
    body, speck = body_and_speck()
    truth, wall = body.copy(), np.zeros_like(body)
    truth[0, 0, -1] = wall[0, 0, -1] = True
    labels = (body | speck).astype(np.uint8)
    assert best_cleaning([Tally.of(labels, 1, truth, EVERYWHERE, 1)]).island > 8
    assert best_cleaning([Tally.of(labels, 1, truth, EVERYWHERE, 1, wall)]).island < 8


def test_specks_where_nobody_labelled_decide_nothing():
    body, speck = body_and_speck()
    assert chosen(body | speck, body, ~speck).island == 0


def test_nothing_is_dropped_without_validation():
    assert best_cleaning([]) == Cleaning()


def test_holes_are_filled_by_their_volume_in_mm3():
    for voxel_volume, expected in ((1, 512), (2, 504)):
        clean(labels := hollow(), {1: Cleaning(hole=10)}, making.grid(spacing=(voxel_volume, 1, 1)))
        assert labels.sum() == expected


def test_a_defect_through_a_wall_is_never_filled():
    labels = hollow()
    labels[:, 2, 2] = 0
    clean(labels, {1: Cleaning(hole=1e6)}, making.grid())
    assert not labels[:, 2, 2].any()


def test_a_hole_that_holds_another_structure_is_never_filled():
    labels = hollow()
    labels[2, 2, 2] = 2
    clean(labels, {1: Cleaning(hole=1e6)}, making.grid())
    assert np.bincount(labels[2:4, 2:4, 2:4].ravel()).tolist() == [7, 0, 1]


def test_false_holes_on_validation_are_filled_and_true_air_cells_are_not():
    assert chosen(hollow(), body_and_speck()[0]).hole > 8
    assert chosen(hollow(), hollow() > 0) == Cleaning()


def test_stray_voxels_are_told_apart_in_a_box_of_any_shape():
    rng = np.random.default_rng(0)
    for shape in [*itertools.product((1, 2, 3, 6, 31), repeat=3)] * 4:
        labels = (rng.random(shape) < rng.random()).astype(np.uint8, order=rng.choice(["C", "F"]))
        pieces, _ = ndimage.label(labels, np.ones((3, 3, 3)))
        expected = labels * (np.bincount(pieces.ravel())[pieces] >= 2)
        clean(labels, {1: Cleaning(hole=0.5, voxels=2)}, making.grid())
        assert np.array_equal(labels, expected)


def test_a_teacher_drops_specks_where_nobody_labelled_but_keeps_those_that_people_drew():
    body, speck = body_and_speck()
    labels = (body | speck).astype(np.uint8)
    assert best_cleaning([Tally.of(labels, 1, body, ~speck, 1)], strict=True).island > 8
    assert best_cleaning([Tally.of(labels, 1, body | speck, EVERYWHERE, 1)], strict=True).island < 8


def sides():
    """A large right side, a stunted left one, and two specks: a larger before the right, and one by the left."""
    labels = np.zeros((10, 16, 24), np.uint8)
    labels[:8, :8, :8] = labels[:2, :2, 20:22] = labels[:3, 12:15, :3] = labels[8, 8, 20] = 1
    return labels


def test_island_removal_keeps_the_stunted_side_of_a_pair_however_the_scan_is_stored():
    for order in itertools.permutations(range(3)):
        labels = sides().transpose(order).copy()
        geometry = Geometry.regular(labels.shape, (0, 0, 0), making.grid().steps[list(order)])
        clean(labels, {1: ISLANDS._replace(paired=True)}, geometry)
        assert labels.sum() == 512 + 8
        assert labels.transpose(np.argsort(order))[0, 0, 20]
    clean(labels := sides(), {1: ISLANDS}, making.grid())
    assert labels.sum() == 512


def test_a_pair_is_two_large_pieces_side_by_side():
    beside, behind = np.zeros((2, 4, 12, 12), np.uint8)
    beside[:, :4, :4] = beside[:, :4, 8:] = behind[:, :4, :4] = behind[:, 8:, :4] = 1
    votes = [is_pair(labels, 1, making.grid()) for labels in (beside, behind, sides(), 0 * beside)]
    assert votes == [True, False, False, None]
