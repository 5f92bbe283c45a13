"""Surface meshes, in mm in the patient's space (LPS), as 3D Slicer reads them."""

from pathlib import Path

import numpy as np

from antrum.errors import AntrumError
from antrum.imaging.meshes import mesh
from antrum.imaging.sources import Segmentation

HEADER = b"Antrum SPACE=LPS".ljust(80)
TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
FACES_AT_ONCE = 2**16


def write_mask(segmentation: Segmentation, stem: Path) -> None:
    """A folder with a closed mesh for each structure that is present."""
    if segmentation.covered is not None:
        raise AntrumError(
            "a mesh needs every slice, and only some are labelled. Add --pseudo, or choose another format."
        )
    stem.mkdir()
    for value, name in segmentation.structures.items():
        if (found := mesh(segmentation.mask.voxels == value, segmentation.mask.geometry)) is None:
            continue
        points, faces = found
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
