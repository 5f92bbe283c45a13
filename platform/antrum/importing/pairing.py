"""Which scan each mask belongs to: by DICOM reference, by name, by folder, and last by geometry."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from antrum.imaging import formats
from antrum.imaging.align import fits
from antrum.imaging.geometry import Geometry
from antrum.imaging.naming import core
from antrum.imaging.sources import Source
from antrum.importing.options import Question
from antrum.importing.task import MaskFile, Task

Words = tuple[str, ...]
BY_TABLE = "Say which in the 'labels' column of the table that --dry-run writes."
FIRST_CHANNEL = "_0000"
"""nnU-Net's ending for a scan, which its mask lacks."""


class Ambiguous(Question):
    def __init__(self, tasks: list[Task]) -> None:
        self.tasks = {task.scan.place if task.scan else task.name: task for task in tasks}
        first, second, *others = self.tasks
        more = f" and {len(others)} more" if others else ""
        super().__init__(f"this mask could belong to {first} or {second}{more}.", "scan", BY_TABLE)

    def chosen(self, answer: str | None) -> Task:
        """The scan that the user named, by its path or its case."""
        for place, task in self.tasks.items():
            if answer in (place, task.name):
                return task
        raise self


class Pairing:
    def __init__(self, tasks: list[Task], stored_geometry: Callable[[str], Geometry]) -> None:
        self._tasks, self._stored_geometry = tasks, stored_geometry
        self._geometries: dict[int, Geometry | None] = {}
        self._exact: dict[str, list[Task]] = defaultdict(list)
        self._names: dict[Words, list[Task]] = defaultdict(list)
        self._others: dict[Words, list[Task]] = defaultdict(list)
        self._uids: dict[str, list[Task]] = defaultdict(list)
        self._under: dict[Path, list[Task]] = defaultdict(list)
        for task in tasks:
            for name in {name.casefold() for name in _names(task)}:
                self._exact[name].append(task)
            for index, keys in ((self._names, _names(task)), (self._others, _other_names(task))):
                for key in set(map(core, keys)) - {()}:
                    index[key].append(task)
            if known := task.provenance:
                for uid in {known.series, known.frame_of_reference} - {""}:
                    self._uids[uid].append(task)
            for folder in (task.folder, *task.folder.parents) if task.folder else ():
                self._under[folder].append(task)

    def by_name(self, mask: Source, origin: Path) -> Task | None:
        """The task that the mask's own content or name points to."""
        series = mask.series
        if found := series and (self._uids.get(series.uid) or self._uids.get(series.frame_of_reference)):
            return self._one(mask, found)
        if found := self._exact.get(mask.name.casefold()) if core(mask.name) else None:
            return self._one(mask, found)
        if not (found := _look_up(self._names, core(mask.name))):
            return None
        beside = self._under.get(origin.parent, [])
        if len(beside) == 1 and not any(task is beside[0] for task in found) and not _contradicts(mask, beside[0]):
            raise Ambiguous([*found, *beside])
        return self._one(mask, found)

    def by_place(self, mask: Source, origin: Path) -> Task | None:
        """The task that its folders or its grid point to. A scan that has a mask of its own name takes no other."""
        for name in (*reversed(PurePosixPath(mask.place).parts[:-1]), mask.name):
            if found := _look_up(self._names, core(name)) or _look_up(self._others, core(name)):
                near = self._nearest(origin)
                return self._one(mask, near if len(near) == 1 and len(self._tasks) > 1 else found)
        free = [task for task in self._nearest(origin) or self._tasks if not _contradicts(mask, task)]
        if len(free) == 1 == len(self._nearest(origin) or self._tasks):
            return free[0]
        fitting = self._fitting(mask, free)
        if len(fitting) > 1:
            raise Ambiguous(fitting)
        return fitting[0] if fitting else None

    def _nearest(self, origin: Path) -> list[Task]:
        return next((self._under[folder] for folder in origin.parents if folder in self._under), [])

    def _one(self, mask: Source, tasks: list[Task]) -> Task:
        if len(tasks) > 1:
            folders = set(map(core, PurePosixPath(mask.place).parts[:-1])) - {()}
            shared = [len(folders.intersection(map(core, _other_names(task)))) for task in tasks]
            tasks = [task for task, count in zip(tasks, shared, strict=True) if count == max(shared)]
        if len(tasks) > 1 and len(tasks := self._fitting(mask, tasks) or tasks) > 1:
            raise Ambiguous(tasks)
        return tasks[0]

    def _fitting(self, mask: Source, tasks: list[Task]) -> list[Task]:
        if not tasks or (own := formats.read_geometry(mask)) is None:
            return []
        for task in (task for task in tasks if id(task) not in self._geometries):
            stored = self._stored_geometry(task.case.scan) if task.case else None
            self._geometries[id(task)] = stored or (formats.read_geometry(task.scan) if task.scan else None)
        return [task for task in tasks if (grid := self._geometries[id(task)]) and fits(own, grid)]


def paired(mask: Source, task: Task) -> MaskFile:
    rest = core(mask.name)
    for key in sorted(map(core, (*_names(task), *_other_names(task))), key=len, reverse=True):
        if key and key in (rest[: len(key)], rest[-len(key) :]):
            rest = rest[len(key) :] if key == rest[: len(key)] else rest[: -len(key)]
            break
    return MaskFile(mask, " ".join(rest))


def _names(task: Task) -> set[str]:
    names = {task.name, task.provenance.name if task.provenance else task.name}
    stems = {name.removesuffix(FIRST_CHANNEL) for name in names}
    return names | {stem for stem in stems if any(map(str.isdecimal, stem))}  # case_0000 is just the first case


def _other_names(task: Task) -> Iterator[str]:
    yield task.patient
    if task.provenance:
        yield task.provenance.patient_id
        yield from PurePosixPath(task.scan.place if task.scan else task.provenance.source).parts[-4:-1]


def _look_up(index: dict[Words, list[Task]], name: Words) -> list[Task]:
    """By the whole name, or else its longest start or end that leaves words over. P1_2 is not P1's."""
    for length in range(len(name), 0, -1):
        for key, rest in ((name[:length], name[length:]), (name[-length:], name[:-length])):
            whole = key == name or not (rest[0].isdecimal() or (key == name[-length:] and key[0].isdecimal()))
            if whole and key in index:
                return index[key]
    return []


def _contradicts(mask: Source, task: Task) -> bool:
    """Whether the mask is named as a sibling of this scan, with another number, or for another patient."""

    def pattern(name: Words) -> Words:
        return tuple("#" if word.isdecimal() else word for word in name)

    if mask.series and task.provenance and task.provenance.patient_id not in ("", mask.series.patient_id):
        return True
    own = {core(name) for name in (*_names(task), *_other_names(task))}
    theirs = [core(name) for name in (mask.name, *PurePosixPath(mask.place).parts[:-1])]
    return not own.intersection(filter(None, theirs)) and any(
        name[: len(key)] != key and pattern(name[: len(key)]) == pattern(key) for name in theirs for key in own
    )
