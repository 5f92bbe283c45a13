"""A case's mask files as one label map in the project's own values."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from antrum.errors import LISTED_NAMES, AntrumError
from antrum.imaging import formats
from antrum.imaging.geometry import Volume
from antrum.imaging.naming import core, words
from antrum.imaging.sources import MARKS, Layer
from antrum.imaging.values import present
from antrum.importing.options import ImportOptions
from antrum.importing.pairing import BY_TABLE
from antrum.importing.task import Errand, MaskFile
from antrum.ledger.masks import among
from antrum.ledger.structures import value_of

DROP = ("drop", "background", "0")
IGNORE_LABEL = "ignore"
"""nnU-Net's name for voxels that are not labelled."""


@dataclass
class Drawing:
    labels: np.ndarray
    scope: set[int] = field(default_factory=set)
    """The structures that the files speak of."""
    drawn: set[int] = field(default_factory=set)
    """Those of them that have voxels."""
    unsure: set[int] = field(default_factory=set)
    """Those of them that are empty, and may just not have been drawn yet."""
    files: list[set[int]] = field(default_factory=list)
    """The structures that each file speaks of."""
    known: np.ndarray | None = None
    """Which voxels the files hold a label for, if they say."""
    notes: list[str] = field(default_factory=list)
    marks: set[str] = field(default_factory=set)
    """Those of `MARKS` that the files hold."""


def limited(labels: np.ndarray, scope: Collection[int]) -> np.ndarray:
    """`labels` without the structures outside `scope`. It may be the same array."""
    if all(value in scope for value in range(1, int(labels.max()) + 1)):
        return labels
    return labels * among(labels, scope)


class Vocabulary:
    """What the values and names in files mean in the project. Zero is dropped."""

    def __init__(self, structures: Mapping[int, str], options: ImportOptions) -> None:
        self.structures = known = dict(structures)
        self.mapped = {
            _key(given): 0 if str(to).strip().lower() in DROP else value_of(known, to)
            for given, to in options.map.items()
        }
        self.merged = {to for given, to in self.mapped.items() if not given[-1].isdecimal() or given[0].isalpha()}
        """The structures that names are mapped to, which several files may add up to."""
        self.priority = [value_of(known, name) for name in options.priority]
        self.only = {value_of(known, name) for name in options.only} or set(known)

    def of_name(self, name: str) -> int | None:
        if _key(name) in self.mapped:
            return self.mapped[_key(name)]
        for same in (str.casefold, words, core):
            if len(found := [value for value, own in self.structures.items() if same(own) == same(name)]) == 1:
                return found[0]
        return None

    def of_value(self, value: int, values: list[int]) -> int | None:
        if _key(value) in self.mapped:
            return self.mapped[_key(value)]
        if values == [255] and len(self.only) == 1 and value not in self.structures:
            return min(self.only)
        return value if value in self.structures else None

    def refusal(self, place: str, labels: list[int | str]) -> AntrumError:
        label, others = labels[0], ", ".join(map(repr, labels[1:LISTED_NAMES])) + ", ..." * (len(labels) > LISTED_NAMES)
        known = ", ".join(f"{value}={name}" for value, name in self.structures.items())
        what, given = ("the value", label) if isinstance(label, int) else ("the name", f'"{label}"')
        return AntrumError(
            f"{place}: the project has no structure with {what} {label!r}, only {known}. Map it with --map "
            f"{given}=STRUCTURE, drop it with --map {given}=drop, or add it with `antrum structures add`."
            + (" A structure that was renamed needs --map too." if isinstance(label, str) else "")
            + (f" The same goes for {others}." if others else "")
        )


def _key(label: str | int) -> tuple[str, ...]:
    return ("-",) * str(label).startswith("-") + (words(str(label)) or (str(label),))


def read_drawing(errand: Errand, scan: Volume) -> Drawing:
    vocabulary, files = Vocabulary(errand.structures, errand.options), errand.task.masks
    drawing = Drawing(np.zeros(scan.geometry.shape, np.uint8))
    holders: dict[int, str] = {}
    overlaps = Counter[tuple[int, int]]()
    for file in files:
        drawing.files.append(set())
        for layer in formats.read_mask(file.source, scan, errand.options.reading):
            meanings, spoken = _meanings(file, layer, vocabulary, drawing)
            for value in spoken - vocabulary.merged:
                if holders.setdefault(value, file.source.place) != file.source.place:
                    raise AntrumError(
                        f"{holders[value]} and {file.source.place} both hold {errand.structures[value]}. {BY_TABLE}"
                    )
            drawn = set(meanings.values()) - {0}
            if outside := drawn - vocabulary.only:
                raise AntrumError(
                    f"{file.source.place} holds {errand.structures[min(outside)]}, which --only leaves out."
                )
            is_map = layer.names is None or file.source.names is not None
            drawing.unsure |= (spoken - drawn) & (errand.late if is_map and len(spoken) > 1 else spoken)
            drawing.scope |= spoken & vocabulary.only
            drawing.drawn |= drawn
            drawing.marks |= {layer.mark}.intersection(MARKS)
            drawing.files[-1] |= spoken
            _lay(drawing.labels, layer.labels, meanings, vocabulary.priority, overlaps)
            if layer.slices is not None:
                held = np.isin(np.arange(len(layer.labels)), layer.slices)[:, None, None]
                _narrow(drawing, np.broadcast_to(held, layer.labels.shape))
            if layer.note and layer.note not in drawing.notes:
                drawing.notes.append(layer.note)
    if overlaps:
        pairs = "; ".join(
            f"{errand.structures[a]} and {errand.structures[b]} in {n:,}" for (a, b), n in overlaps.most_common(4)
        )
        raise AntrumError(
            f"segments overlap, and a voxel has one label: {pairs} voxels. "
            f'Name those that win, strongest first, as in --priority "{errand.structures[next(iter(overlaps))[1]]}".'
        )
    if not drawing.scope:
        raise AntrumError(f"{files[0].source.place} holds none of the project's structures.")
    drawing.unsure = (drawing.unsure & drawing.scope) - drawing.drawn
    return drawing


def _meanings(
    file: MaskFile, layer: Layer, vocabulary: Vocabulary, drawing: Drawing
) -> tuple[dict[int, int], set[int]]:
    """The structure of each value in the layer, and all the structures that the layer speaks of."""
    values, names, place = present(layer.labels), layer.names, file.source.place
    title = _title(file, values, vocabulary) if names is None else None
    if title:
        names = {values[0] if values else 1: title}
    meanings, strangers = {}, []
    for value in values:
        label = names.get(value, value) if names else value
        # Each structure's file may hold the same value, so its name counts for more than a --map of that value.
        if _key(value) in vocabulary.mapped and not (title and vocabulary.of_name(title) is not None):
            label = value
        if isinstance(label, str):
            meaning = vocabulary.of_name(label)
        else:
            meaning = vocabulary.of_value(value, values) if names is None else vocabulary.mapped.get(_key(value))
        if meaning is None and label == IGNORE_LABEL and file.source.names:
            meaning = 0
            _narrow(drawing, layer.labels != value)
        if meaning is None:
            strangers.append(label)
        else:
            meanings[value] = meaning
    if strangers:
        raise vocabulary.refusal(place, strangers)
    if names is None:
        return meanings, set(vocabulary.structures)
    listed = (vocabulary.of_name(name) for value, name in names.items() if value not in meanings)
    return meanings, {value for value in (*meanings.values(), *listed) if value}


def _title(file: MaskFile, values: list[int], vocabulary: Vocabulary) -> str | None:
    """What a file of one structure calls it, in its own name or its folder's. None for a label map."""
    if len(values) > 1:
        return None
    if file.rest and vocabulary.of_name(file.rest) is not None:
        return file.rest
    folder = (file.source.path if file.source.pictures else file.source.path.parent).name
    if not folder.isdecimal() and (value := vocabulary.of_name(folder)) and set(values) <= {1, 255, value}:
        return folder
    # Where several structures could be meant, the 1 of a file with a name of its own does not say which.
    nameless = len(vocabulary.only) > 1 and values in ([1], [255])
    return file.rest if file.part or nameless else None


def _narrow(drawing: Drawing, known: np.ndarray) -> None:
    drawing.known = known if drawing.known is None else drawing.known & known


def _lay(
    labels: np.ndarray,
    layer: np.ndarray,
    meanings: dict[int, int],
    priority: list[int],
    overlaps: Counter[tuple[int, int]],
) -> None:
    """Add a layer to `labels`, counting the overlaps that `priority` does not settle."""
    values, structures = np.array(sorted(meanings)), np.array([meanings[value] for value in sorted(meanings)], np.uint8)
    rank = np.full(256, len(priority))
    rank[priority[::-1]] = np.arange(len(priority))[::-1]
    unchanged = all(value == structure for value, structure in meanings.items())
    for below, plane in zip(labels, layer, strict=True):
        if not (where := plane != 0).any():
            continue
        if not below.any():
            below[where] = plane[where] if unchanged else structures[np.searchsorted(values, plane[where])]
            continue
        old, new = below[where], structures[np.searchsorted(values, plane[where])]
        clash = (old > 0) & (new > 0) & (old != new) & (rank[old] == rank[new])
        pairs, counts = np.unique(np.sort([old[clash], new[clash]], axis=0), axis=1, return_counts=True)
        overlaps.update({(int(a), int(b)): int(count) for (a, b), count in zip(pairs.T, counts, strict=True)})
        below[where] = np.where((old == 0) | ((new > 0) & (rank[new] < rank[old])), new, old)
