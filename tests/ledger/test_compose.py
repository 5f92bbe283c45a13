"""`compose` against a plain model that follows one voxel at a time."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import making
from antrum.imaging.box import Box
from antrum.ledger import revisions
from antrum.ledger.masks import Origin, compose
from antrum.ledger.records import Case, Part, Revision

SHAPE = (2, 2, 3)
WHOLE = Box.whole(SHAPE)
CASE = Case(1, "a", "a", "", SHAPE, {})
quick = settings(derandomize=True, database=None, deadline=None, max_examples=80)


class Arrays(dict):
    """A store in memory."""

    def put_array(self, array):
        self[digest := str(len(self))] = array.copy()
        return digest

    def get_array(self, digest, region):
        return self[digest][region].copy()


def span(size):
    return st.lists(st.integers(0, size), min_size=2, max_size=2, unique=True).map(sorted)


boxes = st.tuples(*map(span, SHAPE)).map(lambda spans: Box(*zip(*spans, strict=True)))
scopes = st.sets(st.integers(1, 3), min_size=1)


@st.composite
def saves(draw, box=boxes, scopes=scopes):
    box, scope = draw(box), sorted(draw(scopes))
    values = draw(st.lists(st.sampled_from([0, *scope]), min_size=box.size, max_size=box.size))
    return box, np.array(values, np.uint8).reshape(box.shape), scope


def add(store, history, save, parent):
    box, labels, scope = save
    draft = revisions.draft(store, CASE, history, [(box, labels)], structures=scope, parent=parent, saw_pseudo=True)
    history.append(Revision(len(history) + 1, draft.source, draft.parts, draft.structures, parent))


def add_pseudo(store, history, save):
    history.append(Revision(len(history) + 1, "pseudo", (Part(WHOLE, store.put_array(save[1])),), tuple(save[2])))


@quick
@given(st.lists(saves(), max_size=5), saves(st.just(WHOLE)), st.integers(0, 4))
def test_saves_in_turn_and_a_pseudo_mask_add_up_voxel_by_voxel(people, guess, when):
    store, history = Arrays(), []
    for n, save in enumerate([*people, None]):
        if n == min(when, len(people)):
            add_pseudo(store, history, guess)
        if save:
            add(store, history, save, len(history) or None)
    alone, filled = compose(store, history, WHOLE), compose(store, history, WHOLE, pseudo=True)
    for voxel in np.ndindex(SHAPE):
        label, known = 0, set()
        for box, labels, scope in people:
            if all(a <= v < b for a, v, b in zip(box.start, voxel, box.stop, strict=True)):
                sent = labels[tuple(np.subtract(voxel, box.start))]
                label, known = sent if sent or label in scope else label, known | set(scope)
        assert alone.labels[voxel] == label
        assert {s for s in (1, 2, 3) if alone.covers(s)[voxel]} == ({1, 2, 3} if label else known)
        assert filled.labels[voxel] == (label or (0 if guess[1][voxel] in known else guess[1][voxel]))


full_saves = saves(st.just(WHOLE), st.just({1, 2}))


@quick
@given(full_saves, st.lists(full_saves, min_size=2, max_size=4))
def test_concurrent_saves_dispute_exactly_the_voxels_with_differing_edits(shown, people):
    store, history = Arrays(), []
    add_pseudo(store, history, shown)
    for save in people:
        add(store, history, save, 1)
    mask = compose(store, history, WHOLE)
    for voxel in np.ndindex(SHAPE):
        edits = {labels[voxel] for _, labels, _ in people} - {shown[1][voxel]}
        assert (mask.origin[voxel] == Origin.DISPUTED) == (len(edits) > 1)
        assert {mask.labels[voxel], mask.rival[voxel] if len(edits) > 1 else mask.labels[voxel]} == (
            edits or {shown[1][voxel]}
        )


@quick
@given(st.lists(st.tuples(saves(), st.integers(0, 5)), max_size=6), boxes)
def test_a_box_reads_as_that_part_of_the_whole_whatever_each_author_saw(people, box):
    store, history = Arrays(), []
    for save, parent in people:
        add(store, history, save, min(parent, len(history)) or None)
    whole, part = compose(store, history, WHOLE), compose(store, history, box)
    for plane in ("labels", "origin", "rival"):
        assert np.array_equal(getattr(part, plane), getattr(whole, plane)[box.slices])
    assert all(np.array_equal(part.covers(s), whole.covers(s)[box.slices]) for s in (1, 2, 3))


def test_more_mixes_of_structures_than_a_byte_can_count_are_kept_apart():
    store, shape = Arrays(), (1, 1, 300)
    lone = [making.cut(n, 2, shape) for n in range(300)]
    zero = store.put_array(np.zeros((1, 1, 1), np.uint8))
    history = [Revision(n + 1, "manual", (Part(lone[n], zero),), (1 + n % 20, 30 + n // 20), n) for n in range(300)]
    assert np.flatnonzero(compose(store, history, Box.whole(shape)).covers(44)).tolist() == list(range(280, 300))
