from collections import Counter

import numpy as np
import pytest

import making
from antrum.imaging.geometry import Geometry
from antrum.ledger import queue
from antrum.queueing import choose, exhausted, turns
from antrum.recipes import Recipe
from antrum.selection.ranges import region
from antrum.selection.tiles import Tiling
from making import SHAPE, cut


def cohort(project, **counts):
    return [making.case(project, f"{role}{n}", role=role) for role, count in counts.items() for n in range(count)]


def chosen(project, cases, doubt=None, plane=0, wanted=(1, 2), **settings):
    recipe, doubt = Recipe(selection="entropy", **settings), np.linspace(0.1, 0.9, SHAPE[0]) if doubt is None else doubt
    entropy = np.broadcast_to(np.uint8(255 * doubt)[:, None, None], SHAPE)
    tiling = Tiling(making.grid(), region(making.grid(), recipe.within), [0], recipe.unit, 3)
    measures = tiling.measured(np.ones(SHAPE, np.uint8), entropy, wanted)
    return choose(project, {case.id: measures for case in cases}, dict.fromkeys(wanted, ""), plane, recipe, 1)


def picks(*arguments, **options):
    return chosen(*arguments, **options).picks


def test_a_whole_scan_comes_as_its_open_slices(project):
    (case,) = cohort(project, train=1)
    making.draw_slices(project, case, range(3, 12))
    assert [pick.box for pick in picks(project, [case], unit="scan", queue_size=1)] == [cut(0), cut(1), cut(2)]


def test_a_labelled_box_is_not_offered_again_but_the_rest_of_its_slice_is(project):
    (case,) = cohort(project, train=1)
    boxes = [pick.box for pick in picks(project, [case], np.eye(12)[5], unit="box")]
    making.draw(project, case, 1, box=boxes[0])
    assert [box.shape for box in boxes] == [(1, 3, 3)] * 4
    assert [pick.box for pick in picks(project, [case], np.eye(12)[5], unit="box")] == boxes[1:]


def test_every_patients_slices_keep_to_the_range(project):
    found = picks(project, cohort(project, train=2, validation=1, test=1), within="axial 4-6")
    assert {pick.case.role for pick in found} == {"train", "validation", "test"}
    assert {pick.box.start[0] for pick in found} <= {4, 5, 6}


def test_a_short_queue_says_why(project):
    cases = cohort(project, train=1)
    assert chosen(project, cases, queue_size=3).shortfall is None
    assert chosen(project, cases).shortfall.startswith("Queued 6 slices of the training patients. The others")
    making.draw_slices(project, *cases, range(4))
    assert chosen(project, cases, within="axial 0-3") == ([], exhausted(Recipe(within="axial 0-3")))


def test_the_reserved_patients_get_their_share_evenly_through_the_queue(project):
    roles = [pick.case.role for pick in picks(project, cohort(project, train=5, validation=2, test=2))]
    assert Counter(roles) == {"train": 16, "validation": 2, "test": 2}
    assert roles[:10].count("train") == 8


def test_with_no_reserved_patients_the_queue_is_still_full(project):
    assert len(picks(project, cohort(project, train=5))) == 20


def test_a_share_of_zero_queues_no_reserved_patient(project):
    chosen = picks(project, cohort(project, train=1, validation=1, test=1), reserved_share=0)
    assert {pick.case.role for pick in chosen} == {"train"}


def test_no_models_score_picks_a_reserved_patients_slice(project):
    cases = cohort(project, validation=2, test=2)
    assert picks(project, cases, np.eye(12)[0]) == picks(project, cases, np.eye(12)[9]) == picks(project, []) != []


def test_test_patients_alone_are_queued_blind(project):
    chosen = picks(project, cohort(project, train=1, validation=1, test=1))
    with project.ledger.write() as db:
        queue.refill(db, chosen)
        blind = {(item.case, item.blind) for item in queue.open_items(db)}
    assert blind == {("train0", False), ("validation0", False), ("test0", True)}


def test_the_least_sure_slice_leads_and_no_two_are_neighbours(project):
    assert [pick.box for pick in picks(project, cohort(project, train=1))] == [cut(n) for n in (11, 9, 7, 5, 3, 1)]


@pytest.mark.parametrize("role", ["train", "validation", "test"])
def test_labelled_and_skipped_slices_are_not_offered(project, role):
    (case,) = cohort(project, **{role: 1})
    making.draw_slices(project, case, range(2, 12))
    with project.ledger.write() as db:
        queue.refill(db, [queue.Pick(case, cut(1), "")])
        queue.skip(db, queue.open_items(db)[0].id, "ana")
    assert [pick.box for pick in picks(project, [case])] == [cut(0)]


def test_a_slice_is_offered_again_for_a_structure_that_it_lacks(project):
    (case,) = cohort(project, train=1)
    making.draw(project, case, 1, box=cut(11), scope=[1])
    assert picks(project, [case])[0].box == cut(11)
    assert picks(project, [case], wanted=[1])[0].box != cut(11)


def test_an_excluded_case_is_not_offered(project):
    cases = cohort(project, train=1, test=1)
    for case in cases:
        making.exclude(project, case)
    assert picks(project, cases) == []


def test_reserved_slices_lie_where_training_masks_do_even_in_a_scan_stored_head_first(project):
    making.draw(project, *cohort(project, train=1), 1, box=cut(2))
    downward = Geometry.regular(SHAPE, (0, 0, 0), [[0, 0, -1], [0, 1, 0], [1, 0, 0]])
    making.case(project, "v", role="validation", geometry=downward)
    assert [pick.box for pick in picks(project, [])] == [cut(9)]


def test_once_the_likely_slices_are_labelled_the_others_are_offered(project):
    for case in cohort(project, train=1, validation=1):
        making.draw(project, case, 1, box=cut(2))
    assert len(picks(project, [])) >= 3


def test_cases_with_no_pseudo_mask_or_the_oldest_have_the_first_turns(project):
    newer, older, never = cohort(project, train=3)
    making.pseudo(project, older, 1)
    making.pseudo(project, newer, 1)
    with project.ledger.read() as db:
        assert turns(db, Recipe(), 0) == [never.id, older.id, newer.id]


def test_enough_validation_patients_for_the_queue_have_early_turns_and_test_patients_none(project):
    roles = {case.id: case.role for case in cohort(project, train=4, validation=3, test=2)}
    with project.ledger.read() as db:
        assert "".join(roles[case][0] for case in turns(db, Recipe(), 0)) == "tvtvttv"


def test_reserved_slices_are_in_the_models_plane(project):
    cohort(project, test=1)
    assert {pick.box.axis for pick in picks(project, [], plane=1)} == {1}
