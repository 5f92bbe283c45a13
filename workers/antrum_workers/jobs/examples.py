"""A snapshot's cases as training examples, prepared once for each content and kept for the next job."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from antrum import evaluation
from antrum.ledger.masks import Origin, mended
from antrum.ledger.records import SnapshotCase
from antrum.store import Store
from antrum_workers.inference.model import Model
from antrum_workers.training.prepared import Prepared
from antrum_workers.training.targets import Example

CACHE = "cache"


def shared_cache(store_url: str) -> Path | None:
    """Prepared arrays are mapped from files, so a store that is no folder keeps none."""
    return None if "://" in store_url else Path(store_url, CACHE)


class Examples:
    def __init__(self, store: Store, folder: Path) -> None:
        self._store, self._version, self._folder = store, version("antrum"), folder
        self._folder.mkdir(exist_ok=True)

    def read(self, entry: SnapshotCase, structures: Iterable[int], *, held_out: bool = False) -> Example:
        """What trains of a case, pseudo masks included once the snapshot has them; or else what validates."""
        if held_out:
            mask = evaluation.reference(self._store, entry)
            mask.forget(mask.origin == Origin.DISPUTED)
        else:
            mask = evaluation.taught(self._store, entry)
        example = Example.of(self._store.get_scan(entry.case.scan), mask.labels, mask.coverage, mask.scopes, structures)
        return example if held_out else replace(example, mended=mended(self._store, entry.revisions, entry.case.shape))

    def prepared(self, entry: SnapshotCase, model: Model, *, held_out: bool = False) -> Prepared | None:
        stem = self._stem(entry, model, held_out)
        if not Prepared.exists(stem):
            Prepared.write(self.read(entry, model.structures, held_out=held_out), model.plan, stem)
        return Prepared.read(stem)

    def keep_only(self, training: Iterable[SnapshotCase], validation: Iterable[SnapshotCase], model: Model) -> None:
        stems = {self._stem(entry, model, False) for entry in training}
        stems |= {self._stem(entry, model, True) for entry in validation}
        for file in self._folder.iterdir():
            if file.with_suffix("") not in stems:
                file.unlink()

    def _stem(self, entry: SnapshotCase, model: Model, held_out: bool) -> Path:
        masks = [(r.id, r.source, r.parent, r.parts, r.structures, r.excluded) for r in entry.revisions]
        content = self._version, model.plan.framing, list(model.structures), entry.case.scan, masks, entry.held_out
        return self._folder / hashlib.sha256(repr((content, held_out)).encode()).hexdigest()
