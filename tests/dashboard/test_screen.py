from itertools import permutations, product

import numpy as np
import pytest

from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry
from antrum_dashboard.screen import Screen

TO_THE_FEET_BACK_AND_LEFT = np.array([(0, 0, -1), (0, 1, 0), (1, 0, 0)])


@pytest.mark.parametrize("axis", range(3))
def test_a_box_in_any_stored_orientation_lies_upright_and_comes_back(axis):
    shape, box = (5, 6, 7), Box((1, 1, 2), (4, 5, 7)).cut(axis, 2)
    numbers = np.arange(np.prod(shape), dtype=np.uint8).reshape(shape)
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        screen = Screen(Geometry.regular(shape, (0, 0, 0), np.diag(np.multiply(signs, (1, 2, 3)))[list(order)]))
        whole, shown = screen.turn.upright(numbers), screen.box(box)
        steps = whole[[0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
        corner, *next_ones = screen.geometry.points(np.transpose(np.unravel_index(steps, shape)))
        widths = [[screen.edges(along)[1]] for along in range(3)]
        assert np.allclose(next_ones - corner, TO_THE_FEET_BACK_AND_LEFT * widths)
        assert (screen.stored(shown), shown.shape[screen.plane(box)]) == (box, 1)
        assert np.array_equal(screen.voxels(whole[shown.slices].tobytes(), shown), numbers[box.slices])


def test_unevenly_spaced_slices_keep_their_true_heights():
    origins = np.array([(0, 0, z) for z in (0, 1, 2, 7)], float)
    geometry = Geometry((4, 2, 2), np.array([(0, 0, 7 / 3), (0, 1, 0), (1, 0, 0)]), origins)
    assert np.allclose(np.diff(Screen(geometry).edges(0)), [5, 3, 1, 1])
