"""The face, the thick bones, the brain and the teeth. Bare numbers are places and sizes in head space, in mm."""

import numpy as np

from antrum.phantoms.canvas import CORTEX_MM, SIDES, Canvas
from antrum.phantoms.fields import ellipsoid, overlap, profile, union
from antrum.phantoms.tissues import BRAIN, CORTEX, DENTINE, ENAMEL, FAT, METAL, MUSCLE, THIN_BONE

SKIN_MM = 1.6
TEETH = ((4.3, -2, 2.8), (11.5, 0.5, 2.5), (17, 5.5, 3), (20.5, 13, 3.1), (23, 20.5, 3.1), (25, 29, 4.2), (26, 39, 4))
"""The x, y and root radius of each upper tooth of one side, from the front."""
CROWNED_TEETH = TEETH[-2:]
CROWN_Z_MM = -17


def paint_face(canvas: Canvas, rng: np.random.Generator) -> None:
    """Skin, fat, the outer nose and the muscles of chewing."""
    p = canvas.whole
    plump, nose_length = rng.uniform(-1, 2.5), rng.uniform(0.85, 1.1)
    front = profile(p.z, {-30: -13, -12: -15, 8: -10, 26: -9, 42: -4, 60: -15, 85: -11}) - plump
    width = profile(p.z, {-30: 58, 0: 65, 28: 71, 50: 69, 85: 71}) + plump
    across, along = p.x / width, (p.y - 70) / (70 - front)
    face = (np.cbrt(np.abs(across) * across**2 + np.abs(along) * along**2) - 1) * 72
    ridge = nose_length * profile(p.z, {-10: 0, -4: 19, 4: 28, 14: 26, 32: 18, 47: 14, 62: 14, 75: 5}) + 4
    nose = ellipsoid((p.x, p.y - 4), (profile(p.z, {-8: 15, 2: 20, 18: 15, 42: 10}), ridge))
    eyelids = ellipsoid((np.abs(p.x) - 31.5, p.y - 8, p.z - 44), (17, 15.5, 15))
    skin = union(face, nose, eyelids, rounding=5)
    p.fill(skin, MUSCLE)
    p.fill(overlap(face + SKIN_MM, 17 - np.abs(p.x)), FAT)
    muscles = (
        ((53, 45, -6), (7, 21, 30)),  # masseter
        ((55, 50, 46), (9, 22, 40)),  # temporalis
        ((33, 66, 12), (12, 15, 9)),  # lateral pterygoid
        ((30, 63, -12), (8, 12, 19)),  # medial pterygoid
        ((10, 88, -3), (23, 25, 32)),  # wall of the pharynx and neck
        ((30, 112, -5), (28, 20, 30)),  # back of the neck
        ((5, 28, -18), (28, 36, 22)),  # tongue and cheek
    )
    for side in SIDES:
        for centre, radii in muscles:
            patch, field = canvas.blob(centre, radii, side)
            patch.fill(field + 0.3 * patch.mottle, MUSCLE)


def paint_skull(canvas: Canvas, rng: np.random.Generator) -> None:
    """The vault with the brain in it, the clivus, the cheekbones and the jaws."""
    thickness = rng.uniform(4.5, 6)
    p = canvas.patch((-68, 68), (-12, 130), (-8, 95))
    x = np.abs(p.x)
    frontal = overlap(ellipsoid((x, p.y - 68, p.z - 82), (59, 71, 62)), 51 - p.z, rounding=6)
    temporal = ellipsoid((x - 38, p.y - 78, p.z - 50), (22, 30, 26))
    posterior = ellipsoid((x, p.y - 118, p.z - 48), (46, 34, 46))
    brain = union(frontal, temporal, posterior, rounding=8)
    vault = brain - profile(p.y + x / 2, {10: thickness + 3, 40: thickness, 70: 0.7 * thickness})
    clivus = ellipsoid((x, p.y - 68 + 0.6 * (p.z - 36), p.z - 30), (15, 15, 24))
    p.bone(union(vault, overlap(clivus, 21 - 0.9 * np.maximum(p.y - 70, 0) - p.z), rounding=4))
    p.fill(brain - CORTEX_MM, CORTEX)
    p.cavity(brain, BRAIN)

    p = canvas.patch((-34, 34), (-10, 52), (-16, 8))
    arch = ellipsoid((p.x, p.y - 40), (26, 43))
    ridge = overlap(np.abs(arch) - profile(p.y, {0: 3.8, 30: 6}), p.y - 48, -12 - p.z, p.z - 4, rounding=3)
    palate = overlap(arch, np.abs(p.z + 1.5) - profile(p.y, {5: 5, 25: 2.2, 50: 1.5}), p.y - 50)
    p.bone(union(ridge, palate, rounding=4))

    for side in SIDES:
        p = canvas.patch((22, 68), (2, 84), (8, 63), side)
        body = ellipsoid((p.x - 45, p.y - 17 - 0.7 * (p.x - 45), p.z - 24), (12, 6, 11))
        rim = ellipsoid((p.x - 49, p.y - 19, p.z - 43), (4.5, 8, 19))
        bow = profile(p.y, {18: 50, 32: 60, 50: 64, 80: 60})
        zygomatic_arch = overlap(ellipsoid((p.x - bow, p.z - 25), (2.3, 4.2)), 20 - p.y, p.y - 82)
        wing = ellipsoid((p.x - 41 + 0.9 * (p.y - 35), p.y - 35, p.z - 45), (4.5, 17, 15))
        p.bone(union(body, rim, wing, zygomatic_arch, rounding=4))

        p = canvas.patch((36, 58), (42, 84), (-40, 24), side)
        top = profile(p.y, {44: 8, 50: 17, 62: 4, 76: 22, 82: 16})
        p.bone(overlap(ellipsoid((p.x - 46 - 0.1 * p.z - 0.1 * (p.y - 62), p.y - 63), (3.6, 18)), p.z - top))

        p = canvas.patch((10, 30), (44, 66), (-6, 28), side)
        extent = overlap(np.abs(p.y - 55) - 8, np.abs(p.z - 12) - 16 + 0.5 * (p.y - 47))
        plates = np.minimum(np.abs(p.x - 16.5), np.abs(p.x - 18 - 0.6 * (p.y - 49)))
        p.fill(overlap(plates - 0.7 * canvas.pixel, extent, rounding=0.5), THIN_BONE)

        p = canvas.patch((3, 20), (-10, 10), (-2, 54), side)
        middle = profile(p.z, {0: 11, 14: 12.5, 30: 9, 50: 5.5})
        frontal_process = ellipsoid((p.x - middle, p.y - 3 + 0.1 * p.z), (1.9, 6.5))
        p.fill(overlap(frontal_process, np.abs(p.z - 26) - 28), CORTEX)


def paint_teeth(canvas: Canvas, crowned: bool) -> None:
    """Teeth are as bright as bone, and are not labelled as it."""
    for side in SIDES:
        for x, y, radius in TEETH:
            p, root = canvas.blob((x, y, -15), (radius, radius, 13), side)
            p.fill(root, DENTINE)
            crown = p.ellipsoid((x, y, CROWN_Z_MM - 1), (radius + 0.8, radius + 0.8, 4.5))
            p.fill(crown, ENAMEL)
            if crowned and (x, y, radius) in CROWNED_TEETH:
                p.fill(crown + 1, METAL)
