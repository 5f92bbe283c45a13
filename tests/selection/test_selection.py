import numpy as np
import pytest

from antrum.selection.entropy import slice_scores
from antrum.selection.spread import spread


def predicted():
    labels = np.zeros((3, 8, 8), np.uint8)
    labels[:, 2:6, 2:6] = 1
    return labels * np.array([51, 204, 102], np.uint8)[:, None, None], labels


@pytest.mark.parametrize("axis", range(3))
def test_a_slices_score_is_its_mean_doubt(axis):
    assert slice_scores(*(np.moveaxis(array, 0, axis) for array in predicted()), axis) == pytest.approx([0.2, 0.8, 0.4])


def test_air_around_the_patient_changes_no_score():
    padded = (np.pad(array, ((0, 0), (9, 9), (9, 9))) for array in predicted())
    assert slice_scores(*padded, 0) == pytest.approx(slice_scores(*predicted(), 0))


def test_one_doubtful_voxel_does_not_lead():
    doubt, labels = predicted()
    doubt[0], labels[0], doubt[0, 0, 0] = 0, 0, 255
    assert slice_scores(doubt, labels, 0).argmin() == 0


def test_a_scan_with_nothing_in_play_scores_zero():
    nothing = np.zeros((2, 4, 4), np.uint8)
    assert slice_scores(nothing, nothing, 0).tolist() == [0, 0]


def test_the_best_slice_comes_first_and_its_neighbours_never():
    assert spread([np.array([0.5, 0.1, 0.8, 0.9, 0.8])], 5) == [(0, 3), (0, 0)]


def test_thin_slices_are_taken_further_apart():
    assert np.diff(sorted(index for _, index in spread([np.ones(100)], 5))).min() > 8


def test_one_hard_scan_does_not_fill_the_queue():
    assert {scan for scan, _ in spread([np.full(50, 0.9), np.full(50, 0.5)], 3)} == {0, 1}


@pytest.mark.parametrize("scores", [[], [np.zeros(4)], [np.zeros(0)], [np.full(2, np.nan)]])
def test_a_slice_with_no_score_is_never_taken(scores):
    assert spread(scores, 3) == []
