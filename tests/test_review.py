import numpy as np
import pytest

import making
from antrum import AntrumError, review
from antrum.imaging.box import Box
from antrum.ledger import queue
from antrum.ledger.masks import Origin
from making import cut, draw, first, marks


@pytest.fixture
def case(project):
    return making.case(project)


def enqueue(project, case, *boxes):
    with project.ledger.write() as db:
        queue.refill(db, [queue.Pick(case, box, "unsure") for box in boxes])


def waiting(project):
    with project.ledger.read() as db:
        return [(item.box, item.reason) for item in queue.open_items(db)]


def test_a_view_has_the_scans_own_voxels_and_the_newest_pseudo_mask(project, case):
    making.pseudo(project, case, 1)
    newest = making.pseudo(project, case, 2)
    view = review.view(project, "a", cut(0, axis=1))
    assert np.array_equal(view.image, project.store.get_scan(case.scan).voxels[:, :1])
    assert (first(view.labels, 1), view.parent, view.blind) == ([2], newest.id, False)


def test_a_test_patient_is_drawn_blind_and_from_scratch(project):
    case = making.case(project, role="test")
    making.pseudo(project, case, 1)
    view, saved = review.view(project, "a"), draw(project, case, 1)
    assert (view.blind, view.labels.any(), view.origin.any()) == (True, False, False)
    assert (saved.source, saved.model) == ("manual", None)


def test_a_save_closes_the_item_that_it_covers_and_no_other(project, case):
    enqueue(project, case, cut(0), cut(5), cut(0, axis=1))
    draw(project, case, 1)
    assert [box for box, _ in waiting(project)] == [cut(5), cut(0, axis=1)]


def test_an_item_waits_until_every_structure_is_labelled(project, case):
    enqueue(project, case, cut(0))
    draw(project, case, 1, scope=[1])
    assert waiting(project) == [(cut(0), "unsure")]
    draw(project, case, scope=[2])
    assert waiting(project) == []


def test_an_excluded_cases_items_do_not_wait(project, case):
    enqueue(project, case, cut(0))
    making.exclude(project, case)
    assert waiting(project) == []


def test_a_conflict_shows_both_labels(project, case):
    draw(project, case, 1, parent=None)
    draw(project, case, 2, parent=None)
    view = review.view(project, "a", cut(0))
    assert [first(plane, 1) for plane in (view.origin, view.labels, view.rival)] == [[Origin.DISPUTED], [1], [2]]


def test_a_conflict_leads_the_queue_through_resends_and_rounds_until_it_is_settled(project, case):
    draw(project, case, 1, parent=None)
    for _ in range(2):
        draw(project, case, 2, parent=None, key="k")
    enqueue(project, case, cut(5))
    assert waiting(project) == [(cut(0), queue.DISPUTE), (cut(5), "unsure")]
    draw(project, case, 2)
    assert waiting(project) == [(cut(5), "unsure")]


def send(project, *values, key, replaces=(), parent=None, author="ana", box=None, name="a"):
    box = box or cut(0)
    options = {"parent": parent, "scope": [1, 2], "author": author, "key": key, "replaces": replaces}
    return review.save(project, name, box, marks(*values, box=box), **options)


def test_an_amended_save_does_not_displace_an_edit_that_its_author_never_saw(project, case):
    parent = making.pseudo(project, case, 1, 1).id
    draw(project, case, 2, 1, 0, 2, parent=parent, author="ben")
    send(project, 1, 1, 1, key="lost", parent=parent)
    amended = send(project, 0, 1, 0, key="amended", replaces=["lost"], parent=parent)
    view = project.view("a", cut(0))
    assert (first(view.labels, 4), amended.parent) == ([2, 1, 0, 2], parent)
    assert np.flatnonzero(view.origin == Origin.DISPUTED).tolist() == [0]
    assert waiting(project) == [(cut(0), queue.DISPUTE)]


def test_an_amended_save_does_not_displace_an_edit_made_after_the_lost_one(project, case):
    send(project, 1, key="lost")
    draw(project, case, 2, author="ben")
    send(project, 1, 1, key="amended", replaces=["lost"])
    assert first(project.view("a", cut(0)).origin, 1) == [Origin.DISPUTED]


@pytest.mark.parametrize(("value", "disputes"), [(1, 1), (2, 0)])
def test_the_dispute_of_a_replaced_save_waits_once_and_only_if_it_still_stands(project, case, value, disputes):
    draw(project, case, 2, author="ben")
    send(project, 1, 1, key="lost")
    for _ in range(2):
        send(project, value, key="amended", replaces=["lost", "never-arrived", "amended"])
    assert waiting(project) == [(cut(0), queue.DISPUTE)] * disputes
    assert [revision.excluded for revision in making.history(project, case)] == [False, True, False]


@pytest.mark.parametrize("other", [{"author": "ben"}, {"box": cut(1)}, {"name": "b"}])
def test_a_save_cannot_replace_another_drawing(project, case, other):
    both = case, making.case(project, "b")
    theirs = send(project, 1, key="theirs", **other)
    with pytest.raises(AntrumError, match=f"revision {theirs.id}"):
        send(project, 2, key="mine", replaces=["theirs"])
    assert [revision for one in both for revision in making.history(project, one)] == [theirs]


def test_accepting_leaves_a_structure_that_the_model_lacks_unlabelled_and_closes_the_item(project, case):
    making.pseudo(project, case, 1, scope=[1])
    enqueue(project, case, cut(0))
    view = project.view("a", cut(0))
    assert view.covered == {1}
    assert project.save(view, view.labels).structures == (1,)
    assert not making.mask(project, case).covers(2)[0, 1:].any()
    assert waiting(project) == []


def test_a_structure_added_later_is_not_covered_by_a_persons_mask(project, case):
    draw(project, case, 1)
    project.add_structure("turbinate")
    assert project.view("a", cut(0)).covered == {1, 2}


def test_a_save_also_answers_for_what_was_painted(project, case):
    making.pseudo(project, case, 1, scope=[1])
    project.add_structure("turbinate")
    assert project.save(project.view("a", cut(0)), marks(1, 3)).structures == (1, 3)


@pytest.mark.parametrize(("named", "scope"), [(["bone", 2], (1, 2)), (["Septum"], (2,)), ("septum", (2,))])
def test_a_save_may_name_the_structures_that_it_answers_for(project, case, named, scope):
    making.pseudo(project, case, 1, scope=[1])
    enqueue(project, case, cut(0))
    view = project.view("a", cut(0))
    assert project.save(view, view.labels, structures=named).structures == scope
    assert np.array_equal(project.view("a", cut(0)).labels, view.labels)
    assert bool(waiting(project)) == (1 not in scope)


@pytest.mark.parametrize(
    ("labels", "named", "cause"),
    [
        (marks(1), ["nose"], "unknown structure"),
        (marks(2), ["bone"], "label value 2"),
        (marks(9), None, "label value 9"),
        (marks(1)[0], None, "do not fit"),
    ],
)
def test_labels_that_do_not_suit_the_view_or_the_named_structures_are_refused(project, case, labels, named, cause):
    with pytest.raises(AntrumError, match=cause):
        project.save(project.view("a", cut(0)), labels, structures=named)


@pytest.mark.parametrize("role", ["train", "test"])
def test_a_slice_drawn_from_scratch_answers_for_every_structure_whatever_crosses_it(project, role):
    case = making.case(project, role=role)
    if role == "test":
        making.pseudo(project, case, 1, scope=[1])
    draw(project, case, 1, box=cut(0, axis=1), scope=[1])
    assert project.save(project.view("a", cut(0)), marks(1, 1)).structures == (1, 2)


def test_a_structure_seen_only_on_a_crossing_slice_is_kept_and_not_answered_for_until_it_is_edited(project, case):
    making.pseudo(project, case, scope=[1])
    draw(project, case, 2, 2, box=cut(0, axis=1))
    view = project.view("a", cut(0))
    assert project.save(view, view.labels).structures == (1,)
    view = project.view("a", cut(0))
    assert first(view.labels, 2) == [2, 2]
    assert project.save(view, marks(2)).structures == (1, 2)
    assert first(project.view("a", cut(0)).labels, 2) == [2, 0]


def test_settling_a_dispute_closes_its_item_though_a_structure_stays_unlabelled(project, case):
    draw(project, case, 1, parent=None, scope=[1])
    draw(project, case, 0, parent=None, scope=[1], author="ben")
    view = project.view("a", cut(0))
    assert project.save(view, view.labels).structures == (1,)
    assert waiting(project) == [] and making.mask(project, case).covers(1).all()


def test_a_dispute_about_a_structure_that_is_not_covered_waits_until_a_save_answers_for_it(project, case):
    parent = making.pseudo(project, case, scope=[1]).id
    draw(project, case, 2, box=cut(0, axis=1), parent=parent, author="ben")
    draw(project, case, 1, parent=parent, scope=[1])
    for named, left in [(None, [(cut(0), queue.DISPUTE)]), ([1, 2], [])]:
        view = project.view("a", cut(0))
        project.save(view, view.labels, structures=named)
        assert waiting(project) == left


def test_a_save_that_settles_one_dispute_and_raises_another_leaves_the_slice_waiting(project, case):
    draw(project, case, 1, parent=None)
    seen = draw(project, case, 2, parent=None)
    draw(project, case, 1, 1, box=cut(0, axis=1), author="ben")
    for _ in range(2):
        draw(project, case, 1, 2, parent=seen.id, key="k")
        assert waiting(project) == [(cut(0), queue.DISPUTE)]
    draw(project, case, 1, 2)
    assert waiting(project) == []


def test_numpy_integers_may_give_the_box_and_the_structures(project, case):
    box = Box(*map(tuple, np.array(cut(3))))
    saved = review.save(project, "a", box, marks(1), parent=None, scope=np.array([1, 1]), author="ana")
    assert (saved.parts[0].box, saved.structures) == (cut(3), (1,))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"name": "b"}, "unknown case"),
        ({"box": cut(12)}, "not inside"),
        ({"box": cut(0, axis=1)}, "do not fit"),
        ({"labels": marks(3)}, "label value 3"),
        ({"labels": marks(1).astype(int) * 257}, "label value 257"),
        ({"labels": marks(1) * np.nan}, "label value nan"),
        ({"scope": []}, "some structures"),
        ({"scope": [1, 300]}, "some structures"),
        ({"scope": [1, 3]}, "no structure with the value 3"),
        ({"author": " "}, "author"),
        ({"key": "pseudo:1:1"}, "kept for models"),
    ],
)
def test_a_bad_save_is_refused_and_records_nothing(project, case, change, cause):
    sound = {"name": "a", "box": cut(0), "labels": marks(1), "parent": None, "scope": [1, 2], "author": "ana"}
    with pytest.raises(AntrumError, match=cause):
        review.save(project, **sound | change)
    assert making.history(project, case) == []
