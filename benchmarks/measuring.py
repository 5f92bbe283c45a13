"""Timing whole commands, and keeping results so that a long run can be resumed."""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil

Row = dict[str, Any]
SHARED = Path(__file__).parents[2] / "shared"
ANTRUM = [sys.executable, "-m", "antrum.cli"]
SAMPLE_SECONDS = 0.1


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak of resident memory, summed over the command's processes."""
    output: str


def measured(command: Sequence[object], *, memory: bool = False, **environment: str) -> Cost:
    """Watching `memory` takes a little time from the command."""

    def cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, cpu, peak = time.perf_counter(), cpu_seconds(), 0
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(list(map(str, command)), stdout=output, env=os.environ | environment) as child:
            while memory and child.returncode is None:
                with suppress(psutil.Error):
                    family = [root := psutil.Process(child.pid), *root.children(recursive=True)]
                    peak = max(peak, sum(process.memory_info().rss for process in family))
                with suppress(subprocess.TimeoutExpired):
                    child.wait(SAMPLE_SECONDS)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, child.args)
        output.seek(0)
        return Cost(time.perf_counter() - start, cpu_seconds() - cpu, peak / 2**20, output.read())


def antrum(project: Path, *arguments: object, **options: Any) -> Cost:
    return measured([*ANTRUM, "-C", project, *arguments], **options)


def best(run: Callable[[], Cost], repeats: int = 3) -> Cost:
    return min(run() for _ in range(repeats))


@dataclass(frozen=True)
class Bench:
    folder: Path
    """Holds data, projects and results."""
    seeds: Sequence[int]
    nnunet: Path | None
    """The Python of an environment that has nnU-Net."""

    def once(self, name: str, run: Callable[[Path], Any]) -> Any:
        """What `run` gave for the folder `name`, which is emptied first. If it has finished before, it is not run."""
        result, folder = self.folder / f"{name}.json", self.folder / name
        if not result.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            result.write_text(json.dumps(run(folder)))
        return json.loads(result.read_text())
