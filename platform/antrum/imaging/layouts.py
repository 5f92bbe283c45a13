"""Data sets and scenes whose layout says more than their files do."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from antrum.errors import AntrumError
from antrum.imaging.naming import names_a_mask
from antrum.imaging.sources import Source

SECOND_SUBSET = (13, 16, 30, 38)
LAST_OF_FIRST_SUBSET = 9
SCENE_NODES = ("Volume", "LabelMapVolume", "Segmentation")
_SINUS_BONE = re.compile(
    r"/(?P<part>Data DICOM|Labeled Data PNG|Unlabeled Data PNG)/(?:(?P<site>Internal|External) Dataset/)?"
    r"(?P<patient>P\d+)(?:/|$)"
)


def apply(sources: list[Source], unpacked: Mapping[Path, Path]) -> None:
    """Amend the sources in place."""
    _nnunet(sources)
    _sinus_bone_paper(sources)
    for folder, archive in unpacked.items():
        if archive.suffix.lower() == ".mrb":
            _slicer_scene([source for source in sources if source.path.is_relative_to(folder)], folder)


def _nnunet(sources: list[Source]) -> None:
    """nnU-Net's and the Medical Segmentation Decathlon's: imagesTr, labelsTr, imagesTs and dataset.json."""
    names: dict[Path, dict[int, str] | None] = {}
    paths = {source.path for source in sources}
    labels = (path for path in paths if path.parent.name == "labelsTr")
    decathlons = {path.parents[1] for path in labels if path.parents[1] / "imagesTr" / path.name in paths}
    for source in sources:
        if not (folder := re.fullmatch(r"(images|labels)(Tr|Ts)", source.path.parent.name)):
            continue
        source.is_mask = folder[1] == "labels"
        if source.is_mask:
            description = source.path.parents[1] / "dataset.json"
            try:
                if description not in names:
                    names[description] = _label_names(description)
                source.names = names[description]
            except AntrumError as error:  # the scans are still good
                source.problem = str(error)
            continue
        channel, root = re.fullmatch(r"(.+)_(000\d)", source.name), source.path.parents[1]
        # In a Decathlon set, which has no channel numbers, the same ending is part of the case's name.
        first = channel and source.path.with_name(source.path.name.replace(channel[0], f"{channel[1]}_0000"))
        if channel and first in paths and root not in decathlons:
            source.name, source.unused = channel[1], "a further channel" if int(channel[2]) else None
        source.columns = {"split": "test"} if folder[2] == "Ts" else {}


def _label_names(description: Path) -> dict[int, str] | None:
    if not description.is_file():
        return None
    try:
        labels = json.loads(description.read_bytes())["labels"]
        pairs = labels.items() if all(key.isdecimal() for key in labels) else ((v, k) for k, v in labels.items())
        return {int(value): str(name) for value, name in pairs if int(value)}
    except (ValueError, TypeError, KeyError, AttributeError):
        raise AntrumError(f"{description.name} must have 'labels', with one value for each name.") from None


def _sinus_bone_paper(sources: list[Source]) -> None:
    """The data of Sun et al.'s study of sinus bone. A patient's scan is the DICOM, or else the PNGs."""
    patients = defaultdict(list)
    for source in sources:
        if place := _SINUS_BONE.search(source.path.as_posix()):
            patients[place["patient"]].append((source, place))
    for patient, members in patients.items():
        number, sites = int(patient[1:]), [place["site"].lower() for _, place in members if place["site"]]
        subset = "S1" if number <= LAST_OF_FIRST_SUBSET else "S2" if number in SECOND_SUBSET else "S3"
        pictures = [source for source, _ in members if source.path.name == "Original CT"]
        scans = [source for source, _ in members if not source.is_mask and not source.unused]
        best = min(scans, key=lambda scan: (scan.format != "dicom", scan not in pictures), default=None)
        for source, _ in members:
            source.name = patient
            if source.is_mask:
                source.guide, source.names = pictures[0].pictures if pictures else {}, None
                continue
            source.columns = {"case": patient, "patient": patient, "tags": subset} | (
                {"site": sites[0]} if sites else {}
            )
            if best and source is not best:
                source.unused = source.unused or f"the same patient's scan is taken from {best.place}"


def _slicer_scene(sources: list[Source], folder: Path) -> None:
    """The scan that a scene's segmentation was drawn on, or its only one, takes the scene's name."""
    try:
        nodes = [node for scene in folder.rglob("[!.]*.mrml") for node in ElementTree.parse(scene).getroot()]
    except ElementTree.ParseError:
        nodes, problem = [], "the scene's description is damaged. Save the scene again."
    else:  # a transform that was not hardened would misplace the masks
        transforms = {_reference(node, "transform") for node in nodes if node.tag in SCENE_NODES}
        problem = "the scene moves it or its scan by a transform. Harden that in Slicer." * (len(transforms) > 1)
    files = {node.get("id"): _plain_name(node.get("fileName", "")) for node in nodes}
    stored = {files.get(_reference(node, "storage")): node for node in nodes if node.tag in SCENE_NODES}
    drawn_on = {_reference(node, "referenceImageGeometryRef") for node in stored.values()}
    chosen = []
    for source in sources:  # the names of the scene and of its folders say nothing about one file
        node = stored.get(_plain_name(source.path.name))
        by_name = source.format == "slicer" or names_a_mask(source.path.name)
        source.is_mask = by_name if node is None else node.tag != "Volume"
        chosen += [source] if node is not None and not source.is_mask and node.get("id") in drawn_on else []
    scans = [source for source in sources if not source.is_mask]
    if len(main := chosen or scans) == 1:
        main[0].name = folder.name
        for scan in set(scans).difference(main):
            scan.unused = "the scene's segmentation was drawn on another scan"
    segmented = any(source.format == "slicer" for source in sources)
    for source in sources:
        if source.is_mask:
            source.name, source.problem = folder.name, source.problem or problem or None
            source.unused = "the scene's segmentation is taken" if segmented and source.format != "slicer" else None


def _reference(node: ElementTree.Element, role: str) -> str:
    """The id of the node that this one refers to in `role`, or an empty string."""
    found = re.search(rf"(?:^|;){role}:([^; ]+)", node.get("references", ""))
    return found[1] if found else ""


def _plain_name(path: str) -> str:
    """Slicer escapes a node's name to make its file's, and that again in the scene's description."""
    return unquote(unquote(path.rpartition("/")[2]))
