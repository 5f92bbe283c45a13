"""The shipped search over networks and losses on the mandible, as a whole grid and with ASHA."""

import json
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.accuracy import imported
from benchmarks.measuring import Bench, Row, antrum


def searched(bench: Bench, method: str, folder: Path) -> Row:
    shutil.copytree(imported(bench, "mandible"), folder, dirs_exist_ok=True)
    cost = antrum(folder, "search", "networks", "--method", method, "--json")
    return {"s": cost.seconds, "trials": json.loads(cost.output)["trials"]}


def run(bench: Bench) -> Iterator[tuple[str, list[Row]]]:
    found = {method: bench.once(f"search-{method}", partial(searched, bench, method)) for method in ("grid", "asha")}
    table: dict[str, Row] = {}
    for trial in found["grid"]["trials"]:
        network, loss = trial["settings"].values()
        row = table.setdefault(network, {"network": network, "s a trial": 0.0})
        row |= {loss: trial["dice"], "s a trial": row["s a trial"] + trial["seconds"] / 3}
    yield "Validation Dice of the grid", list(table.values())
    rows = [
        {"method": method, "s": own["s"], "finished": sum(trial["dice"] is not None for trial in own["trials"])}
        | own["trials"][0]["settings"]
        | {"Dice": own["trials"][0]["dice"]}
        for method, own in found.items()
    ]
    yield "Whole commands, and their winners", rows
