"""The dashboard in a subprocess, Chromium, and a reviewer's hands on the page."""

import select
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

PATIENCE_SECONDS = 60
REVIEWER = "tester"

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]

SERVE = """
import sys
from pathlib import Path
from antrum_dashboard.server import serve

folder, port, reviewer = sys.argv[1:]
serve(Path(folder), port=int(port), reviewer=reviewer, open_browser=False, announce=lambda url: print(url, flush=True))
sys.exit(" ".join({"torch", "ray"} & sys.modules.keys()) or 0)
"""

SAMPLE = """(canvas, [x, y]) => {
    const { left, top } = canvas.getBoundingClientRect();
    return [...canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data.slice(0, 3)];
}"""

expect.set_options(timeout=PATIENCE_SECONDS * 1000 / 2)


@contextmanager
def dashboard(folder: Path, *, port: int = 0, env: dict[str, str] | None = None) -> Iterator[str]:
    """Serve a project and give its link. On SIGTERM it must exit cleanly, having imported neither torch nor Ray."""
    command = [sys.executable, "-c", SERVE, str(folder), str(port), REVIEWER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            assert select.select([process.stdout], [], [], PATIENCE_SECONDS)[0], "the dashboard did not start in time"
            link = process.stdout.readline().strip()
            assert link.startswith("http://"), "the dashboard did not start"
            yield link
            process.terminate()
            assert process.wait(PATIENCE_SECONDS) == 0
        finally:
            process.kill()


@contextmanager
def chromium() -> Iterator[Browser]:
    """Skips the test if there is none."""
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS) as app:
        yield app


class Editor:
    """The review page, worked by mouse and keys. Pixels are (row, column) from the top left of the slice as shown."""

    def __init__(self, page: Page, link: str | None = None) -> None:
        """With no `link`, the page is taken as it is."""
        self.page = page
        if link:
            page.goto(link)
            self.wait()

    def __getitem__(self, testid: str) -> Locator:
        return self.page.get_by_test_id(testid)

    def wait(self) -> None:
        """Until nothing is being loaded or saved."""
        expect(self["editor"]).to_have_attribute("data-ready", "true")

    def reload(self) -> None:
        self.page.reload()
        self.wait()

    def press(self, *keys: str) -> None:
        for key in keys:
            self.page.keyboard.press(key)
            self.wait()

    def frame(self) -> None:
        self.page.evaluate("new Promise(requestAnimationFrame)")

    def zoom(self, percent: int, around: tuple[int, int]) -> None:
        """By the keys, which go from one doubling to the next."""
        self.page.mouse.move(*self.point(around))
        while (now := int(self["zoom"].text_content().removesuffix("%"))) != percent:
            self.press("]" if now < percent else "[")

    def click(self, *pixels: tuple[int, int], **options) -> None:
        for pixel in pixels:
            self.page.mouse.click(*self.point(pixel), **options)

    def shape(self, view: str = "") -> list[int]:
        return self[f"{view}picture"].evaluate("({ dataset }) => [+dataset.rows, +dataset.columns]")

    def shown(self, pixel: tuple[int, int], view: str = "", aside: int = 0) -> tuple[int, ...]:
        """The colour at a pixel's middle. `view` begins the test ids of another than the main one."""
        x, y = self.point(pixel, view)
        return tuple(self[f"{view}canvas"].evaluate(SAMPLE, (x + aside, y)))

    def until(self, condition: Callable[[], object]) -> None:
        """For what a canvas shows, which may wait for the server."""
        deadline = time.monotonic() + PATIENCE_SECONDS / 2
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting"

    def point(self, pixel: tuple[int, int], view: str = "") -> tuple[float, float]:
        """The window's (x, y) of a pixel's middle, on an evenly spaced slice."""
        self.frame()
        box, (rows, columns) = self[f"{view}picture"].bounding_box(), self.shape(view)
        return box["x"] + (pixel[1] + 0.5) * box["width"] / columns, box["y"] + (pixel[0] + 0.5) * box["height"] / rows

    def stroke(self, *pixels: tuple[int, int]) -> None:
        """Drag the brush, as it is set, through these pixels."""
        points = [self.point(pixel) for pixel in pixels]
        self.page.mouse.move(*points[0])
        self.page.mouse.down()
        for point in points[1:]:
            self.page.mouse.move(*point)
        self.page.mouse.up()

    def paint(self, *pixels: tuple[int, int], structure: int = 1) -> None:
        """A line one pixel wide through these pixels. Structure 0 erases."""
        self.press("2" if structure else "4")
        if structure and self[f"structure-{structure}"].get_attribute("aria-pressed") != "true":
            self[f"structure-{structure}"].click()
        while self["size"].text_content() != "1 px":
            self.press("-")
        self.stroke(*pixels)

    def save(self) -> str:
        """Save the edits and wait for the next item. Returns what the page says of the save."""
        expect(self["edited"]).to_be_visible()
        self.press("s")
        expect(self["message"]).to_contain_text("Saved")
        return self["message"].text_content()

    def correct(self, structure: int = 1) -> str:
        """Paint a line across the middle of the open slice, whatever its size, and save it."""
        rows, columns = self.shape()
        self.paint((rows // 2, 0), (rows // 2, columns - 1), structure=structure)
        return self.save()
