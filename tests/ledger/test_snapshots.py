import numpy as np
import pytest

import making
from antrum import AntrumError
from antrum.imaging.box import Box
from antrum.ledger import snapshots, splits
from antrum.ledger.masks import compose
from making import cut, draw, draw_slices, snapshot


@pytest.fixture
def case(project):
    return making.case(project)


def held_out(project):
    return snapshot(project).cases[0].held_out


def test_a_snapshot_reads_back_voxel_for_voxel_whatever_happens_later(project, case):
    whole = Box.whole(case.shape)
    saves = draw_slices(project, case, [1, 4, 7], 1, 2)
    then, taken = making.mask(project, case, whole), snapshot(project)
    digest = snapshots.save(project.store, taken)
    draw(project, case, 2, box=cut(1))
    making.exclude(project, case, saves[2])
    loaded = snapshots.load(project.store, digest)
    assert loaded == taken
    now = compose(project.store, loaded.cases[0].revisions, whole)
    assert np.array_equal(now.labels, then.labels)
    assert np.array_equal(now.covers(1), then.covers(1))


def test_a_snapshot_holds_no_mask_of_a_test_patient(project, case):
    draw(project, case, 1)
    draw(project, making.case(project, "t", role="test"), 1)
    assert [entry.revisions for entry in snapshot(project).with_role("test")] == [()]


def test_a_snapshot_holds_nothing_excluded_and_no_earlier_pseudo_mask(project, case):
    kept = draw(project, case, 1)
    making.exclude(project, case, draw(project, case, 2))
    making.pseudo(project, case, 1)
    making.exclude(project, making.case(project, "b"))
    assert [entry.revisions for entry in snapshot(project).cases] == [(kept,)]


def test_no_labels_are_refused_and_reserve_nobody(project, case):
    draw(project, case)
    with pytest.raises(AntrumError, match="nothing to learn from"):
        snapshot(project)
    with project.ledger.read() as db:
        assert splits.roles(db) == {}


def test_a_structure_that_was_drawn_and_erased_is_not_taught(project, case):
    draw(project, case, 1, 2)
    draw(project, case, 1)
    assert snapshot(project).drawn == (1,)


def test_one_partly_labelled_scan_validates_on_its_middle_slice(project, case):
    draw_slices(project, case, range(9), 1)
    assert held_out(project) == (cut(4),)


def test_two_labelled_slices_both_train(project, case):
    draw_slices(project, case, [2, 6], 1)
    assert held_out(project) == ()


def test_held_out_slices_stay_the_same_from_round_to_round(project, case):
    draw_slices(project, case, range(5), 1)
    before = held_out(project)
    making.model(project)
    draw_slices(project, case, range(5, 9), 1)
    assert held_out(project) == before


def test_a_slice_that_has_trained_is_never_held_out_even_once_redrawn(project, case):
    draw_slices(project, case, [4, 8], 1)
    making.model(project)
    draw_slices(project, case, [0, 4, 8], 1, 1)
    assert held_out(project) == (cut(0),)


def test_the_only_slice_of_a_structure_is_not_held_out(project, case):
    draw_slices(project, case, [0, 8], 1)
    draw(project, case, 1, 2, box=cut(4))
    assert held_out(project) == (cut(8),)


def test_a_held_out_slice_trains_once_it_is_all_that_is_left(project, case):
    saves = draw_slices(project, case, [0, 4, 8], 1)
    assert held_out(project) == (cut(4),)
    for save in saves[::2]:
        making.exclude(project, case, save)
    assert held_out(project) == ()


def test_held_out_slices_train_once_validation_patients_show_every_structure(project, case):
    draw_slices(project, case, [0, 4, 8], 1, 2)
    reserved = making.case(project, "v", role="validation")
    draw(project, reserved, 1)
    assert held_out(project) == (cut(4),)
    draw(project, reserved, 1, 2)
    assert held_out(project) == ()
