"""A project, and everything that the commands do to it."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from antrum.config import SETTINGS_FILE, Settings
from antrum.errors import AntrumError
from antrum.ledger import structures as structure_table
from antrum.registry import follow_move
from antrum.services import Services, located


class Project(Services):
    def __init__(self, folder: str | Path = ".") -> None:
        """Open the project in `folder`, or in the nearest folder above it that holds one."""
        start = Path(folder).expanduser().resolve()
        if not start.is_dir():
            raise AntrumError(f"there is no folder {folder}.")
        found = next((above for above in (start, *start.parents) if (above / SETTINGS_FILE).is_file()), None)
        if found is None:
            raise AntrumError(
                f"{start} is not in a project. Name one with `antrum -C DIR`, or make one with `antrum init`."
            )
        self.folder = found
        super().__init__(located(Settings.read(found / SETTINGS_FILE), found))
        follow_move(found)

    @classmethod
    def init(cls, folder: str | Path, structures: Mapping[int, str], modality: str = "ct") -> Self:
        """Make a project that segments `structures`, given by label value. Its model takes the folder's name."""
        path = Path(folder).expanduser().resolve()
        name = re.sub(r"[^A-Za-z0-9_.-]+", "-", path.name).strip("-_.") or "antrum"
        settings = Settings.checked({"name": name, "modality": modality})
        structure_table.check(structures)
        if taken := [entry for entry in (SETTINGS_FILE, "ledger.db") if (path / entry).exists()]:
            raise AntrumError(f"{path} already holds a project ({taken[0]}). Choose another folder.")
        made = not path.exists()
        path.mkdir(parents=True, exist_ok=True)
        try:
            services = Services(located(settings, path), create=True)
        except BaseException:
            if made:
                shutil.rmtree(path)
            raise
        with services.ledger.write() as db:
            for value, structure in structures.items():
                structure_table.add(db, structure, value)
        services.ledger.close()
        (path / SETTINGS_FILE).write_text(f'name: "{settings.name}"\nmodality: {settings.modality}\n')
        return cls(path)
