"""Naming cases and their patients, and keeping each patient in one split."""

from collections import Counter, defaultdict
from dataclasses import replace

from antrum.errors import AntrumError
from antrum.identity import Identity, Provenance
from antrum.imaging.naming import core, spelling
from antrum.importing.options import Ask, ImportOptions, Question, role_named
from antrum.importing.task import Task
from antrum.ledger.names import checked_name
from antrum.ledger.records import Case, Role

PLACEHOLDERS = ("anon", "unknown", "none", "noid", "na", "removed", "deidentified", "patient", "patientid", "id", "")
"""What anonymisers write for everybody, less any zeros, punctuation and endings."""
BY_TABLE = "To name each scan's patient, use the table that --dry-run writes."


def name_cases(tasks: list[Task], cases: dict[str, Case], identity: Identity) -> None:
    """By the table, else as before, else by the file's name; by a pseudonym where that would identify or clash."""

    def key(known: Provenance) -> tuple[str, ...]:
        return (known.series, known.study, known.patient_id) if known.series else (known.source,)

    before = {key(known): known.case for known in identity.sources.values() if known.case in cases}
    spelt = {name.casefold(): name for name in cases}
    stems = Counter(task.scan.name.casefold() for task in tasks if task.scan and not task.row.case)
    for task in tasks:
        if not (task.scan and task.provenance):
            continue
        own = task.scan.name if core(task.scan.name) and stems[task.scan.name.casefold()] == 1 else ""
        # Made for every DICOM case, named or not, so that an import under another key is always refused.
        keyed = identity.pseudonym("case", *key(task.provenance)) if task.scan.series else ""
        name = task.row.case or before.get(key(task.provenance)) or keyed or own
        try:
            task.name = checked_name("case", name or identity.pseudonym("case", *key(task.provenance)))
        except AntrumError as error:
            task.name, task.problem = task.scan.place, str(error)
        task.name = spelt.get(task.name.casefold(), task.name)
        task.provenance, task.case = replace(task.provenance, case=task.name), cases.get(task.name)


def name_patients(
    tasks: list[Task],
    cases: dict[str, Case],
    identity: Identity,
    options: ImportOptions,
    ask: Ask | None,
) -> None:
    """Names that differ only in how they were typed are one patient."""
    identifiers = {t.provenance.patient_id for t in tasks if t.provenance and not t.row.patient}
    if options.patient and (count := len([one for one in identifiers if not _is_placeholder(one)])) > 1:
        raise AntrumError(f"--patient names one patient, and these scans have {count} patient identifiers. {BY_TABLE}")
    spelt = {_person(case.patient): case.patient for case in cases.values()}
    sources = [(known, cases[known.case].patient) for known in identity.sources.values() if known.case in cases]
    sources += [(task.provenance, task.row.patient) for task in tasks if task.provenance]
    by_id = defaultdict(list)
    for pair in sources:
        by_id[pair[0].patient_id].append(pair)
    for task in (task for task in tasks if not task.problem):
        patient = task.row.patient or options.patient or (task.case.patient if task.case else None)
        try:
            if not patient and task.scan and task.scan.series:
                try:
                    patient = _by_identifier(task.scan.series.patient_id, by_id[task.scan.series.patient_id], identity)
                except Question as question:
                    if not (patient := ask and ask(task.scan.place, question)):
                        raise
            patient = checked_name("patient", " ".join((patient or task.name).split()))
            task.patient = spelt.setdefault(_person(patient), patient)
        except AntrumError as error:
            task.problem = str(error)
        else:
            if (known := task.provenance) and not task.case and not _is_placeholder(known.patient_id):
                names = {name for other, name in by_id[known.patient_id] if name and other.person == known.person}
                if others := sorted(name for name in names if _person(name) != _person(patient)):
                    task.notes.append(f"its header names the same person as patient {others[0]}, but it is kept apart")


def _person(name: str) -> str:
    return spelling(name).casefold().rstrip(".,;")


def _is_placeholder(identifier: str) -> bool:
    letters = "".join(filter(str.isalnum, identifier.casefold())).strip("0")
    return letters in PLACEHOLDERS or (letters.startswith("anon") and letters.isalpha())


def _by_identifier(identifier: str, sharing: list[tuple[Provenance, str]], identity: Identity) -> str:
    remedy = f"If all these scans are one patient's, give --patient. {BY_TABLE}"
    if not identifier:
        raise Question("its patient identifier is blank.", "patient", remedy)
    people = {known.study if _is_placeholder(identifier) else known.person for known, _ in sharing}
    named = {patient for _, patient in sharing if patient}
    if len(people) > 1 or len(named) > 1:
        raise Question("its patient identifier is shared with scans that may be someone else's.", "patient", remedy)
    return named.pop() if named else identity.pseudonym("patient", identifier)


def assign_roles(tasks: list[Task], cases: dict[str, Case], roles: dict[str, Role], options: ImportOptions) -> None:
    wanted: dict[str, set[Role]] = defaultdict(set)
    for task in tasks:
        given = set(filter(None, (task.row.role, role_named(options.split))))
        wanted[task.patient] |= given
        task.role = next(iter(given), None)
    included, others = {task.name for task in tasks}, defaultdict(list)
    for case in cases.values():
        if case.name not in included:
            others[case.patient].append(case.name)
    for task in (task for task in tasks if not task.problem):
        held = roles.get(task.patient)
        if len(both := sorted(wanted[task.patient] | ({held} if held and task.role else set()))) > 1:
            task.problem = f"patient {task.patient!r} would be in both the {both[0]} and the {both[1]} split."
        elif held and held != "train" and not task.role and not task.case:
            task.notes.append(f"it joins the {held} split, which its patient is in")
        elif task.role and not held and others[task.patient]:
            task.notes.append(f"its patient's case {others[task.patient][0]} is now in the {task.role} split too")
