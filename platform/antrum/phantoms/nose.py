"""The airway, the septum and the turbinates. Bare numbers are places and sizes in head space, in mm."""

import numpy as np

from antrum.phantoms.canvas import SIDES, Canvas, Patch
from antrum.phantoms.fields import ellipsoid, overlap, profile, union
from antrum.phantoms.tissues import AIR, CARTILAGE, MUCOSA, SEPTUM, THIN_BONE, TURBINATE

CHOANA_Y_MM = 53
"""Where the bony nose ends and the pharynx begins."""
DEVIATION_MM = 3.5
LINING_MM = (0.5, 1.1)
CONCHA_BULLOSA_SHARE = 0.25
SEPTUM_HALF_WIDTH_PIXELS = 0.6


def nasal_cavity(p: Patch) -> np.ndarray:
    """Both sides of the nose as one pear-shaped space, from the nostrils to the pharynx."""
    width = profile(p.z, {0: 12, 7: 16, 17: 14.5, 27: 12, 35: 5, 47: 4.6})
    width *= profile(p.y, {-24: 0.2, -12: 0.55, 0: 0.62, 16: 0.95, 38: 1, 54: 0.82, 64: 0.9, 75: 0.4})
    roof = profile(p.y, {-22: 2, -13: 18, -4: 38, 8: 48, 38: 48, 48: 28, 56: 23, 68: 19, 76: 4})
    side = np.abs(p.x) - width
    arch = overlap(side, 0.6 * (p.z - roof), rounding=5)
    return overlap(arch, -p.z, np.abs(p.y - 27) - 48, rounding=3)


def paint_nose(canvas: Canvas, rng: np.random.Generator) -> None:
    p = canvas.patch((-17, 17), (-26, 78), (-10, 49))
    cavity = nasal_cavity(p)
    bony = (p.y > profile(p.z, {0: -2, 14: -1, 28: -12})) & (p.y < CHOANA_Y_MM)
    p.cavity(cavity, MUCOSA, walled=bony)
    p.fill(cavity + rng.uniform(*LINING_MM), AIR)
    for side in SIDES:
        patch, nostril = canvas.blob((7, -15, -1), (4, 6, 10), side)
        patch.fill(nostril, AIR)
    patch, pharynx = canvas.blob((0, 66, -8), (12, 7, 30))
    patch.fill(pharynx, AIR)

    deviation, peak = rng.uniform(-DEVIATION_MM, DEVIATION_MM), rng.uniform(12, 26)

    def bend(patch: Patch) -> np.ndarray:
        return deviation * np.exp(-np.square((patch.z - peak) / 11) - np.square((patch.y - 16) / 24))

    for side in SIDES:
        patch = canvas.patch((0, 17), (2, 54), (0, 40), side)
        _paint_turbinates(patch, side * bend(patch), rng)

    off_centre = np.abs(p.x - bend(p))
    swelling = np.exp(-np.square((p.z - 24) / 9) - np.square((p.y - 6) / 10)) + np.exp(-np.square(p.z / 5))
    half_width = np.maximum(rng.uniform(1.2, 1.7) + 1.3 * swelling, SEPTUM_HALF_WIDTH_PIXELS * canvas.pixel)
    extent = (cavity < 0) & (p.y < CHOANA_Y_MM)
    p.fill(off_centre - half_width, MUCOSA.of(SEPTUM), where=extent)
    ossified = p.y > 22 - 1.3 * np.abs(p.z - 14)
    p.fill(off_centre - 0.8, CARTILAGE.of(SEPTUM), where=extent & ~ossified)
    p.fill(off_centre - 0.5, THIN_BONE.of(SEPTUM), where=extent & ossified)


def _paint_turbinates(p: Patch, bend: np.ndarray, rng: np.random.Generator) -> None:
    """A scroll on the outer wall and a flap from the roof: each is mucosa around a sliver of bone."""
    inside = nasal_cavity(p) < 0
    x, swelling = p.x - 0.6 * bend, rng.uniform(-0.5, 0.6) - 0.2 * bend
    mucosa, bone = MUCOSA.of(TURBINATE), THIN_BONE.of(TURBINATE)

    taper = profile(p.y, {1: 5, 10: 0.6, 28: 0, 44: 0.5, 54: 5})
    curl = ellipsoid((x - 10.8, p.z - 10.5), (3.6, 5))
    scroll = overlap(np.abs(curl), np.minimum(x - 10.5, 12.5 - p.z), rounding=0.2)
    body = ellipsoid((x - 8, p.z - 8.5), (4.1, 6)) - swelling
    p.fill(union(scroll - 1.8, body) + taper, mucosa, where=inside)
    p.fill(scroll - 0.45 + taper / 3, bone, where=inside & (p.labels == TURBINATE))

    taper = profile(p.y, {6: 4, 14: 0.3, 38: 0, 52: 3.5})
    z = p.z + 0.14 * (p.y - 24)
    bullous = rng.random() < CONCHA_BULLOSA_SHARE
    flap = overlap(np.abs(x - profile(z, {20: 7.2, 26: 5.8, 36: 4.6})), 22 - z, rounding=0.2)
    body = ellipsoid((x - 6.7, z - 23.5), (3 + 0.6 * bullous, 6.2)) - swelling / 2
    p.fill(union(flap - 1.1, body) + taper, mucosa, where=inside)
    p.fill(flap - 0.4 + taper / 3, bone, where=inside & (p.labels == TURBINATE))
    if bullous:
        p.fill(body + 1.5 + taper, AIR.of(TURBINATE), where=inside)
