import numpy as np
import pytest

from antrum import AntrumError
from antrum.experiments.curves import curves
from antrum.experiments.effort import redrawn_mm
from antrum.experiments.simulation import Round, Run, Simulation

FILE = {"budgets": "4, 8, 16", "seeds": [0, 1], "recipe": {"steps": 5}, "arms": [{"name": "a"}, {"name": "b"}]}


def square(first=2, stop=6, value=1):
    mask = np.zeros((12, 12), np.uint8)
    mask[2:6, first:stop] = value
    return mask


@pytest.mark.parametrize(
    ("shown", "right", "mm"),
    [
        (square(value=0), square(), 2 * 4 * 2 + 2 * 4 * 0.5),
        (square(), square(), 0),
        (square(stop=7), square(), 4 * 2 + 2 * 0.5),
        (square(value=2), square(), 20),
        (square(), square(value=0), 0),
    ],
)
def test_effort_is_the_contour_that_is_drawn_or_changed(shown, right, mm):
    assert redrawn_mm(shown, right, (2, 0.5)) == mm


def run(*dice):
    return Run([Round(4 * 2**n, [80] * max(4, 2 * 2**n), own, 1, 5, "") for n, own in enumerate(dice)])


def test_an_arm_that_is_a_doubling_ahead_needs_half_the_slices():
    runs = [run(0.4, 0.6, 0.8), run(0.6, 0.8, 0.9), run(0.4, 0.6, 0.8), Run(error="no")]
    baseline, better = curves(Simulation.checked(FILE), runs)
    assert better.slices_to_match == pytest.approx([4, 4, 8])
    assert [point.minutes for point in better.points] == [12, 24, 48]
    assert (baseline.area.mean, better.area.mean, better.errors) == (
        pytest.approx(0.6),
        pytest.approx(0.775),
        {1: "no"},
    )


def test_a_dice_that_is_never_reached_is_not_extrapolated():
    curve = curves(Simulation.checked(FILE | {"seeds": 0}), [run(0.4, 0.6, 0.8), run(0.3, 0.5, 0.7)])[1]
    assert curve.slices_to_match == [pytest.approx(32**0.5), pytest.approx(128**0.5), None]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"budgets": [8, 8]}, "larger than the one before"),
        ({"recipe": {}}, "each round's budget"),
        ({"recipe": {"steps": 5, "seed": 1}}, "sets seed itself"),
        ({"arms": [{"name": "a"}, {"name": "A"}]}, "same name"),
        ({"arms": [{"name": "a", "recipe": {"selection": "entropi"}}]}, "Did you mean 'entropy'"),
        ({"recipe": {"steps": 5, "selection": "teacher", "pseudo_labels": "no"}}, "no teacher"),
        ({"arms": []}, "- name: baseline"),
        ({"arms": [{"name": "a", "selection": "even"}]}, "under an arm's recipe"),
        ({"score_on": "train"}, "unknown split"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(change, cause):
    with pytest.raises(AntrumError, match=cause):
        Simulation.checked(FILE | change)


@pytest.mark.parametrize("name", Simulation.shipped())
def test_shipped_simulations_load_and_choose_nothing_on_test_patients(name):
    simulation = Simulation.load(name, [], 7)
    assert (simulation.score_on, {simulation.recipe_of(arm).steps for arm in simulation.arms}) == ("validation", {7})
