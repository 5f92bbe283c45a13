import numpy as np
import pytest

from antrum.experiments import results
from antrum.experiments.folds import planned
from antrum.experiments.protocol import Study
from antrum.experiments.report import report
from antrum.experiments.results import Arm, Fitted, Measures, Row
from antrum.experiments.study import page
from antrum.ledger.records import Case, Revision, Snapshot, SnapshotCase
from antrum.metrics.slices import slice_dice, slice_hausdorff
from antrum.recipes import Recipe

TABLE_6 = {"E4": (94.80, 94.88, 95.12, 96.73), "E5": (98.80, 98.53, 99.16, 96.82)}
"""Sun et al.'s Dice for each fold."""
NAME = "<script>{}</script>"
STUDY = Study.checked(
    {"experiments": [{"name": "E4", "validation": "no"}, {"name": "E5", "validation": "no", "start": "E4"}]}
)
CASES = [Case(n, NAME.format(n), NAME.format(n), "", (1, 1, 1), {"sex": "FfMM"[n]}) for n in range(4)]
SNAPSHOT = Snapshot({1: "bone"}, "ct", tuple(SnapshotCase(case, (Revision(1, "manual", (), (1,)),)) for case in CASES))


def fitted(case, percent):
    if percent is None:
        return Fitted(error="it ran out of memory.")
    measures = Measures(percent / 100, 0.5, None, 2, 1, 0.5)
    return Fitted({"": results.Tested([Row(case.name, case.patient, "bone", measures, measures)])})


def reported(table):
    arms = {name: [Arm("", {}, Recipe.checked({}), list(map(fitted, CASES, dice)))] for name, dice in table.items()}
    return report(STUDY, SNAPSHOT, planned(STUDY, SNAPSHOT, {}), arms, [])


def test_the_papers_fold_values_give_its_p_values(project):
    summary = reported(TABLE_6)
    (comparison,) = summary.experiments[1].comparisons
    assert (comparison.first, comparison.second) == ("E4", "E5")
    assert [round(p, 4) for p in comparison.tests[:2]] == [0.0055, 0.0286]
    assert round(comparison.tests.paired_t, 3) == 0.054
    html = page(project.store, summary)
    assert all(figure in html for figure in ("0.0055", "0.0286", "98.33 ± 1.04", "94.80"))
    assert "<script>" not in html


def test_scores_are_broken_down_by_the_columns_that_the_user_gave():
    (sex,) = reported(TABLE_6).experiments[1].arms[0].breakdown.values()
    assert {name: round(group.mean, 5) for name, group in sex.groups.items()} == {"F": 0.98665, "M": 0.9799}
    assert sex.comparisons[0].tests.welch > 0.5


def test_a_failed_fold_is_left_out_of_both_sides_of_a_test_and_is_shown(project):
    summary = reported(TABLE_6 | {"E5": (98.80, 98.53, 99.16, None)})
    assert summary.experiments[1].comparisons[0].difference == pytest.approx((4 + 3.65 + 4.04) / 300)
    assert "fold 4, failed: it ran out of memory" in page(project.store, summary)
    assert "(3 folds)" in page(project.store, summary)


def test_an_arm_is_chosen_on_validation_alone():
    arms = [
        Arm(name, {}, None, [Fitted(validation_dice=dice)]) for name, dice in zip("abc", (0.5, 0.7, None), strict=True)
    ]
    assert results.chosen(arms).name == "b"


def test_an_arm_that_failed_does_not_lead():
    arms = [Arm("sound", {}, None, [Fitted()]), Arm("failed", {}, None, [Fitted(error="diverged")])]
    assert results.chosen(arms).name == "sound"


def test_a_setting_that_is_left_out_agrees_with_the_arm_that_has_its_default():
    arms = [
        Arm(loss, {"loss": loss}, None, [Fitted(validation_dice=dice)])
        for loss, dice in (("dice_ce", 0.1), ("hybrid", 0.9))
    ]
    assert results.teaching(arms, Recipe.checked({})).name == "dice_ce"


def test_a_slice_that_is_empty_in_both_masks_scores_nothing():
    truth, found = np.zeros((2, 3, 12, 12), bool)
    truth[:2, 2:6, 2:6] = found[0, 2:6, 2:10] = True
    np.testing.assert_allclose(slice_dice(truth, found), [2 / 3, 0, np.nan])
    assert slice_hausdorff(truth, found) == 4
