"""The sinuses, their disease and their surgery. Bare numbers are places and sizes in head space, in mm."""

from itertools import product

import numpy as np

from antrum.phantoms.canvas import Canvas
from antrum.phantoms.fields import overlap
from antrum.phantoms.nose import nasal_cavity
from antrum.phantoms.orbits import orbit
from antrum.phantoms.tissues import AIR, CORTEX, MAXILLARY_SINUS, MUCOSA

HEALTHY_LINING_MM = (0.1, 1.8)
SWOLLEN_LINING_MM = (4, 9)
CYST_SHARE = 0.25
FILLED_CELL_SHARE = {False: 0.06, True: 0.7}
"""The share of air cells that are full, on a healthy side and on a diseased one."""
CELL_JITTER_MM = (1.5, 2.5, 2)

Triple = tuple[float, float, float]


def paint_maxillary_sinus(canvas: Canvas, rng: np.random.Generator, side: int, filled: bool) -> None:
    """A pyramid that points into the cheekbone. Its label covers all within the walls, be it air or not."""
    p = canvas.patch((8, 50), (0, 50), (-10, 42), side)
    front, back, outer, floor = (rng.uniform(-2.5, 1.5) for _ in range(4))
    faces = (
        0.36 * (p.x - 16) - 0.92 * (p.y - 4) - 0.15 * (p.z - 20) - front / 2,
        0.7 * (p.x - 42) + 0.7 * (p.y - 26) - 0.1 * (p.z - 20) - back,
        0.85 * (p.x - 43) - 0.52 * (p.z - 18) - outer,
        -0.6 * (p.x - 16) - 0.8 * p.z - 1,
        -5 - p.z - floor,
        p.z - 35 + 0.35 * (p.x - 18),
        p.y - 47,
        11 - p.x,
    )
    pyramid = overlap(*faces, rounding=6)
    sinus = overlap(pyramid, -orbit(p), -nasal_cavity(p), rounding=2.5)
    p.fill(pyramid - 0.9, CORTEX, where=(p.y < 22) & (p.x > 17))
    p.cavity(sinus, MUCOSA.of(MAXILLARY_SINUS))

    healthy, swollen, level = rng.uniform(*HEALTHY_LINING_MM), rng.uniform(*SWOLLEN_LINING_MM), rng.uniform(10, 30)
    air = overlap(sinus + swollen + 0.4 * p.mottle, p.y - level) if filled else sinus + healthy
    cyst = rng.uniform(5, 9)
    if rng.random() < CYST_SHARE:
        air = overlap(air, -p.ellipsoid((25, 26, 2), (cyst, cyst, cyst)))
    p.fill(air, AIR.of(MAXILLARY_SINUS), where=p.labels == MAXILLARY_SINUS)


def paint_air_cells(canvas: Canvas, rng: np.random.Generator, side: int, filled: bool, resected: bool) -> None:
    """The frontal sinus, the ethmoid cells and the sphenoid sinus, as bubbles that press into each other."""
    reach, depth = rng.uniform(0.7, 1.2), rng.uniform(0.8, 1.15)
    cells: list[tuple[Triple, Triple]]
    cells = [((7, -3.5, 60), (9, 3.6, 10 * reach)), ((16 * reach, -1.5, 63), (8, 3, 6 * reach))]
    for y, (x, z) in product((8, 17, 26, 35, 43), ((12, 32), (9, 39), (10, 46))):
        dx, dy, dz = (rng.uniform(-jitter, jitter) for jitter in CELL_JITTER_MM)
        cells.append(((x + dx, y + dy, z + dz), (rng.uniform(4.5, 6), rng.uniform(4.5, 6.5), rng.uniform(4, 5.5))))
    cells = [cells[index] for index in rng.permutation(len(cells))]
    cells.append(((7 + rng.uniform(0, 2), 48 + 11 * depth, 35), (9.5, 13 * depth, 9.5)))
    for centre, radii in cells:
        p, cell = canvas.blob(centre, radii, side)
        p.cavity(cell, MUCOSA if rng.random() < FILLED_CELL_SHARE[filled] else AIR)
    if resected:
        p, opened = canvas.blob((9, 24, 37), (7, 17, 10), side)
        p.cavity(opened, AIR)


def resect(canvas: Canvas, side: int) -> None:
    """Open the maxillary sinus and the ethmoid into the nose, and take the free edge of the middle turbinate."""
    for centre, radii in (((13.5, 25, 22), (8, 11, 5.5)), ((7.5, 24, 30), (4, 13, 11))):
        p, window = canvas.blob(centre, radii, side)
        sinus = p.labels == MAXILLARY_SINUS
        p.fill(window, AIR.of(MAXILLARY_SINUS), where=sinus)
        p.fill(window, AIR, where=~sinus)
