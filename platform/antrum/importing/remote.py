"""Reading an import's cases as Ray tasks on a cluster.

No source path may reach Ray, so errands and results pass as files in the user's own data folder, which the nodes
must see, and Ray is told only that folder and a number.
"""

import pickle
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from antrum.cluster import UNREACHED, RayCluster
from antrum.errors import AntrumError
from antrum.importing.load import Loaded, load
from antrum.importing.task import Errand
from antrum.store import Store

DRIVER = "antrum_workers.jobs.importing"
FOLDER_VARIABLE = "ANTRUM_IMPORT"
POLL_SECONDS = 0.2


def load_on_cluster(address: str, errands: list[Errand], private: Path) -> Iterator[Loaded]:
    cluster, job = RayCluster(address), f"antrum-{uuid.uuid4().hex[:16]}"
    if not errands:
        return
    Store(errands[0].store).post(job, "progress", {})
    with tempfile.TemporaryDirectory(prefix="import-", dir=private) as folder:
        for number, errand in enumerate(errands):
            Path(folder, f"{number}.errand").write_bytes(pickle.dumps(errand))
        with cluster.run(job, {FOLDER_VARIABLE: folder}, DRIVER) as driver:
            for result in (Path(folder, f"{number}.loaded") for number in range(len(errands))):
                while not result.exists():
                    if (status := driver.exit_status()) is not None and not result.exists():
                        raise AntrumError(
                            f"the cluster's nodes must see the store, the scans and {private} at the same paths."
                            if status == UNREACHED
                            else f"the import ended early on the cluster. Its log: {driver.where()}"
                        )
                    time.sleep(POLL_SECONDS)
                yield pickle.loads(result.read_bytes())
            while driver.exit_status() is None:
                time.sleep(POLL_SECONDS)


def run_errand(folder: str, job: str, number: int) -> bool:
    """On a node. False if it does not see the submitter's folder and store."""
    if not (file := Path(folder, f"{number}.errand")).is_file():
        return False
    errand: Errand = pickle.loads(file.read_bytes())
    if Store(errand.store).peek(job, "progress") is None:
        return False
    (draft := file.with_suffix(".draft")).write_bytes(pickle.dumps(load(errand)))
    draft.replace(file.with_suffix(".loaded"))
    return True
