import numpy as np
import pytest

import making
from antrum.evaluation import Evaluation, Row, compare, reference, score_case, validation_cases
from antrum.ledger import snapshots
from antrum.ledger.records import Case, SnapshotCase
from antrum.metrics.scores import Scores
from making import SHAPE, cut, draw


def current(project):
    with project.ledger.read() as db:
        return snapshots.current(db, project.settings)


def evaluate(project, predicted):
    snapshot = current(project)
    (entry,) = validation_cases(snapshot)
    rows = score_case(entry, reference(project.store, entry), predicted, making.grid(), snapshot.structures)
    return Evaluation.of([entry], rows)


def everywhere(*values):
    return making.marks(*values).repeat(SHAPE[0], 0)


def row(case, dice, structure="bone"):
    return Row(case, case, structure, Scores(dice, 0, 0, 0, 0, 0), dice == 0)


def breakdown(values, name="column"):
    cases = [Case(n, str(n), str(n), "", SHAPE, {name: value}, "test") for n, value in enumerate(values)]
    rows = [row(case.name, case.id / 100) for case in cases]
    return Evaluation.of([SnapshotCase(case, ()) for case in cases], rows).breakdown.get(name, {})


def counts(groups):
    return [(name, group.cases) for name, group in groups.items()]


@pytest.fixture
def case(project):
    return making.case(project, role="validation")


def test_a_missed_structure_is_a_failure_that_stays_in_the_mean(project, case):
    draw(project, case, 1, 2)
    result = evaluate(project, everywhere(1))
    assert (result.overall.mean.dice, result.overall.missed, result.structures["septum"].missed) == (0.5, 1, 1)
    assert result.overall.mean.hausdorff_mm == pytest.approx(np.linalg.norm(SHAPE) / 2)


def test_a_false_alarm_is_a_failure_but_not_a_miss(project, case):
    draw(project, case, 1)
    septum = evaluate(project, everywhere(1, 2)).structures["septum"]
    assert (septum.mean.dice, septum.missed) == (0, 0)


def test_slices_and_structures_that_nobody_labelled_are_not_scored(project, case):
    draw(project, case, 1, scope=[1])
    assert [(r.structure, r.scores.dice) for r in evaluate(project, everywhere(1, 2)).rows] == [("bone", 1)]


def test_a_pseudo_mask_is_never_the_truth(project, case):
    making.pseudo(project, case, 1)
    entry = SnapshotCase(case, tuple(making.history(project, case)))
    assert not reference(project.store, entry).covers(1).any()


def test_disputed_voxels_are_not_scored(project, case):
    draw(project, case, 1, 1, parent=None)
    draw(project, case, 1, 0, parent=None)
    assert evaluate(project, everywhere(1, 0)).overall.mean.dice == 1


def test_slices_from_scratch_and_corrected_are_counted_apart(project, case):
    making.draw_slices(project, case, [0, 1], 1)
    making.pseudo(project, case, 1)
    making.draw_slices(project, case, [5, 6, 7, 7], 1, 1)
    result = evaluate(project, everywhere(1))
    assert (result.basis, result.slices_from_scratch, result.slices_corrected) == ("validation patients", 2, 3)


def test_held_out_slices_alone_score_a_training_patient_and_it_is_said(project):
    making.draw_slices(project, making.case(project), [0, 4, 8], 1)
    making.snapshot(project)
    predicted = np.zeros(SHAPE, np.uint8)
    predicted[4] = making.marks(1)
    result = evaluate(project, predicted)
    assert (result.overall.mean.dice, result.slices_from_scratch) == (1, 1)
    assert result.basis.startswith("held-out slices")


def test_test_patients_never_validate(project):
    draw(project, making.case(project, role="test"), 1)
    assert validation_cases(current(project)) == []


def test_masks_accepted_unchanged_from_a_rival_do_not_judge_it(project, case):
    rival = making.pseudo(project, case, 1).model
    draw(project, case, 1, box=cut(0))
    draw(project, case, 1, 1, box=cut(1))
    (entry,) = current(project).cases
    assert reference(project.store, entry, [rival]).covers(1)[:2, 0, 0].tolist() == [False, True]
    assert reference(project.store, entry, [rival + 1]).covers(1)[:2].all()


def test_two_models_are_compared_over_the_same_rows():
    assert compare([row("a", 0.8)], [row("a", 0.8), row("a", 0, "septum")])[:2] == pytest.approx((0.9, 0.4))


def test_nothing_to_score_gives_no_score():
    assert (Evaluation.of([], []).overall, compare([], [])) == (None, None)


def test_a_breakdown_has_counts_and_from_three_patients_intervals():
    groups = breakdown(["Siemens", "SIEMENS", "SIEMENS", "GE", ""])
    assert counts(groups) == [("GE", 1), ("SIEMENS", 3), ("unknown", 1)]
    assert groups["SIEMENS"].low.dice < groups["SIEMENS"].mean.dice < groups["SIEMENS"].high.dice
    assert groups["GE"].low is None


def test_a_measure_is_broken_down_by_quartile_in_order():
    groups = breakdown(["100", "8", "9,5", "20", "30", "N/A", "40", "50", "60"])
    assert counts(groups) == [("8 to 9,5", 2), ("20 to 30", 2), ("40 to 50", 2), ("60 to 100", 2), ("unknown", 1)]


def test_kernels_that_are_named_by_numbers_stay_apart():
    assert list(breakdown(list("12345"), "kernel")) == list("12345")


def test_the_rarer_of_very_many_values_are_pooled():
    assert counts(breakdown(["common"] * 3 + [f"rare{n}" for n in range(30)])) == [("common", 3), ("all others", 30)]


def test_an_identifier_gives_no_breakdown():
    assert breakdown([f"id{n}" for n in range(30)]) == {}
