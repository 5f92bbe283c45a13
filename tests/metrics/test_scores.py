import json

import numpy as np
import pytest
import SimpleITK as sitk

from antrum.imaging.geometry import Geometry
from antrum.metrics.intervals import interval
from antrum.metrics.scores import score
from making import grid

SHAPE = (10, 12, 12)
GRID = grid(SHAPE, (3, 0.5, 0.5))
NOTHING = np.zeros(SHAPE, bool)


def block(*region):
    mask = NOTHING.copy()
    mask[region] = True
    return mask


CUBE = block(slice(2, 8), slice(2, 8), slice(2, 8))


@pytest.mark.parametrize("organ", ["Mandible", "Optic-Nerve-Lt"])
@pytest.mark.parametrize("patient", ["0522c0017", "0522c0057"])
def test_two_experts_score_as_in_the_reference_package(shared, patient, organ):
    name, folder = f"{patient}_{organ}", shared / "raters"
    images = [sitk.ReadImage(folder / f"{name}_{rater}.nrrd") for rater in ("oncologist", "radiographer")]
    one, other = (sitk.GetArrayFromImage(image) > 0 for image in images)
    scores = score(one, other, grid(one.shape, images[0].GetSpacing()[::-1]))
    assert scores._asdict() == pytest.approx(json.loads((folder / "expected.json").read_text())[name], abs=1e-5)


def test_equal_masks_score_perfectly():
    assert score(CUBE, CUBE, GRID) == (1, 0, 0, 0, 1, 1)


def test_a_structure_in_neither_mask_has_no_score():
    assert score(NOTHING, NOTHING, GRID) is None


@pytest.mark.parametrize("pair", [(CUBE, NOTHING), (NOTHING, CUBE)], ids=["missed", "false alarm"])
def test_a_structure_in_one_mask_scores_as_a_failure(pair):
    assert score(*pair, GRID) == pytest.approx((0, *[np.linalg.norm([30, 6, 6])] * 3, 0, 0))


@pytest.mark.parametrize(("axis", "mm"), [(0, 3), (1, 0.5), (2, 0.5)])
def test_distances_are_in_millimetres_on_each_axis(axis, mm):
    assert score(CUBE, np.roll(CUBE, 1, axis), GRID).hausdorff_mm == pytest.approx(mm)


def test_distances_follow_uneven_slice_positions():
    uneven = Geometry(SHAPE, GRID.steps, np.outer([0, 1, 2, 3, 4, 23, 24, 25, 26, 27], [0, 0, 1]))
    assert score(block(2, 5, 5), block(7, 5, 5), uneven).hausdorff_mm == pytest.approx(23)


def test_what_is_not_covered_adds_nothing():
    assert score(CUBE, ~block(4) | CUBE, GRID, block(4)) == (1, 0, 0, 0, 1, 1)


def test_a_lone_slice_is_scored_by_its_contour():
    scores = score(CUBE, np.roll(CUBE, 3, 2), GRID, block(4))
    assert (scores.dice, scores.hausdorff_mm) == pytest.approx((0.5, 1.5))


def test_a_gap_in_coverage_far_from_the_structure_changes_no_score():
    moved = np.roll(CUBE, 1, 1)
    assert score(CUBE, moved, GRID, ~block(0, 11, 11)) == score(CUBE, moved, GRID)


def test_two_patients_give_no_interval():
    assert interval(np.ones((4, 1)), list("aabb")) is None


def test_more_scans_of_the_same_patients_do_not_narrow_the_interval():
    values = np.linspace(0, 1, 6)[:, None]
    assert interval(np.tile(values, (5, 1)), list("abcdef") * 5) == pytest.approx(interval(values, list("abcdef")))


def test_the_interval_of_many_patients_is_two_standard_errors_each_way():
    values = np.random.default_rng(0).normal(size=(400, 1))
    expected = values.mean() + np.array([[-1.96], [1.96]]) * values.std() / 20
    assert interval(values, list(map(str, range(400)))) == pytest.approx(expected, abs=0.01)
