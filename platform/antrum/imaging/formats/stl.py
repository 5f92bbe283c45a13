"""Surface meshes, in mm in the patient's space (LPS), as 3D Slicer reads them."""

from pathlib import Path

import numpy as np
from skimage.measure import marching_cubes

from antrum.errors import AntrumError
from antrum.imaging.box import Box
from antrum.imaging.sources import Segmentation

HEADER = b"Antrum SPACE=LPS".ljust(80)
TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
LEVEL = 0.499
"""At exactly one half, voxels that touch by an edge give a surface that is pinched there."""
FACES_AT_ONCE = 2**16


def write_mask(segmentation: Segmentation, stem: Path) -> None:
    """A folder with a closed mesh for each structure that is present. It passes halfway between voxels' centres."""
    if segmentation.covered is not None:
        raise AntrumError(
            "a mesh needs every slice, and only some are labelled. Add --pseudo, or choose another format."
        )
    geometry = segmentation.mask.geometry
    stem.mkdir()
    for value, name in segmentation.structures.items():
        if (box := Box.around(mask := segmentation.mask.voxels == value)) is None:
            continue
        vertices, faces, _, _ = marching_cubes(np.pad(mask[box.slices], 1), LEVEL, gradient_direction="ascent")
        points = geometry.points(vertices + box.start - 1).astype(np.float32)
        faces = faces if np.linalg.det(geometry.steps) > 0 else faces[:, ::-1]
        with (stem / f"{name}.stl").open("wb") as file:
            file.write(HEADER + len(faces).to_bytes(4, "little"))
            for first in range(0, len(faces), FACES_AT_ONCE):
                file.write(_triangles(points[faces[first : first + FACES_AT_ONCE]]).data)


def _triangles(corners: np.ndarray) -> np.ndarray:
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    triangles = np.zeros(len(corners), TRIANGLE)
    triangles["corners"] = corners
    triangles["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-12)
    return triangles
