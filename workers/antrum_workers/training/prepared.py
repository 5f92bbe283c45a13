"""An example on a model's grid, as files that are mapped when read, so that a pool need not fit in memory."""

import io
import mmap
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from antrum_workers.plan import Plan
from antrum_workers.training.targets import Example
from antrum_workers.transforms.frame import Frame

CENTRES = 2000
"""How many places to centre patches on are kept, for each structure of a scan and for its labelled part."""
WALL_TURNS = 2
"""A structure's thin walls get as many patches as this many structures."""


@dataclass(frozen=True)
class Prepared:
    stem: Path
    shape: tuple[int, ...]
    code_type: np.dtype
    allowed: np.ndarray
    side: np.ndarray
    """`Frame.side`, for each slice from the patient's right to their left."""
    structures: np.ndarray
    """Indices (n, 3) of some voxels of each structure that is present, of thin walls, and of what people mended."""
    labelled: np.ndarray
    """Indices (n, 3) of some labelled voxels."""
    slices: int
    """How many slices have labels."""

    @staticmethod
    def exists(stem: Path) -> bool:
        return stem.with_suffix(".npz").is_file()

    @staticmethod
    def write(example: Example, plan: Plan, stem: Path) -> None:
        """Several workers may write the same one at once."""
        frame, about = Frame.of(example.scan, plan), {}
        codes = frame.nearest(example.codes)
        if codes.any():
            _replace(stem.with_suffix(".image"), frame.image(example.scan.voxels).contiguous().numpy().tofile)
            _replace(stem.with_suffix(".codes"), codes.tofile)
            masks = (codes == code for code in range(2, example.allowed.shape[1] + 1))
            centres = [_some(mask) for mask in masks if mask.any()]
            for wall, _ in plan.walls:
                if (thin := example.walls(codes, wall)).any():
                    centres += [_some(thin)] * WALL_TURNS
            if example.mended is not None and (mended := frame.nearest(example.mended) & (codes > 0)).any():
                centres.append(_some(mended))
            about = {
                "shape": np.array(codes.shape),
                "code": codes.ravel()[:1],
                "allowed": example.allowed,
                "side": frame.side().flatten().numpy(),
                "structures": np.array(centres, np.int32),
                "labelled": _some(codes > 0),
                "slices": codes.any(axis=(1, 2)).sum(),
            }
        _replace(stem.with_suffix(".npz"), partial(np.savez, allow_pickle=False, **about))

    @classmethod
    def read(cls, stem: Path) -> "Prepared | None":
        """None if no label lies in the part of the scan that the model sees."""
        with np.load(stem.with_suffix(".npz")) as about:
            if not about:
                return None
            arrays = {name: about[name] for name in ("allowed", "side", "structures", "labelled")}
            return cls(stem, tuple(about["shape"].tolist()), about["code"].dtype, slices=int(about["slices"]), **arrays)

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The image and its codes. Mapping them anew each time keeps few files open and little memory resident."""
        return self._mapped("image", np.dtype(np.float16)), self._mapped("codes", self.code_type)

    def _mapped(self, kind: str, dtype: np.dtype) -> np.ndarray:
        with io.FileIO(f"{self.stem}.{kind}") as file:  # np.memmap takes three times as long
            return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), dtype).reshape(self.shape)


def _replace(path: Path, write: Callable[[BinaryIO], object]) -> None:
    draft = path.with_name(uuid.uuid4().hex)
    with draft.open("wb") as file:
        write(file)
    draft.replace(path)


def _some(where: np.ndarray) -> np.ndarray:
    """`CENTRES` of these voxels, taken slice by slice so that no index of the whole volume is ever held."""
    rng, counts = np.random.default_rng(0), np.array([np.count_nonzero(plane) for plane in where])
    picks = rng.multinomial(CENTRES, counts / counts.sum())
    flat = [k * where[k].size + rng.choice(np.flatnonzero(where[k]), n) for k, n in enumerate(picks) if n]
    return np.column_stack(np.unravel_index(np.concatenate(flat), where.shape)).astype(np.int32)
