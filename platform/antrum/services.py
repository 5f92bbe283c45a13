"""A project's ledger, store and registry, wherever they are."""

from pathlib import Path

from antrum.config import SETTINGS_FILE, Settings
from antrum.ledger.database import Ledger
from antrum.registry import DATABASE, Registry, sqlite_url
from antrum.store import Store


def find_project(start: Path) -> Path | None:
    return next(
        (above for above in (start.resolve(), *start.resolve().parents) if (above / SETTINGS_FILE).is_file()), None
    )


def located(settings: Settings, folder: Path) -> Settings:
    """The settings with every service's URL filled in: the project folder's, for those that have none."""
    store = (
        settings.store
        if "://" in (settings.store or "")
        else str(folder / Path(settings.store or "store").expanduser())
    )
    urls = {
        "ledger": settings.ledger or sqlite_url(folder / "ledger.db"),
        "registry": settings.registry or sqlite_url(folder / DATABASE),
    }
    return settings.model_copy(update=urls | {"store": store})


class Services:
    """All that a job's driver has of a project: it needs no folder."""

    def __init__(self, settings: Settings, *, create: bool = False) -> None:
        """`settings` must be `located`."""
        self.settings = settings
        self.ledger = Ledger(settings.ledger or "", create=create)
        self.store = Store(settings.store or "")
        self.registry = Registry(settings.registry, settings.name)
