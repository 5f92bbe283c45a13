import signal
import sys
from typing import NamedTuple

import pytest

from antrum.cli.main import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def antrum(project, capsys, monkeypatch):
    """Runs the command on `project`, in this process. Any error that is not meant for users escapes."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.delenv("ANTRUM_DEBUG", raising=False)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["antrum", "-C", str(project.folder), *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Ran(stop.value.code, *capsys.readouterr())

    return run
