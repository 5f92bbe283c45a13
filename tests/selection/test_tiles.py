import numpy as np
import pytest

from antrum import AntrumError
from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry
from antrum.recipes import Recipe
from antrum.selection import first, tiles
from antrum.selection.disputes import ranked
from antrum.selection.ranges import region
from antrum.selection.tiles import Measures, Tiling
from making import grid

DOWNWARD = Geometry.regular((10, 4, 4), (0, 0, 0), [[0, 0, -1], [0, 1, 0], [1, 0, 0]])


@pytest.mark.parametrize("unit", ["slice", "box", "scan"])
def test_each_candidate_measures_its_own_voxels_and_together_they_fill_the_region(unit, monkeypatch):
    monkeypatch.setattr(tiles, "RUN_VOXELS", 300)
    rng, shape, inside = np.random.default_rng(0), (9, 13, 11), Box((1, 0, 2), (8, 13, 9))
    labels, other = rng.choice(np.uint8([0, 3, 7]), (2, *shape))
    entropy = rng.integers(0, 256, shape, np.uint8)
    own = Tiling(grid(shape, (3, 2, 1)), inside, [0, 2], unit, 8).measured(labels, entropy, [3, 7], [other])
    own, covered = Measures.from_bytes(own.to_bytes()), np.zeros(shape)
    for row, box in enumerate(map(Box.from_json, own.boxes)):
        amount, at = 6 / (1 if unit == "scan" else (3, 2, 1)[own.axis[row]]), box.slices
        doubt = entropy[at][tiles.in_play(labels[at], entropy[at])].sum() / 255
        expected = (labels[at] == 7).sum(), doubt, (labels != other)[at].sum()
        assert (own.found[row, 1], own.doubt[row], own.disagreement[row]) == pytest.approx(
            np.multiply(expected, amount)
        )
        covered[at] += 1
    assert (covered[inside.slices] == covered.sum() / inside.size).all()


def test_a_place_counts_upwards_however_the_scan_is_stored():
    place = Tiling(DOWNWARD, Box.whole(DOWNWARD.shape), [0], "slice", 0).unmeasured().place
    assert place == pytest.approx(np.arange(9.5, 0, -1) / 10)


@pytest.mark.parametrize(
    ("within", "start", "stop"),
    [
        ("axial 0%-30%", (7, 0, 0), (10, 4, 4)),
        ("Axial: 0 to 30 %", (7, 0, 0), (10, 4, 4)),
        ({"axial": "2-4", "sagittal": "50%-100%"}, (2, 0, 2), (5, 4, 4)),
        ("axial 8\u201399, coronal 1", (8, 1, 0), (10, 2, 4)),
    ],
)
def test_a_range_is_shares_from_below_or_slice_numbers(within, start, stop):
    assert region(DOWNWARD, Recipe.load(None, within=within).changed({}).within) == Box(start, stop)


@pytest.mark.parametrize("within", ["30-70", "axial 70%-30%", "axial 0.3-0.7", "axial 5-101%", "axil 1-2", "axial", 5])
def test_a_range_that_is_unclear_is_refused(within):
    with pytest.raises(AntrumError, match=r"within|plane"):
        Recipe.load(None, within=within)


def test_representatives_come_from_each_kind_of_scan_and_the_commonest_first():
    rng = np.random.default_rng(0)
    kinds = [0] * 3 + [1] * 6 + [2] * 2
    thumbnails = rng.random((3, 4, 4, 4))[kinds] + rng.normal(0, 0.02, (11, 4, 4, 4))
    assert [kinds[n] for n in first.representatives(thumbnails * rng.uniform(1, 99, (11, 1, 1, 1)), 3)] == [1, 0, 2]


def test_first_slices_spread_through_the_body_and_avoid_the_air():
    thumbnail = np.zeros((20, 8, 8))
    thumbnail[10:, 2:6, 2:6] = 1
    places = sorted(first.place(thumbnail, 0, number) for number in range(5))
    assert places[0] > 0.5
    assert np.diff(places).min() > 0.04


def test_a_lone_disputed_slice_outranks_a_run_of_them_and_a_tip():
    (scores,) = ranked([np.array([[40, 100], [40, 100], [40, 100], [np.nan] * 2, [2, 2], [0, 100], [30, 100]])])
    assert np.nanargmax(scores) == 6
    assert np.isnan(scores[3])
