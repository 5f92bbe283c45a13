from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from antrum.alignment.grid import Grid, bounds_of, corners, moved, outline
from antrum.alignment.motion import Aligner
from antrum.alignment.template import Template
from antrum.imaging.box import Box
from antrum.imaging.discovery import read_only_scan
from antrum.imaging.face import face
from antrum.imaging.geometry import Geometry, Volume
from antrum.phantoms import generate

head = cache(generate)


def template_of(phantom):
    box = Box.around(phantom.mask.voxels > 1)
    return Template.of(phantom.scan, "ct", bounds_of(corners(phantom.scan.geometry, *box)))


def motion(seed, centre, scale=1):
    axis, way = (v / np.linalg.norm(v) for v in np.random.default_rng(seed).normal(size=(2, 3)))
    linear, matrix = scale * Rotation.from_rotvec(20 * axis, degrees=True).as_matrix(), np.eye(4)
    matrix[:3] = np.column_stack([linear, centre - linear @ centre + 30 * way])
    return matrix


def displaced(scan, matrix):
    own = scan.geometry
    return Volume(scan.voxels, Geometry(own.shape, own.steps @ matrix[:3, :3].T, moved(own.origins, matrix)))


def errors(found, matrix, centre):
    turn = found[:3, :3] @ np.linalg.inv(matrix[:3, :3])
    degrees = np.degrees(Rotation.from_matrix(turn / np.cbrt(np.linalg.det(turn))).magnitude())
    return np.linalg.norm(moved(centre, found) - moved(centre, matrix)), degrees


@pytest.mark.parametrize("name", ["head-1mm", "head-tilted"])
def test_a_known_motion_of_a_real_head_is_recovered(shared, name):
    scan = read_only_scan(shared / "dicom" / name, "ct")
    skull = bounds_of(corners(scan.geometry, *Box.around(scan.voxels > 700)))
    matrix = motion(5, skull.mean(0))
    found = Aligner(Template.of(scan, "ct", skull), scaled=False)(displaced(scan, matrix))
    assert max(errors(found.matrix, matrix, skull.mean(0))) < 0.5


def test_a_change_of_size_is_found_only_where_it_is_asked_for():
    scan, template = head(0).scan, template_of(head(0))
    matrix = motion(0, centre := outline(scan.geometry).mean(0), 1.1)
    scaled, rigid = (Aligner(template, scaled=scaled)(displaced(scan, matrix)).matrix for scaled in (True, False))
    assert np.cbrt([np.linalg.det(scaled), np.linalg.det(rigid)]) == pytest.approx([1.1, 1], abs=0.01)
    assert max(errors(scaled, matrix, centre)) < 1


def test_another_patient_aligns_however_the_scan_is_stored():
    align, scan = Aligner(template_of(head(0)), scaled=True), head(1).scan
    own, first = scan.geometry, align(scan)
    origin = own.points((0, own.shape[1] - 1, 0))[0]
    coronal = Geometry.regular(
        (own.shape[1], own.shape[0], own.shape[2]), origin, own.steps[[1, 0, 2]] * [[-1], [1], [1]]
    )
    second = align(Volume(scan.voxels[:, ::-1].transpose(1, 0, 2), coronal))
    assert first.fault() is None
    assert max(errors(first.matrix, second.matrix, outline(own).mean(0))) < 1
    assert np.array_equal(align(scan).matrix, first.matrix)


@pytest.mark.parametrize("kind", ["noise", "blank", "backward", "one slice"])
def test_a_scan_that_shows_something_else_is_a_fault(kind):
    scan = head(1).scan
    voxels = {
        "noise": np.random.default_rng(0).integers(-1000, 1500, scan.voxels.shape, np.int16),
        "blank": 0 * scan.voxels,
        "backward": scan.voxels[:, ::-1],
        "one slice": scan.voxels[20:21],
    }[kind]
    geometry = Geometry.regular(voxels.shape, scan.geometry.origins[0], scan.geometry.steps)
    assert Aligner(template_of(head(0)), scaled=True)(Volume(voxels, geometry)).fault()


def test_a_template_holds_nothing_of_the_face():
    phantom = head(0)
    gone = face(phantom.scan, "ct")
    template = template_of(phantom)
    at = template.grid.indices_in(phantom.scan.geometry, np.eye(4)).round().astype(int)
    in_face = gone[*np.moveaxis(at.clip(0, np.subtract(gone.shape, 1)), -1, 0)]
    assert in_face.any()
    assert np.isnan(template.voxels[in_face]).mean() > 0.99


def test_a_grid_finds_its_voxels_in_an_uneven_stack():
    origins = np.outer([0, 1, 2, 6, 10], (0, 0.2, 1))
    geometry = Geometry.stack((8, 8), origins, np.array([0, 1.0, 0]), np.array([1.0, 0, 0]), 1)
    grid, matrix = Grid.over(outline(geometry), 2), motion(0, np.zeros(3))
    own = grid.geometry.points(np.indices(grid.shape).reshape(3, -1).T)
    assert geometry.points(grid.indices_in(geometry, matrix).reshape(-1, 3)) == pytest.approx(
        moved(own, matrix), abs=1e-3
    )
