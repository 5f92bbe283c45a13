"""What a scanner does to a head: blur, noise and streaks from metal."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

HU_RANGE = (-1024, 3071)
SLICE_BLUR_SLICES = 0.4
LEAST_BLUR_PIXELS = 0.45
"""However coarse the grid, a wall spills into the pixels beside it."""
BLUR_FACTOR = (0.85, 1.15)
NOISE_FACTOR = (0.7, 1.4)
"""Scans with one kernel still differ, as focal spots and doses do."""
CALIBRATION_HU = 10

STREAK_HU = 420
STREAK_FADE_MM = 14
"""The distance from the metal at which a streak has half its strength."""
STREAK_SPREAD_MM = 2.5
STREAK_ANGLES = 360
STREAK_WIDTH_ANGLES = 2.0


class Kernel(NamedTuple):
    maker: str
    blur_mm: float
    """The standard deviation of the point spread in the slice."""
    sharpening: float
    """The weight of an unsharp mask, which rings at edges as bone kernels do."""
    noise_hu: float


KERNELS = {
    "SOFT20": Kernel("Imaginary Instruments", 0.8, 0.0, 11),
    "PLAIN45": Kernel("Make-Believe Medical", 0.62, 0.2, 22),
    "SHARP70": Kernel("Pretend Imaging", 0.48, 0.6, 42),
}


def acquire(hu: np.ndarray, spacing: np.ndarray, kernel: Kernel, rng: np.random.Generator) -> np.ndarray:
    """The scan (int16) of a head given in Hounsfield units (float32)."""
    blur = np.maximum(kernel.blur_mm * rng.uniform(*BLUR_FACTOR) / spacing[1:], LEAST_BLUR_PIXELS)
    noise_hu, offset = kernel.noise_hu * rng.uniform(*NOISE_FACTOR), rng.uniform(-CALIBRATION_HU, CALIBRATION_HU)
    scan = np.empty(hu.shape, np.int16)
    for index, plane in enumerate(ndimage.gaussian_filter1d(hu, SLICE_BLUR_SLICES, axis=0, mode="nearest")):
        image = _blurred(plane, blur)
        image += kernel.sharpening * (image - _blurred(image, 2 * blur))
        noise = _blurred(rng.standard_normal(plane.shape, np.float32), blur)
        scan[index] = (image + offset + noise * (noise_hu / noise.std())).round().clip(*HU_RANGE)
    return scan


def add_streaks(hu: np.ndarray, spacing: np.ndarray, crowns: np.ndarray, rng: np.random.Generator) -> None:
    """Add bright and dark rays, in place, around each crown's fractional array index (n, 3)."""
    levels, rows, columns = (np.arange(size, dtype=np.float32) for size in hu.shape)
    angles = np.linspace(0, np.pi, STREAK_ANGLES, endpoint=False)
    for level, row, column in crowns:
        down, across = (rows[:, None] - row) * spacing[1], (columns - column) * spacing[2]
        direction, fade = np.arctan2(down, across), 1 / (1 + np.hypot(down, across) / STREAK_FADE_MM)
        distances = np.abs(levels - level) * spacing[0]
        strengths = np.exp(-0.5 * np.square((distances - distances.min()) / STREAK_SPREAD_MM))
        for index in np.flatnonzero(strengths * STREAK_HU > 1):
            rays = ndimage.gaussian_filter1d(rng.standard_normal(STREAK_ANGLES), STREAK_WIDTH_ANGLES, mode="wrap")
            pattern = np.interp(direction, angles, rays / rays.std(), period=np.pi)
            hu[index] += STREAK_HU * strengths[index] * fade * pattern


def _blurred(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigmaX=pixels[1], sigmaY=pixels[0])
