"""Aligning one scan to a template, and telling whether that worked."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from antrum.alignment.grid import Grid, bounds_of, corners, moved, outline
from antrum.alignment.search import LEAST_OVERLAP, OVERLAP_POWER, rough_matrices
from antrum.alignment.template import Template, comparable, resampled
from antrum.imaging.box import Box
from antrum.imaging.coarse import coarsened
from antrum.imaging.geometry import Geometry, Volume
from antrum.imaging.regrid import to_regular

LEVELS = ((3, 1000, 0.05), (2, 2500, 0.02), (1, 10000, 0.01))
"""How many of the template's voxels make one, how many points are compared, and the last step, in such voxels."""
MOST_ITERATIONS = 80
STARTS = 3
"""How many rough places are tried at the coarsest level."""
THINNEST = 8
"""In voxels. A template this thin keeps its outer layers."""
DETAIL = 5
"""In voxels of the coarsest level: the window that local means are taken over."""
LEAST_CORRELATION = 0.35
DOUBTFUL_CORRELATION = 0.4
"""Under this, every rough place is tried at the finer levels."""
MOST_SCALE = 1.5
MOST_DEGREES = 60.0


class Alignment(NamedTuple):
    matrix: np.ndarray
    """(4, 4): from positions in the template's space to the scan's."""
    correlation: float
    """Of the two scans' detail, once aligned."""
    overlap: float
    """The share of the template that the scan holds."""

    def fault(self, least_correlation: float = LEAST_CORRELATION) -> str | None:
        """Why it cannot be trusted, if it cannot."""
        scale = float(np.cbrt(np.linalg.det(self.matrix)))
        degrees = np.degrees(np.arccos(np.clip((self.matrix[:3, :3].trace() / scale - 1) / 2, -1, 1)))
        if self.overlap < LEAST_OVERLAP:
            return f"at its best fit it holds only {self.overlap:.0%} of the template"
        if self.correlation < (needed := least_correlation / self.overlap**0.5):  # a part fits more easily by chance
            return f"it correlates with the template at {self.correlation:.2f}, and needs {needed:.2f}"
        if not 1 / MOST_SCALE <= scale <= MOST_SCALE:
            return f"it would be {scale:.2f} times the template's size"
        return f"it would be turned by {degrees:.0f} degrees" if degrees > MOST_DEGREES else None


class Aligner:
    """Finds the best rigid motion or, if `scaled`, the best with one change of size. It always finds the same."""

    def __init__(self, template: Template, *, scaled: bool) -> None:
        self._template, self._levels = template, [_Level(template, *level, scaled=scaled) for level in LEVELS]

    def __call__(self, scan: Volume) -> Alignment:
        template, (coarse, middle, fine) = self._template, self._levels
        small = comparable(scan, template.modality, template.grid.spacing[0])
        small = to_regular(small, small.voxels.min())
        roughly, starts = coarsened(small, coarse.mm), rough_matrices(template, small)

        def finished(matrix: np.ndarray) -> Alignment:
            near = _around(small, template.grid.geometry, matrix)
            return coarse.judged(roughly, fine.refined(near, middle.refined(coarsened(near, middle.mm), matrix)))

        tried = [coarse.judged(roughly, coarse.refined(roughly, matrix)) for matrix in starts[:STARTS]]
        best = finished(max(tried, key=_merit).matrix)
        return max([best, *map(finished, starts)], key=_merit) if best.fault(DOUBTFUL_CORRELATION) else best


def _merit(alignment: Alignment) -> tuple[bool, float]:
    return alignment.fault(-1) is None, alignment.correlation * alignment.overlap**OVERLAP_POWER


class _Level:
    """The template at one resolution."""

    def __init__(self, template: Template, block: int, points: int, last: float, *, scaled: bool) -> None:
        self.mm, self._last, self._scaled = block * template.grid.spacing[0], last, scaled
        self._own = own = coarsened(Volume(template.voxels, template.grid.geometry), self.mm)
        self._grid = Grid.over(outline(own.geometry), own.geometry.spacing)
        # A point's neighbours must be known too. Beyond the template's edge, a scan may have padding.
        edges = ["constant" if size > THINNEST else "nearest" for size in own.geometry.shape]
        known = ndimage.minimum_filter(np.isfinite(own.voxels), 3, mode=edges)
        self._mask = _image(Volume(known.view(np.uint8), own.geometry))
        self._image = _image(Volume(np.nan_to_num(own.voxels), own.geometry))
        self._share = min(1, points / max(int(known.sum()), 1))
        slopes = np.column_stack([ndimage.sobel(own.voxels, axis)[known] for axis in (2, 1, 0)])
        self._centre, self._scales = _pivot(own.geometry.points(np.argwhere(known)), slopes)

    def refined(self, scan: Volume, matrix: np.ndarray) -> np.ndarray:
        centre, motion = self._centre, sitk.Similarity3DTransform() if self._scaled else sitk.VersorRigid3DTransform()
        motion.SetCenter(centre.tolist())
        motion.SetMatrix(matrix[:3, :3].ravel().tolist(), 1e-6)
        motion.SetTranslation((moved(centre, matrix) - centre).tolist())
        method = sitk.ImageRegistrationMethod()
        method.SetNumberOfWorkUnits(1)  # threads would add the points up in any order
        method.SetMetricAsCorrelation()
        method.SetMetricFixedMask(self._mask)
        method.SetMetricSamplingStrategy(method.RANDOM)
        method.SetMetricSamplingPercentage(self._share, seed=1)
        method.SetMetricUseFixedImageGradientFilter(False)
        method.SetMetricUseMovingImageGradientFilter(False)
        method.SetInterpolator(sitk.sitkLinear)
        method.SetOptimizerAsRegularStepGradientDescent(self.mm / 3, self._last * self.mm, MOST_ITERATIONS, 0.7, 1e-12)
        method.SetOptimizerScales(self._scales[: motion.GetNumberOfParameters()].tolist())
        method.SetInitialTransform(motion, inPlace=True)
        with suppress(RuntimeError):  # the two have drifted apart, which the alignment's overlap will show
            method.Execute(self._image, _image(scan))
        result, linear = np.eye(4), np.reshape(motion.GetMatrix(), (3, 3))
        result[:3] = np.column_stack([linear, centre + motion.GetTranslation() - linear @ centre])
        return result if np.isfinite(result).all() and np.linalg.det(result) > 0 else matrix

    def judged(self, scan: Volume, matrix: np.ndarray) -> Alignment:
        found, known = resampled(scan, self._grid, matrix), np.isfinite(self._own.voxels)
        both = known & np.isfinite(found)
        pair = np.array([_detail(values, both) for values in (self._own.voxels, found)])
        correlation = np.corrcoef(pair)[0, 1] if pair.shape[1] > 1 and np.ptp(pair, axis=1).all() else 0.0
        return Alignment(matrix, float(correlation), pair.shape[1] / max(int(known.sum()), 1))


def _detail(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    """Less their local mean. Any two heads correlate in outline, even if one faces backward."""
    totals, counts = (ndimage.uniform_filter(np.where(where, part, np.float32(0)), DETAIL) for part in (values, 1))
    return values[where] - totals[where] / counts[where]


def _pivot(points: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The point about which turning changes an image least, and how much each parameter then changes it.

    A head is nearly round. Without these, gradient descent stalls long before it has turned one to face forward.
    """
    crossed = np.cross(np.eye(3)[:, None], slopes).reshape(3, -1).T
    centre = np.linalg.lstsq(crossed, np.cross(points, slopes).ravel())[0]
    offsets = points - centre
    changes = np.column_stack([2 * np.cross(offsets, slopes), slopes, (offsets * slopes).sum(1)])
    weights = np.square(changes).sum(0) + 1e-6
    return centre, weights / weights[3:6].mean()


def _around(scan: Volume, own: Geometry, matrix: np.ndarray) -> Volume:
    """The part of an even scan that a template can reach from there."""
    geometry, wider = scan.geometry, corners(own, np.multiply(own.shape, -0.2), np.multiply(own.shape, 1.2))
    low, high = bounds_of(geometry.indices(moved(wider, matrix))).round()
    box = Box.from_json([low, high + 1]).overlap(Box.whole(geometry.shape)) or Box.whole(geometry.shape)
    return Volume(scan.voxels[box.slices], Geometry.regular(box.shape, geometry.points(box.start)[0], geometry.steps))


def _image(volume: Volume) -> sitk.Image:
    image, geometry = sitk.GetImageFromArray(volume.voxels), volume.geometry
    image.SetOrigin(geometry.origins[0].tolist())
    image.SetSpacing(geometry.spacing[::-1].tolist())
    image.SetDirection((geometry.steps / geometry.spacing[:, None])[::-1].T.ravel().tolist())
    return image
