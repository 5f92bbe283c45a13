"""`python -m benchmarks [PART ...]`, from the checkout, on an idle machine."""

import argparse
import os
from importlib import import_module
from pathlib import Path

from antrum.cli import output
from benchmarks.measuring import SHARED, Bench

PARTS = (
    "importing",
    "accuracy",
    "walls",
    "waiting",
    "segmenting",
    "commands",
    "pool",
    "reviewing",
    "searching",
    "studies",
    "efficiency",
    "aligning",
    "atlases",
)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time Antrum beside its baselines. A run that is cut short resumes.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--folder", type=Path, default=Path("build/benchmarks"), help="delete it to measure anew")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--nnunet", type=Path, metavar="PYTHON", help="of an environment that has nnU-Net")
    given = parser.parse_args()
    if strange := set(given.parts).difference(PARTS):
        parser.error(f"there is no part {min(strange)}")
    if not SHARED.is_dir():
        parser.error("the real scans and the baselines must be in ../shared, beside the checkout")
    bench = Bench(given.folder.resolve(), given.seeds, given.nnunet)
    os.environ["ANTRUM_USER_DATA"] = str(bench.folder / "user-data")
    for part in given.parts or PARTS:
        for title, rows in import_module(f"benchmarks.{part}").run(bench):
            columns = list({name: None for row in rows for name in row})
            cells = ([f"{v:.4g}" if isinstance(v, float) else v for v in map(row.get, columns)] for row in rows)
            output.say("", title)
            output.table(columns, cells)


if __name__ == "__main__":
    main()
