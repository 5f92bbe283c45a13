import pytest

from antrum.errors import AntrumError
from antrum.experiments.folds import listed_slices, planned
from antrum.experiments.protocol import Study
from antrum.ledger.jobs import Start
from antrum.ledger.records import Case, Revision, Snapshot, SnapshotCase


def entry(number, patient, tags, **columns):
    case = Case(number, f"case-{number}", patient, "", (40, 8, 8), {"tags": tags} | columns)
    return SnapshotCase(case, (Revision(number, "manual", (), (1,)),) * (tags != "S3"))


PATIENTS = [(f"{tag}-{n}", tag) for tag, count in (("S1", 9), ("S2", 4), ("S3", 27)) for n in range(count)]
SNAPSHOT = Snapshot({1: "bone"}, "ct", tuple(entry(n, *who) for n, who in enumerate([*PATIENTS, PATIENTS[0]])))


def plan(*experiments, **starts):
    return planned(Study.checked({"experiments": experiments}), SNAPSHOT, starts)


def test_the_papers_folds_are_7_1_1_and_then_leave_one_external_patient_out():
    folds = planned(Study.load("sinus-bone"), SNAPSHOT, {})
    sizes = {
        name: [tuple(map(len, (f.train, f.validation, f.test, f.pool))) for f in own] for name, own in folds.items()
    }
    assert sizes == dict.fromkeys(("E0", "E1", "E2"), [(7, 1, 1, 0)] * 9) | {
        "E3": [(12, 0, 1, 0)] * 4,
        "E4": [(12, 0, 1, 0)] * 4,
        "E5": [(12, 0, 1, 27)] * 4,
    }
    assert len({fold.test for fold in folds["E0"]}) == len({fold.validation for fold in folds["E0"]}) == 9


def test_training_is_given_no_scan_of_a_test_patient_and_no_mask_of_the_pool():
    for fold in plan({"name": "A", "patients": "S1"}, {"name": "B", "patients": "s1", "teacher": "A", "pool": "S2"})[
        "B"
    ]:
        seen = fold.seen_by_training(SNAPSHOT).cases
        assert not any(e.case.patient in fold.test for e in seen)
        assert {bool(e.revisions) for e in seen if e.case.patient in fold.pool} == {False}


A = {"name": "A", "patients": "S1", "also_train": "S2"}


@pytest.mark.parametrize(
    ("experiments", "what"),
    [
        ([A, {"name": "B", "patients": "S2", "teacher": "A", "pool": "S3"}], "teacher"),
        ([A, {"name": "B", "patients": "S2", "start": "A"}], "starting weights"),
        ([A, {"name": "B", "patients": "S1", "folds": 3, "start": "A"}], "starting weights"),
        ([A, {"name": "B", "patients": "S1", "best_of": "A"}], "choice of settings"),
        ([A, {"name": "B", "patients": "S1", "start": "A"}, {"name": "C", "patients": "S2", "start": "B"}], "from B"),
        ([{"name": "A", "patients": "S2", "start": "old"}], "starting weights, old,"),
    ],
)
def test_whatever_has_seen_a_folds_test_patient_is_refused(experiments, what):
    with pytest.raises(AntrumError, match=f"{what}.* would have seen its test patient"):
        plan(*experiments, old=Start(content="", patients=["S2-3"]))


def test_a_missing_tag_or_too_few_patients_is_said():
    with pytest.raises(AntrumError, match="no case has the tag S4"):
        plan({"name": "A", "patients": "S4"})
    with pytest.raises(AntrumError, match="at least 3 folds"):
        plan({"name": "A", "folds": 2})


def test_listed_slices_may_be_ranges():
    assert listed_slices(entry(1, "a", "S3", pseudo_slices="7; 2 - 4,39").case) == [2, 3, 4, 7, 39]
    assert listed_slices(entry(1, "a", "S3").case) is None
    for wrong in ("40", "9-3", "3.5", "Jan-20"):
        with pytest.raises(AntrumError, match="from 0 to 39"):
            listed_slices(entry(1, "a", "S3", pseudo_slices=wrong).case)


def test_a_pool_of_patients_who_train_already_is_refused():
    with pytest.raises(AntrumError, match="pool is empty"):
        plan(A, A | {"name": "B", "teacher": "A", "pool": "S2"})
