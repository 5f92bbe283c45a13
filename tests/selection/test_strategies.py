"""The contract that every strategy keeps, and what sets each apart."""

from collections import Counter
from dataclasses import replace
from itertools import combinations, islice

import numpy as np
import pytest

from antrum.imaging.box import Box
from antrum.selection import STRATEGIES
from antrum.selection.pool import Turn
from antrum.selection.taking import LEAD, NOTHING_FOUND, take
from antrum.selection.tiles import Measures, Tiling
from making import grid

SHAPE = (30, 16, 16)
every_strategy = pytest.mark.parametrize("name", STRATEGIES)


def scan(doubt=100, *, unit="slice", zoom=1, air=0, empty=False, seed=0):
    """Structure 1 on slices 4 to 25, and a little of structure 2, which the model is sure of, on slice 14."""
    rng, labels = np.random.default_rng(seed), np.zeros(SHAPE, np.uint8)
    labels[4:26, 4:12, 4:12] = not empty
    entropy = (labels * (np.reshape(doubt, (-1, 1, 1)) * rng.uniform(0.9, 1, (SHAPE[0], 1, 1)))).astype(np.uint8)
    labels[14, 0, 0], entropy[14] = 2 * (not empty), entropy[14] // 50
    arrays = labels, entropy, labels * (entropy < 95)
    margins = (0, 0), (air, air), (air, air)
    labels, entropy, other = (np.pad(a.repeat(zoom, 1).repeat(zoom, 2), margins) for a in arrays)
    tiling = Tiling(grid(labels.shape, (1, 1 / zoom, 1 / zoom)), Box.whole(labels.shape), [0], unit, 8)
    own = tiling.measured(labels, entropy, [1, 2], [other])
    class_doubt = own.found * (own.doubt / own.in_play.clip(1e-9))[:, None]
    return replace(own, class_doubt=class_doubt, features=rng.random((len(own.boxes), 3)))


def turn(scans, count=10, labelled=(), patients=None, seed=0, rounds=9):
    number = np.repeat(range(len(scans)), [len(own.boxes) for own in scans])
    done, patient = np.isin(range(len(number)), labelled), np.array(patients or range(len(scans)))[number]
    rng, none = np.random.default_rng(seed), np.zeros(len(number), bool)
    return Turn(Measures.joined(scans), number, patient, done, none, ["a", "b"], count, rounds, rng)


def picked(name, scans, count=10, **options):
    """Pairs of a scan and a slice."""
    own = turn(scans, count, **options)
    return [(own.scan[row], own.pool.boxes[row, 0, 0]) for row, _ in islice(take(STRATEGIES[name].rank, own), count)]


@every_strategy
def test_it_fills_the_queue_repeatably_with_no_neighbours(name):
    scans = [scan(seed=n) for n in range(3)]
    taken = picked(name, scans, 15)
    assert (len(taken), taken) == (15, picked(name, scans, 15))
    assert all(abs(one - other) > 1 for (a, one), (b, other) in combinations(taken, 2) if a == b)


@every_strategy
def test_it_never_takes_what_is_labelled_and_ends_with_the_pool(name):
    assert picked(name, [scan()], labelled=[n for n in range(30) if n != 9]) == [(0, 9)]
    assert picked(name, [scan()], labelled=range(30)) == []


@every_strategy
@pytest.mark.parametrize("larger", [{"zoom": 4}, {"air": 20}])
def test_image_size_changes_no_pick(name, larger):
    assert picked(name, [scan(), scan(90, seed=1, **larger)]) == picked(name, [scan(), scan(90, seed=1)])


@every_strategy
def test_no_patient_is_starved_by_one_with_many_hard_scans(name):
    taken = picked(name, [scan(255), scan(255, seed=1), scan(30, seed=2)], 12, patients=[0, 0, 1])
    counts = Counter(number == 2 for number, _ in taken)
    assert counts[False] - counts[True] <= LEAD


@every_strategy
def test_a_patient_with_many_labels_waits_for_the_others(name):
    assert {number for number, _ in picked(name, [scan(255), scan(30)], 4, labelled=range(10))} == {1}


@every_strategy
def test_a_small_structure_gets_its_share(name):
    assert sum(index == 14 for _, index in picked(name, [scan(seed=n) for n in range(8)], 8)) >= 2


@every_strategy
def test_a_scan_in_which_the_model_finds_nothing_is_looked_at_where_the_structures_should_be(name):
    own = turn([scan(), scan(empty=True)])
    reasons = dict(islice(take(STRATEGIES[name].rank, own), 3))
    assert [row for row, reason in reasons.items() if reason == NOTHING_FOUND] in ([44], [45])


@every_strategy
@pytest.mark.parametrize(("unit", "shape"), [("box", [1, 8, 8]), ("scan", [*SHAPE])])
def test_it_takes_boxes_and_whole_scans(name, unit, shape):
    own = turn([scan(unit=unit, seed=n) for n in range(3)], 3)
    rows = [row for row, _ in islice(take(STRATEGIES[name].rank, own), 3)]
    assert np.diff(own.pool.boxes[rows], axis=1)[:, 0].tolist() == [shape] * 3


@pytest.mark.parametrize("name", ["entropy", "augmentation", "teacher"])
def test_the_least_sure_slice_leads(name):
    assert picked(name, [scan(np.where(np.arange(30) == 17, 255, 40))], 1) == [(0, 17)]


def test_combined_takes_a_confident_slice_and_then_a_doubtful_one():
    first, second = picked("combined", [scan(np.where(np.arange(30) == 21, 255, 40))], 2)
    assert first != second == (0, 21)


def test_clasps_noise_fades_over_the_rounds():
    hard = [scan(np.where(np.arange(30) == 17, 255, 100))]
    first, late = ([picked("clasp", hard, 3, seed=seed, rounds=n) for seed in range(20)] for n in (0, 4))
    assert sum((0, 17) in own for own in first) < 15
    assert all((0, 17) in own for own in late)


def test_only_random_takes_slices_of_air():
    empty = {name for name in STRATEGIES if any(not 4 <= index < 26 for _, index in picked(name, [scan()], 30))}
    assert empty == {"random"}


def test_even_fills_the_gap_that_other_scans_leave():
    ((_, index),) = picked("even", [scan(), scan()], 1, labelled=[*range(4, 9), *range(17, 26)])
    assert index in (12, 13)


def test_diversity_takes_what_is_unlike_the_labelled():
    features = np.zeros((30, 3))
    features[[7, 9]], features[20] = 5, 2
    assert picked("diversity", [replace(scan(), features=features)], 1, labelled=[5, 7]) == [(0, 20)]
