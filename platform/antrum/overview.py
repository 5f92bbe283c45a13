"""Where a project stands, and what has happened to one case. Neither reads an array."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from antrum.gains import Gain, plateau
from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry
from antrum.ledger import cases, exclusions, flags, jobs, models, queue, revisions, structures, tallies
from antrum.ledger.exclusions import Exclusion
from antrum.ledger.records import Revision, Source
from antrum.ledger.tallies import CaseSummary, SplitCount
from antrum.reports import count, ranges
from antrum.services import Services


@dataclass(frozen=True)
class ModelSummary:
    version: int
    parent: int | None
    kind: str
    validation_dice: float | None
    """When it was trained, on the masks of that day."""
    snapshot: str
    unknown_ancestry: bool
    slices: int
    """How many people had labelled of the training patients when its job began."""
    expert_hours: float
    """How long they had then worked in the editor. Imported masks add nothing."""
    gain: Gain | None


@dataclass(frozen=True)
class Step:
    """What to do next."""

    action: Literal["wait", "review", "import", "draw", "round"]
    text: str


@dataclass(frozen=True)
class Status:
    name: str
    modality: str
    structures: dict[int, str]
    splits: dict[str, SplitCount]
    slices: dict[str, int]
    queued: int
    unread: int
    """Slices that one person has saved and no second reader has seen."""
    flagged: int
    expert_hours: float
    models: list[ModelSummary]
    champion: int | None
    job_running: bool
    bought: str | None
    """What the newest model's labels gained, in words."""
    plateau: str | None
    """That more labels have stopped helping, if they have."""
    next: Step
    cases: list[CaseSummary]


@dataclass(frozen=True)
class Entry:
    """One revision."""

    id: int
    source: Source
    parent: int | None
    author: str | None
    model: int | None
    created: datetime | None
    slices: dict[str, str]
    """By plane, as in `3, 5-9`."""
    structures: list[str]
    changed: int
    seconds: float | None
    note: str
    excluded: bool

    @property
    def maker(self) -> str:
        return ", from ".join(filter(None, (self.author, f"model {self.model}" if self.model else None)))

    @property
    def remark(self) -> str:
        return "; ".join(filter(None, ("excluded" * self.excluded, self.note)))


@dataclass(frozen=True)
class Comment(flags.Flag):
    where: str
    """As in `axial 12`."""


@dataclass(frozen=True)
class History:
    case: str
    patient: str
    split: str
    grid: str
    attributes: dict[str, str]
    excluded: bool
    revisions: list[Entry]
    exclusions: list[Exclusion]
    flags: list[Comment]


def status(services: Services, *, job_running: bool, with_cases: bool = True) -> Status:
    settings = services.settings
    with services.ledger.read() as db:
        (splits, slices), names = tallies.by_split(db), structures.listed(db)
        queued, unread = queue.count(db, queue.due(settings.require_second_reader)), queue.count(db, ["second"])
        flagged, hours = len(flags.listed(db)), tallies.effort(db)["seconds"] / 3600
        trained, done = models.listed(db), {job.id: job for job in jobs.listed(db)}
        summaries = tallies.summaries(db)[0] if with_cases else []
    made = [_summary(model, done[model.job]) for model in trained.values()]
    return Status(
        name=settings.name,
        modality=settings.modality,
        structures=names,
        splits=splits,
        slices=slices,
        queued=queued,
        unread=unread,
        flagged=flagged,
        expert_hours=hours,
        models=made,
        champion=services.registry.champion() if trained else None,
        job_running=job_running,
        bought=str(made[-1].gain) if made and made[-1].gain else None,
        plateau=plateau([(model.slices, model.gain) for model in made]),
        next=_next_step(job_running, queued, slices),
        cases=summaries,
    )


def _summary(model: models.Model, job: jobs.Job) -> ModelSummary:
    result = job.result or {}
    overall, unknown = result.get("validation", {}).get("overall"), result.get("unknown_ancestry", False)
    dice = overall["mean"][0] if overall else None
    gain = Gain(**result["gain"]) if result.get("gain") else None
    return ModelSummary(
        model.version, model.parent, job.kind, dice, model.snapshot, unknown, job.slices, job.seconds / 3600, gain
    )


def _next_step(job_running: bool, queued: int, slices: dict[str, int]) -> Step:
    if job_running:
        return Step("wait", "A job is running.")
    if queued:
        return Step("review", f"Next: `antrum review`, for the {count(queued, 'slice')} in the queue.")
    if not any(slices.values()):
        return Step("import", "Next: `antrum import PATH --labels PATH`.")
    if not (slices["manual"] or slices["corrected"]):
        return Step("draw", "Next: `antrum import --labels PATH`, or `antrum suggest` for first slices to draw.")
    return Step("round", "Next: `antrum round`.")


def place(geometry: Geometry, box: Box) -> str:
    """Of a slice, as in `axial 12`."""
    return f"{geometry.plane(box.axis)} {box.start[box.axis]}"


def history(services: Services, name: str) -> History:
    with services.ledger.read() as db:
        case, names = cases.get(db, name), structures.listed(db)
        own, set_aside = revisions.of_case(db, case), exclusions.of_case(db, case.id)
        raised = flags.listed(db, case)
    geometry = services.store.get_geometry(case.scan)

    def entry(revision: Revision) -> Entry:
        drawn: dict[str, set[int]] = {}
        for box in (part.box for part in revision.parts):
            drawn.setdefault(geometry.plane(box.axis), set()).update(range(box.start[box.axis], box.stop[box.axis]))
        same = {
            field: getattr(revision, field) for field in Entry.__annotations__ if field not in ("slices", "structures")
        }
        slices = {plane: ranges(indices) for plane, indices in drawn.items()}
        return Entry(slices=slices, structures=[names[value] for value in revision.structures], **same)

    grid, split = "; ".join([str(geometry), *geometry.quirks()]), case.role or "unassigned"
    comments = [Comment(**vars(flag), where=place(geometry, flag.box)) for flag in raised]
    entries = list(map(entry, own))
    return History(case.name, case.patient, split, grid, case.attributes, case.excluded, entries, set_aside, comments)
