from itertools import permutations, product

import numpy as np
import pytest

from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry
from antrum_dashboard.planes import MARKS, Plane

TOWARDS = {"L": (1, 0, 0), "P": (0, 1, 0), "I": (0, 0, -1)}


@pytest.mark.parametrize("axis", range(3))
def test_a_box_in_any_stored_orientation_lies_as_its_marks_say_and_comes_back(axis):
    shape, box = (5, 6, 7), Box((1, 1, 2), (4, 5, 7)).cut(axis, 2)
    numbers = np.arange(np.prod(shape)).reshape(shape)[box.slices]
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        geometry = Geometry.regular(shape, (0, 0, 0), np.diag(np.multiply(signs, (1, 2, 3)))[list(order)])
        plane = Plane(geometry, box)
        screen, (rows, columns) = plane.to_screen(numbers), plane.edges()
        corner, right, below = geometry.points(np.transpose(np.unravel_index(screen[[0, 0, 1], [0, 1, 0]], shape)))
        assert np.allclose(right - corner, columns[1] * np.array(TOWARDS[MARKS[plane.name][1]]))
        assert np.allclose(below - corner, rows[1] * np.array(TOWARDS[MARKS[plane.name][3]]))
        assert np.array_equal(plane.from_screen(screen), numbers)


def test_unevenly_spaced_slices_keep_their_true_heights():
    origins = np.array([(0, 0, z) for z in (0, 1, 2, 7)], float)
    geometry = Geometry((4, 2, 2), np.array([(0, 0, 7 / 3), (0, 1, 0), (1, 0, 0)]), origins)
    rows, _ = Plane(geometry, Box.whole(geometry.shape).cut(1, 0)).edges()
    assert np.allclose(np.diff(rows), [5, 3, 1, 1])
