"""The dashboard in Chromium: the editor on a real head, and every page on a large ledger."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Page
from pydantic import TypeAdapter
from tests.browser import Editor, chromium

from antrum import Project
from antrum.evaluation import PREDICTIONS, Evaluation, Miss, Prediction
from antrum.evaluation import Row as Scored
from antrum.imaging.box import Box
from antrum.imaging.geometry import Geometry, Volume
from antrum.ledger import cases, flags, jobs, models, queue, revisions, splits
from antrum.ledger.records import Case, Part, SnapshotCase
from antrum.metrics.scores import Scores
from benchmarks.measuring import ANTRUM, SHARED, Bench, Row

REPEATS = 20
WINDOW = {"width": 1920, "height": 1080}
SCANS, SLICES, VERSIONS, SAVES_A_SCAN = 5000, 200, 10, 4
PAGES = {
    "Overview": "[data-testid=stVegaLiteChart] svg, [data-testid=stVegaLiteChart] canvas",
    "Cases": "[data-testid=cases] td",
    "Models": "[data-testid=scores] td",
    "Jobs": "[data-testid=jobs] td",
    "Review": "[data-testid=picture][data-slice]",
}

WATCH = """
window.deep = (selector, root = document) => root.querySelector(selector) ??
    [...root.querySelectorAll("*")].reduce((hit, el) => hit ?? (el.shadowRoot && deep(selector, el.shadowRoot)), null);
window.framesUntil = (condition) => new Promise(function check(resolve) {
    requestAnimationFrame(() => condition() ? resolve(performance.now()) : check(resolve));
});
window.handled = [];
for (const type of ["pointerdown", "pointermove", "pointerup", "keydown"]) {
    addEventListener(type, (event) => { window.last = event.timeStamp; }, true);
    addEventListener(type, (event) => handled.push([type, performance.now() - event.timeStamp]));
}
"""
"""Times are the page's own: from an event's time stamp to the frame that shows its result."""


@contextmanager
def served(project: Project) -> Iterator[str]:
    command = [*ANTRUM, "-C", project.folder, "review", "--no-browser", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def add_model(project: Project, result: dict | None = None, predictions: str | None = None) -> int:
    with project.ledger.write() as db:
        job, version = jobs.add(db, "round", jobs.Request(), "none"), len(models.listed(db)) + 1
        models.add(db, models.Model(version, job.id, version - 1 or None, "none", "none", (), predictions))
        jobs.end(db, job.id, "finished", result=result)
    return version


def heads(folder: Path) -> None:
    """Copies of the real head that share no chunk, each with a threshold for its pseudo mask."""
    project = Project.init(folder, ["bone"])
    project.import_files(SHARED / "data" / "dicom" / "head-thin")
    head, version = project.scan(project.status().cases[0].name), add_model(project)
    for copy in range(1, REPEATS + 2):
        scan = project.store.put_scan(Volume(head.voxels + copy, head.geometry))
        labels = project.store.put_array((head.voxels > 200 + 5 * copy).astype(np.uint8))
        with project.ledger.write() as db:
            about = {"scan": scan, "fingerprint": scan, "shape": head.geometry.shape, "attributes": {}}
            case = cases.add(db, f"head-{copy}", patient=str(copy), **about)
            revisions.add_pseudo(db, case, labels, structures=[1], model=version)


def large_ledger(folder: Path) -> None:
    """Ten rounds, in each of which every scan got a pseudo mask. All scans share one tiny array."""
    project, shape, rng = Project.init(folder, ["bone"]), (SLICES, 4, 4), np.random.default_rng(0)
    scan = project.store.put_scan(
        Volume(np.zeros(shape, np.int16), Geometry.regular(shape, (0, 0, 0), np.eye(3)[::-1]))
    )
    labels, drawn = (project.store.put_array(np.ones((count, 4, 4), np.uint8)) for count in (SLICES, 1))
    with project.ledger.write() as db:
        for n in range(SCANS):
            splits.assign(db, f"p{n}", "train" if n % 10 else "validation")
            cases.add(db, f"case-{n}", patient=f"p{n}", scan=scan, fingerprint=str(n), shape=shape, attributes={})
        known = cases.listed(db)
    held = [case for case in known if case.role == "validation"]

    def somewhere() -> Box:
        return Box.whole(shape).cut(0, int(rng.integers(SLICES)))

    made = [Prediction(case.name, labels, (), [Miss(somewhere(), 1.0, 0.5)]) for case in held]
    for _ in range(VERSIONS):
        rows = [Scored(c.name, c.patient, "bone", Scores(*rng.random(6).tolist()), False) for c in held]
        scores = TypeAdapter(Evaluation).dump_python(Evaluation.of([SnapshotCase(c, ()) for c in held], rows))
        version = add_model(project, {"validation": scores}, project.store.put_bytes(PREDICTIONS.dump_json(made)))
        with project.ledger.write() as db:
            for case in known:
                guess = revisions.add_pseudo(db, case, labels, structures=[1], model=version)
                if rng.random() < SAVES_A_SCAN / VERSIONS:
                    mask = revisions.Draft("corrected", (Part(somewhere(), drawn),), (1,), guess.id, version, 1)
                    queue.ask_second_reader(db, case, revisions.commit(db, case, mask, author="a", seconds=60))
            queue.refill(db, [queue.Pick(case, somewhere(), "unsure") for case in known[:200]])
            flags.add(db, known[version], somewhere(), "a", "look")


def enqueue(project: Project, picks: list[tuple[Case, int]]) -> None:
    with project.ledger.write() as db:
        for item in queue.open_items(db):
            queue.skip(db, item.id, "nobody")
        queue.refill(db, [queue.Pick(case, Box.whole(case.shape).cut(0, index), "") for case, index in picks])


@contextmanager
def new_page(app: Browser) -> Iterator[Page]:
    """With an empty cache."""
    with app.new_context(viewport=WINDOW) as profile:
        profile.add_init_script(WATCH)
        yield profile.new_page()


def load_ms(page: Page, link: str, selector: str) -> float:
    page.goto(link, wait_until="commit")
    return page.evaluate("(selector) => framesUntil(() => deep(selector))", selector)


def after_key(page: Page, key: str, pause_ms: int) -> float:
    """Until the main view shows another slice or case."""
    page.wait_for_timeout(pause_ms)
    page.evaluate("""() => {
        const [picture, name] = ["picture", "case"].map((id) => deep(`[data-testid=${id}]`));
        const shown = () => picture.dataset.slice + name.textContent, before = shown();
        window.took = framesUntil(() => shown() !== before).then((now) => now - last);
    }""")
    page.keyboard.press(key)
    return page.evaluate("took")


def editor_times(project: Project, app: Browser) -> dict[str, list[float]]:
    with project.ledger.read() as db:
        copies = cases.listed(db)[1:]
    times: dict[str, list[float]] = {"first image, empty browser cache": []}
    with served(project) as link:
        for case in copies[:REPEATS]:
            with new_page(app) as page:
                times["first image, empty browser cache"].append(
                    load_ms(page, f"{link}&case={case.name}", PAGES["Review"])
                )
    enqueue(project, [(case, 30 + 3 * n) for n, case in enumerate(copies)])
    with served(project) as link, new_page(app) as page:
        editor = Editor(page, link)
        times["accept to next item, of another scan"] = [after_key(page, "a", 1000) for _ in range(REPEATS)]
        times["next axial slice, ten a second"] = [after_key(page, "b", 80) for _ in range(3 * REPEATS)]
        editor.press("v")
        times["next coronal slice, ten a second"] = [after_key(page, "b", 80) for _ in range(3 * REPEATS)]
        editor.press("v", "v")
        page.evaluate("handled.length = 0")
        for row in range(150, 150 + 10 * REPEATS, 10):
            editor.stroke(*((row + column % 7, column) for column in range(150, 350, 10)))
        handled = page.evaluate("handled")
        times["stroke to pixels"] = [ms for kind, ms in handled if kind in ("pointerdown", "pointermove")]
        times["end of a stroke, with its draft stored"] = [ms for kind, ms in handled if kind == "pointerup"]
    return times


def page_times(project: Project, app: Browser) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {}
    with served(project) as link, new_page(app) as page:
        Editor(page, link)
        page.wait_for_timeout(5000)
        for _ in range(REPEATS):
            for name, selector in PAGES.items():
                page.get_by_test_id("stTopNavLink").filter(has_text=name).click()
                took = page.evaluate(
                    "(selector) => framesUntil(() => deep(selector)).then((now) => now - last)", selector
                )
                times.setdefault(f"{name}, from the menu", []).append(took)
                page.wait_for_timeout(200)
        for _ in range(REPEATS // 2):
            for name, selector in PAGES.items():
                address = link.partition("?")[0] + name.lower().removeprefix("review")
                times.setdefault(f"{name}, from a link", []).append(load_ms(page, address, selector))
    return times


def summary(times: dict[str, list[float]]) -> list[Row]:
    return [
        {
            "what": what,
            "samples": len(ms),
            "median ms": np.median(ms),
            "95th percentile ms": np.percentile(ms, 95),
            "most ms": float(max(ms)),
        }
        for what, ms in times.items()
    ]


def run(bench: Bench) -> Iterator[tuple[str, list[Row]]]:
    bench.once("heads", heads)
    bench.once("large-ledger", large_ledger)
    with chromium() as app:
        editor = bench.once("editor", lambda _: editor_times(Project(bench.folder / "heads"), app))
        yield "The editor on a head of 512 x 512 x 128", summary(editor)
        pages = bench.once("pages", lambda _: page_times(Project(bench.folder / "large-ledger"), app))
        yield f"Pages on a ledger of {SCANS:,} scans", summary(pages)
