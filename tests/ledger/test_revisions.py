import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC
from pathlib import Path

import numpy as np
import pytest

import making
from antrum import AntrumError
from antrum.imaging.box import Box
from antrum.ledger import cases, exclusions, revisions, structures
from antrum.ledger.masks import Origin, open_slices
from making import BONE, SEPTUM, cut, draw, exclude, first, history, mask, pseudo


@pytest.fixture
def case(project):
    return making.case(project)


def test_a_revision_records_source_parent_author_time_and_coverage(project, case):
    earlier = draw(project, case, 1)
    saved = draw(project, case, 1, 1, box=cut(3), scope=[BONE], author=" bo ")
    assert (saved.source, saved.parent, saved.author, saved.model) == ("manual", earlier.id, "bo", None)
    assert ([part.box for part in saved.parts], saved.structures, saved.changed) == ([cut(3)], (BONE,), 2)
    assert saved.created.tzinfo == UTC


@pytest.mark.parametrize("axis", range(3))
def test_a_slice_on_any_axis_covers_itself_and_nothing_else(project, case, axis):
    draw(project, case, 1, box=cut(2, axis))
    covered = mask(project, case, Box.whole(case.shape)).covers(BONE)
    assert Box.around(covered) == cut(2, axis)
    assert covered.sum() == cut(2, axis).size


def test_undo_is_a_new_revision(project, case):
    saves = [draw(project, case, *values) for values in ([1], [1, 1], [1])]
    assert history(project, case) == saves
    assert first(mask(project, case).labels, 2) == [1, 0]


def test_accepting_a_pseudo_mask_is_a_correction_that_changes_nothing(project, case):
    guess = pseudo(project, case, 1, 2)
    accepted = draw(project, case, 1, 2)
    assert (accepted.source, accepted.changed, accepted.model) == ("corrected", 0, guess.model)


def test_only_the_confirmed_slice_becomes_the_persons(project, case):
    pseudo(project, case, 1)
    draw(project, case, 1)
    origin = mask(project, case, Box.whole(case.shape), pseudo=True).origin
    assert (origin[0] == Origin.CORRECTED).all()
    assert (origin[1:] == Origin.PSEUDO).all()


def test_a_slice_that_only_crosses_a_corrected_one_is_drawn_from_scratch(project, case):
    guess = pseudo(project, case, 1)
    draw(project, case, 1)
    exclude(project, case, guess)
    crossing = draw(project, case, 1, box=cut(0, axis=1))
    assert (crossing.source, crossing.model) == ("manual", None)


def test_a_structure_that_the_model_does_not_know_is_drawn_from_scratch(project, case):
    pseudo(project, case, 1, scope=[BONE])
    saved = draw(project, case, 0, 2, scope=[SEPTUM])
    assert (saved.source, saved.model) == ("manual", None)


def test_a_pseudo_mask_is_one_revision_however_often_it_is_added(project, case):
    guess = pseudo(project, case, 1)
    pseudo(project, case, 1, version=guess.model)
    assert history(project, case) == [guess]
    assert [part.box for part in guess.parts] == [Box.whole(case.shape)]


def test_a_structure_outside_the_scope_is_not_background(project, case):
    draw(project, case, 1, scope=[BONE])
    assert first(mask(project, case).covers(SEPTUM), 2) == [True, False]


def test_a_late_structure_is_not_labelled_on_earlier_masks(project, case):
    draw(project, case)
    with project.ledger.write() as db:
        nerve = structures.add(db, "nerve")
        assert structures.added_late(db) == {nerve}
    assert not mask(project, case).covers(nerve).any()


def test_drawing_one_structure_erases_no_other(project, case):
    draw(project, case, 1, scope=[BONE])
    draw(project, case, 0, 2, scope=[SEPTUM])
    assert first(mask(project, case).labels, 3) == [1, 2, 0]


@pytest.mark.parametrize("pseudo_first", [True, False])
def test_a_pseudo_mask_never_displaces_a_persons(project, case, pseudo_first):
    steps = [lambda: pseudo(project, case, 0, 1, 1), lambda: draw(project, case, 1, 0, 2)]
    for step in steps if pseudo_first else steps[::-1]:
        step()
    assert first(mask(project, case, pseudo=True).labels, 3) == [1, 0, 2]


def test_a_pseudo_mask_fills_in_only_the_structures_that_people_left_open(project, case):
    draw(project, case, 1, scope=[BONE])
    pseudo(project, case, 2, 1, 2)
    assert first(mask(project, case, pseudo=True).labels, 3) == [1, 0, 2]


def test_a_pseudo_mask_that_arrives_during_an_edit_is_no_conflict(project, case):
    shown = pseudo(project, case, 1)
    pseudo(project, case, 2, 2)
    saved = draw(project, case, 1, parent=shown.id)
    assert (saved.changed, saved.model) == (0, shown.model)
    assert (mask(project, case, pseudo=True).origin == Origin.CORRECTED).all()


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("one", "other", "merged"),
    [([1, 1, 0], [1, 0, 2], [1, 1, 2]), ([0, 0, 0], [1, 0, 0], [0, 0, 0]), ([2, 1, 0], [2, 1, 0], [2, 1, 0])],
    ids=["different voxels", "an edit and an acceptance", "the same edit"],
)
def test_concurrent_edits_that_do_not_differ_merge(project, case, one, other, merged, order):
    shown = pseudo(project, case, 1)
    for values in (one, other)[::order]:
        draw(project, case, *values, parent=shown.id)
    assert first(mask(project, case).labels, 3) == merged
    assert (mask(project, case).origin == Origin.CORRECTED).all()


def test_differing_edits_to_the_same_voxel_conflict_and_both_are_kept(project, case):
    shown = pseudo(project, case)
    draw(project, case, 1, 1, parent=shown.id)
    draw(project, case, 2, 1, parent=shown.id, author="bo")
    result = mask(project, case, pseudo=True)
    assert np.flatnonzero(result.origin == Origin.DISPUTED).tolist() == [0]
    assert (first(result.labels, 2), first(result.rival, 2)) == ([1, 1], [2, 0])
    assert first(result.covers(BONE), 2) == [False, True]


def test_a_save_that_saw_both_sides_settles_a_conflict(project, case):
    draw(project, case, 1, parent=None)
    draw(project, case, 2, parent=None)
    draw(project, case, 1)
    result = mask(project, case)
    assert result.covers(BONE).all()
    assert (first(result.labels, 1), first(result.rival, 1)) == ([1], [0])


def test_drawing_another_structure_settles_no_conflict(project, case):
    draw(project, case, 0, parent=None, scope=[BONE])
    draw(project, case, 1, parent=None, scope=[BONE])
    draw(project, case, 0, 2, scope=[SEPTUM])
    assert first(mask(project, case).origin, 1) == [Origin.DISPUTED]


def test_people_who_draw_different_structures_at_once_do_not_conflict(project, case):
    draw(project, case, 1, 0, parent=None, scope=[BONE])
    draw(project, case, 0, 2, parent=None, scope=[SEPTUM])
    assert first(mask(project, case).labels, 2) == [1, 2]
    assert mask(project, case).covers(BONE).all()


def test_a_save_sent_twice_counts_once(project, case):
    saves = [draw(project, case, 1, parent=None, key="k") for _ in range(2)]
    assert history(project, case) == [saves[0]] == [saves[1]]


@pytest.mark.parametrize("change", [{"box": cut(1)}, {"scope": [BONE]}, {"author": "bo"}])
def test_a_key_is_refused_for_another_save(project, case, change):
    draw(project, case, 1, key="k")
    with pytest.raises(AntrumError, match="another mask"):
        draw(project, case, 1, key="k", **change)


def test_a_key_is_refused_for_the_same_labels_on_another_case(project, case):
    draw(project, case, key="k")
    with pytest.raises(AntrumError, match="another mask"):
        draw(project, making.case(project, "b"), key="k")


def test_a_parent_from_another_case_is_refused(project, case):
    foreign = draw(project, making.case(project, "b"), 1)
    with pytest.raises(AntrumError, match="cannot be this save's parent"):
        draw(project, case, 1, parent=foreign.id)


def test_saves_from_many_threads_lose_nothing(project, case):
    shown = pseudo(project, case)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: draw(project, case, *[0] * n, 1, parent=shown.id), range(8)))
    assert first(mask(project, case).labels, 9) == [1] * 8 + [0]


def test_saves_from_several_processes_lose_nothing(project, case):
    script = """
import sys, antrum, making
from antrum.ledger import cases
project = antrum.Project(sys.argv[1])
with project.ledger.read() as db:
    case = cases.get(db, "a")
making.draw_slices(project, case, range(int(sys.argv[2]), 12, 2), 1)
"""
    command = [sys.executable, "-c", script, project.folder]
    savers = [subprocess.Popen([*command, start], cwd=Path(making.__file__).parent) for start in "01"]
    assert [saver.wait() for saver in savers] == [0, 0]
    assert mask(project, case, Box.whole(case.shape)).labels[:, 0, 0].tolist() == [1] * 12


def test_an_excluded_revision_counts_for_nothing_until_it_is_brought_back(project, case):
    draw(project, case, 1)
    bad = draw(project, case, 2)
    exclude(project, case, bad)
    assert first(mask(project, case).labels, 1) == [1]
    exclude(project, case, bad, excluded=False)
    assert first(mask(project, case).labels, 1) == [2]


def test_an_excluded_case_is_unlisted_until_it_is_brought_back_and_both_are_on_record(project, case):
    other = making.case(project, "b")
    exclude(project, case)
    with project.ledger.read() as db:
        assert cases.listed(db) == [other]
    exclude(project, case, excluded=False)
    with project.ledger.read() as db:
        assert cases.listed(db) == [case, other]
        assert [entry.excluded for entry in exclusions.of_case(db, case.id)] == [True, False]


def test_excluding_a_revision_leaves_its_case_in(project, case):
    exclude(project, case, draw(project, case, 1))
    with project.ledger.read() as db:
        assert (cases.listed(db), revisions.by_people(db)) == ([case], {})


def test_a_revision_cannot_be_excluded_through_another_case(project, case):
    with pytest.raises(AntrumError, match="has no revision"):
        exclude(project, making.case(project, "b"), draw(project, case, 1))


def test_a_scan_labelled_slice_by_slice_has_no_open_slice_in_another_plane(project, case):
    making.draw_slices(project, case, range(11), 1)
    assert open_slices(history(project, case), case.shape, [BONE], 1).all()
    draw(project, case, box=cut(11))
    assert not open_slices(history(project, case), case.shape, [BONE], 1).any()
