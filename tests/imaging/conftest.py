"""Small scans, written to files by other libraries than those that read them."""

from itertools import permutations, product

import numpy as np
import pytest
import SimpleITK as sitk

from antrum.imaging import formats
from antrum.imaging.discovery import discover
from antrum.imaging.geometry import Geometry, Volume
from antrum.imaging.sources import Reading

TURNS = [np.eye(3)[list(order)] * signs for order in permutations(range(3)) for signs in product((1, -1), repeat=3)]


@pytest.fixture(params=range(len(TURNS)))
def turned(request):
    """A scan in each of the 48 orientations, with its own seeded size, spacing and origin."""
    random = np.random.default_rng(request.param)
    shape, steps = tuple(random.permutation([5, 7, 8])), TURNS[request.param] * random.uniform(0.4, 3, (3, 1))
    geometry = Geometry.regular(shape, random.uniform(-200, 200, 3), steps)
    return Volume(random.integers(-1000, 2000, shape, np.int16), geometry)


@pytest.fixture
def stack():
    """Makes an axial scan with slices at these heights in mm, through a gantry tilted by so many degrees."""

    def make(heights=(0, 1, 2, 3), tilt=0, size=(6, 8), seed=0):
        down = 0.5 * np.array([0, np.cos(np.radians(tilt)), -np.sin(np.radians(tilt))])
        geometry = Geometry.stack(size, [(-3, 4, height) for height in heights], down, np.array([0.7, 0, 0]), 1)
        return Volume(np.random.default_rng(seed).integers(-1000, 2000, geometry.shape, np.int16), geometry)

    return make


@pytest.fixture
def save():
    """Writes a volume with SimpleITK, in the format of the path's extension."""

    def write(volume, path, compress=False, **fields):
        geometry, image = volume.geometry, sitk.GetImageFromArray(volume.voxels)
        image.SetOrigin(geometry.origins[0].tolist())
        image.SetSpacing(geometry.spacing[::-1].tolist())
        image.SetDirection((geometry.steps / geometry.spacing[:, None])[::-1].T.ravel().tolist())
        for key, value in fields.items():
            image.SetMetaData(key, str(value))
        path.parent.mkdir(parents=True, exist_ok=True)
        sitk.WriteImage(image, str(path), compress)
        return path

    return write


@pytest.fixture
def layers():
    """Reads the one mask at a path onto a scan."""

    def read(path, scan, **answers):
        with discover(path, "ct") as found:
            (source,) = found.sources
            return list(formats.read_mask(source, scan, Reading(**answers)))

    return read


@pytest.fixture
def same():
    """Whether two volumes hold the same values at the same places, in whatever axis order."""

    def compare(one, other):
        def upright(volume):
            turn, shape = volume.geometry.orientation.upright, volume.geometry.shape
            points = volume.geometry.points(np.indices(shape).reshape(3, -1).T)
            return np.stack([turn(volume.voxels), *(turn(along.reshape(shape)) for along in points.T)])

        return upright(one).shape == upright(other).shape and np.allclose(upright(one), upright(other), 0, 1e-3)

    return compare
