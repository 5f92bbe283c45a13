"""Writing a data set that nnU-Net trains on. `antrum.imaging.layouts` reads one."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from antrum.errors import AntrumError
from antrum.imaging.formats import nifti
from antrum.imaging.geometry import Volume
from antrum.imaging.sources import Segmentation

DESCRIPTION = "dataset.json"
RESERVED_NAMES = ("background", "ignore")


def check_structures(structures: Mapping[int, str]) -> None:
    if taken := [name for name in structures.values() if name in RESERVED_NAMES]:
        raise AntrumError(f"nnU-Net keeps the name {taken[0]!r} for itself. Rename that structure.")


def check_folder(folder: Path, structures: Mapping[int, str]) -> None:
    """Cases may be added to a data set only if its values mean the same."""
    if (labels := _described(folder)) and labels not in (_labels(structures, ignore) for ignore in (False, True)):
        raise AntrumError(f"{folder} holds a data set with other labels: {', '.join(labels)}. Give another output.")


def has_ignore_label(folder: Path) -> bool:
    return "ignore" in _described(folder)


def write_case(segmentation: Segmentation, scan: Volume, name: str, folder: Path, *, test: bool) -> Path:
    """Returns the mask's path in `folder`. nnU-Net needs values without gaps, and the ignore label after the last."""
    numbering = np.zeros(256, np.uint16 if len(segmentation.structures) == 255 else np.uint8)
    numbering[list(segmentation.structures)] = np.arange(1, len(segmentation.structures) + 1)
    labels = numbering[segmentation.mask.voxels]
    if segmentation.covered is not None:
        labels[~segmentation.covered] = len(segmentation.structures) + 1
    part = "Ts" if test else "Tr"
    image, mask = Path(f"images{part}", f"{name}_0000.nii.gz"), Path(f"labels{part}", f"{name}.nii.gz")
    for path in (image, mask):
        (folder / path).parent.mkdir()
    nifti.write(scan, folder / image, scan.voxels.min())
    nifti.write(Volume(labels, scan.geometry), folder / mask, mark=segmentation.mark)
    return mask


def write_description(folder: Path, structures: Mapping[int, str], modality: str, *, count: int, ignore: bool) -> None:
    description = {
        "channel_names": {"0": {"ct": "CT", "mr": "MRI"}[modality]},
        "labels": _labels(structures, ignore),
        "numTraining": count,
        "file_ending": ".nii.gz",
    }
    (folder / DESCRIPTION).write_text(json.dumps(description, indent=2) + "\n")


def _labels(structures: Mapping[int, str], ignore: bool) -> dict[str, int]:
    return {name: value for value, name in enumerate(["background", *structures.values(), *["ignore"] * ignore])}


def _described(folder: Path) -> dict[str, int]:
    try:
        return dict(json.loads((folder / DESCRIPTION).read_bytes())["labels"])
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, TypeError, KeyError):
        raise AntrumError(f"{folder / DESCRIPTION} describes no data set. Give another output.") from None
