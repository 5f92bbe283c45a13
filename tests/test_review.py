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
