import numpy as np
import pytest

import making
from antrum import heat_maps
from antrum.metrics.surface_errors import heat_map

SHAPE = (12, 30, 30)
GRID, EVERYWHERE = making.grid(SHAPE, (2, 0.5, 0.5)), np.ones(SHAPE, bool)


def block(stop=20):
    """It reaches the scan's first slice."""
    mask = np.zeros(SHAPE, bool)
    mask[:8, 5:25, 5:stop] = True
    return mask


def test_errors_are_in_mm_and_zero_where_the_masks_agree():
    points, _, errors = heat_map(block(), block(26), GRID, EVERYWHERE)
    assert errors[points[:, 0] < 9].max() < 0.01
    assert errors.max() == pytest.approx(3, abs=0.2)
    assert points[errors.argmax(), 0] == pytest.approx(12.75, abs=0.01)


def test_what_nobody_labelled_has_no_error_and_a_false_structure_the_worst():
    covered = np.zeros(SHAPE, bool)
    covered[3] = True
    points, _, errors = heat_map(block(), block(22), GRID, covered)
    assert np.array_equal(np.isfinite(errors), points[:, 2] == 6)
    assert np.nanmax(errors) == pytest.approx(1, abs=0.1)
    assert np.isinf(heat_map(~EVERYWHERE, block(), GRID, EVERYWHERE).errors).all()
    shades = heat_maps.colours(np.array([0, 5, np.inf, np.nan]))
    assert np.array_equal(shades, [*heat_maps.SCALE[[0, -1, -1]], heat_maps.UNKNOWN])


def test_a_simplified_map_hides_no_error():
    whole = heat_map(block(), block(26), GRID, EVERYWHERE)
    points, faces, errors = whole.simplified(200)
    assert faces.max() < len(points) <= 200
    assert errors.max() == whole.errors.max()


def test_a_mesh_file_holds_the_points_their_colours_and_their_errors(tmp_path):
    own = heat_map(block(), block(26), GRID, EVERYWHERE)
    heat_maps.write({"bone": own}, tmp_path, "a", overwrite=False)
    content = (tmp_path / "a" / "bone.vtk").read_bytes()

    def after(heading, dtype, like):
        return np.frombuffer(content, dtype, like.size, content.index(b"\n", content.index(heading)) + 1)

    assert b"SPACE=LPS" in content.splitlines()[1]
    assert np.array_equal(after(b"POINTS", ">f4", own.points), own.points.ravel())
    assert np.array_equal(after(b"COLOR_SCALARS", "u1", own.points), heat_maps.colours(own.errors).ravel())
    assert np.array_equal(after(b"error_mm", ">f4", own.errors), own.errors)


def test_a_missed_structure_replaces_its_earlier_mesh_and_other_files_stay(tmp_path):
    heat_maps.write({"bone": heat_map(block(), block(), GRID, EVERYWHERE)}, tmp_path, "a", overwrite=False)
    (tmp_path / "a" / "mine.vtk").touch()
    heat_maps.write({"bone": None}, tmp_path, "a", overwrite=True)
    assert b"POINTS 0 " in (tmp_path / "a" / "bone.vtk").read_bytes()
    assert (tmp_path / "a" / "mine.vtk").exists()
