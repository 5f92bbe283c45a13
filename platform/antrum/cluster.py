"""Running a job's driver on Ray: a private one that lives as long as the job, or a cluster through the Jobs API."""

import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

import psutil

from antrum.errors import AntrumError

DRIVER = "antrum_workers.jobs"
SETTINGS_VARIABLE = "ANTRUM_SETTINGS"
"""Tells the driver where the ledger, the store and the registry are. It holds no secret."""
PRIVATE_VARIABLE = "ANTRUM_PRIVATE_RAY"
UNREACHED = 3
"""The driver's exit status when it does not find its job in the ledger and the store."""

LONGEST_TEMPORARY_PATH = 24
"""Ray puts sockets some 80 characters below its folder, and a socket's path may have 107."""

QUIET = {"MLFLOW_DISABLE_TELEMETRY": "true", "RAY_USAGE_STATS_ENABLED": "0", "RAY_COLOR_PREFIX": "0"}


class Driver(Protocol):
    def exit_status(self) -> int | None:
        """None while it runs."""

    def where(self) -> str:
        """Where its log can be read."""


def private_environment(home: Path) -> dict[str, str]:
    """This process's environment, changed so that a Ray started in it keeps to loopback and asks for a token.

    Ray asks the cloud metadata addresses who hosts it at every start, unless its home holds a bootstrap file.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    return {
        **inherited,
        **QUIET,
        "HOME": str(home),
        "RAY_TMPDIR": str(home),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }


@contextmanager
def private_home() -> Iterator[Path]:
    short = len(tempfile.gettempdir()) <= LONGEST_TEMPORARY_PATH
    with tempfile.TemporaryDirectory(prefix="a", dir=None if short else "/tmp", ignore_cleanup_errors=True) as home:
        yield Path(home)


def end_session(leader: int) -> None:
    """Kill every process of a session that this program started, and wait until they are gone."""

    def alive(process: psutil.Process) -> bool:
        try:
            return os.getsid(process.pid) == leader and process.status() != psutil.STATUS_ZOMBIE
        except (OSError, psutil.Error):
            return False

    while members := [process for process in psutil.process_iter() if alive(process) and process.pid != os.getpid()]:
        for process in members:
            with suppress(psutil.NoSuchProcess):
                process.kill()


class _Local:
    def __init__(self, process: subprocess.Popen[bytes], log: Path) -> None:
        self._process, self._log = process, log

    def exit_status(self) -> int | None:
        return self._process.poll()

    def where(self) -> str:
        return str(self._log)


class PrivateRay:
    """A Ray of the job's own, started by its driver."""

    def __init__(self, logs: Path) -> None:
        self._logs = logs

    @contextmanager
    def run(self, job: str, variables: dict[str, str]) -> Iterator[Driver]:
        """Leaving the block, for whatever reason, ends every process of the job and removes its scratch files."""
        self._logs.mkdir(exist_ok=True)
        log = self._logs / f"{job}.log"
        with private_home() as home, log.open("wb") as output:
            environment = private_environment(home) | variables | {PRIVATE_VARIABLE: str(home)}
            # The driver watches its standard input, and ends the session itself should this process be killed.
            with subprocess.Popen(
                [sys.executable, "-m", DRIVER, job],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=home,
                env=environment | {"TMPDIR": str(home)},
                start_new_session=True,
            ) as process:
                try:
                    yield _Local(process, log)
                finally:
                    end_session(process.pid)


class RayCluster:
    """A running cluster, by the address of its Jobs API."""

    def __init__(self, address: str) -> None:
        if not address.startswith(("http://", "https://")):
            raise AntrumError(f"{address!r} is not the address of Ray's Jobs API, which looks like http://HEAD:8265.")
        os.environ.update(QUIET)
        from ray.job_submission import JobSubmissionClient

        self._address = address
        # Ray's client prefers these variables to the address that it is given.
        hidden = {
            name: os.environ.pop(name) for name in ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS") if name in os.environ
        }
        try:
            with self._errors():
                self._client = JobSubmissionClient(address)
        finally:
            os.environ.update(hidden)

    @contextmanager
    def run(self, job: str, variables: dict[str, str], driver: str = DRIVER) -> Iterator[Driver]:
        """Leaving the block stops the job if it still runs. Nothing is uploaded."""
        self._job = job
        with self._errors():
            self._client.submit_job(
                entrypoint=f"python -P -m {driver} {job}",
                submission_id=job,
                runtime_env={"env_vars": QUIET | variables},
            )
        try:
            yield self
        finally:
            with suppress(AntrumError):
                self.stop(job)

    def stop(self, job: str) -> None:
        with self._errors():
            self._client.stop_job(job)

    def log(self, job: str) -> str:
        with self._errors():
            return self._client.get_job_logs(job)

    def exit_status(self) -> int | None:
        with self._errors():
            info = self._client.get_job_info(self._job)
        if not info.status.is_terminal():
            return None
        return 1 if info.driver_exit_code is None else info.driver_exit_code

    def where(self) -> str:
        return f"`ray job logs --address {self._address} {self._job}`"

    @contextmanager
    def _errors(self) -> Iterator[None]:
        from ray.exceptions import AuthenticationError

        try:
            yield
        except AuthenticationError:
            raise AntrumError(
                f"Ray at {self._address} refused the token. Set RAY_AUTH_MODE=token and its RAY_AUTH_TOKEN."
            ) from None
        except OSError:
            raise AntrumError(
                f"no Ray answers at {self._address}. Check the address, and that its head runs."
            ) from None
        except RuntimeError as error:
            raise AntrumError(f"Ray at {self._address} refused the job: {str(error).splitlines()[0]}") from None
