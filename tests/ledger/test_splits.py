from collections import Counter

import pytest

import making
from antrum import AntrumError
from antrum.ledger import cases, models, splits


def names(count, prefix="p"):
    return [f"{prefix}{n}" for n in range(count)]


def reserve(project, patients, labelled):
    with project.ledger.write() as db:
        splits.reserve(db, patients, set(labelled), {"validation": 0.1, "test": 0.1})
        return splits.roles(db)


def test_scarce_labels_all_train_and_the_users_test_split_stays_as_given(project):
    with project.ledger.write() as db:
        for patient in names(30, "t"):
            splits.assign(db, patient, "test")
    roles = reserve(project, names(100) + names(30, "t"), names(8) + names(30, "t"))
    assert Counter(roles.values()) == {"train": 90, "validation": 10, "test": 30}
    assert {roles[patient] for patient in names(8)} == {"train"}


def test_plentiful_labels_are_reserved_at_their_share(project):
    assert Counter(reserve(project, names(30), names(30)).values()) == {"train": 24, "validation": 3, "test": 3}


def test_a_lone_patient_trains(project):
    assert reserve(project, ["p"], ["p"]) == {"p": "train"}


def test_a_split_only_grows(project):
    before = reserve(project, names(20), names(2))
    assert before.items() <= reserve(project, names(60), names(50)).items()


def test_patients_who_arrive_one_by_one_are_reserved_too(project):
    for count in range(1, 21):
        roles = reserve(project, names(count), names(1))
    assert Counter(roles.values()) == {"train": 16, "validation": 2, "test": 2}


@pytest.mark.parametrize("spelling", ["é", " é ", "e\u0301"])
def test_a_patient_cannot_have_two_roles(project, spelling):
    making.case(project, "é", role="train")
    with pytest.raises(AntrumError, match="cannot also be"), project.ledger.write() as db:
        splits.assign(db, spelling, "test")


def test_another_split_is_assigned_apart_from_the_projects(project):
    making.case(project, role="train")
    with project.ledger.write() as db:
        splits.assign(db, "a", "test", split="fold 1")
        assert (splits.roles(db, "fold 1"), cases.get(db, "a").role) == ({"a": "test"}, "train")


def test_a_later_scan_takes_its_patients_role(project):
    making.case(project, role="test")
    assert making.case(project, "follow-up", patient="a").role == "test"


def test_a_case_cannot_leave_a_patient_who_has_a_role(project):
    case = making.case(project)
    with pytest.raises(AntrumError, match="cannot move"), project.ledger.write() as db:
        splits.assign(db, "a", "train")
        cases.move(db, case, "b")


def test_a_held_out_patient_is_found_along_the_whole_ancestry(project):
    oldest = making.model(project, patients=["a"])
    newest = making.model(project, parent=making.model(project, parent=oldest), patients=["b"])
    unrelated = making.model(project, patients=["b"])
    with project.ledger.read() as db:
        models.refuse_seen(db, unrelated, ["a"])
        with pytest.raises(AntrumError, match=r"through version 1 .* patient 'a'"):
            models.refuse_seen(db, newest, ["a"])


def test_a_model_of_unknown_ancestry_is_refused(project):
    with pytest.raises(AntrumError, match="did not train"), project.ledger.read() as db:
        models.refuse_seen(db, 7, ["a"])
