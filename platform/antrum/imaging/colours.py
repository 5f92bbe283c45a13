"""The colour of each structure, the same on screen and in exported files."""

PALETTE = (
    (230, 159, 0),
    (86, 180, 233),
    (0, 158, 115),
    (240, 228, 66),
    (204, 121, 167),
    (0, 114, 178),
    (213, 94, 0),
)
"""Okabe and Ito's, which people with any common colour blindness can tell apart."""


def colour(value: int) -> tuple[int, int, int]:
    """Red, green and blue from 0 to 255. Each further turn through the palette is paler."""
    turn, place = divmod(value - 1, len(PALETTE))
    red, green, blue = (round(255 - (255 - part) * 0.6 ** (turn % 3)) for part in PALETTE[place])
    return red, green, blue
