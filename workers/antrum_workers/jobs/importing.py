"""The driver of `antrum import --address`: one Ray task for each case."""

import os
import sys
from pathlib import Path

import ray

from antrum.cluster import UNREACHED
from antrum.importing.remote import FOLDER_VARIABLE, run_errand


def main(job: str) -> int:
    folder = os.environ[FOLDER_VARIABLE]
    count = sum(1 for _ in Path(folder).glob("*.errand"))
    ray.init("auto")
    task = ray.remote(run_errand)
    return 0 if count and all(ray.get([task.remote(folder, job, number) for number in range(count)])) else UNREACHED


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
