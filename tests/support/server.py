"""Real `workup` processes, for tests and benchmarks."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import httpx

WORKUP = (sys.executable, "-m", "workup_cli")

_PATIENCE_SECONDS = 180


def run_workup(
    *arguments: object, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [*WORKUP, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        timeout=_PATIENCE_SECONDS,
    )


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


class Process:
    """A loopback server in a process group of its own. `with` starts it and ends it."""

    def __init__(self, command: Sequence[object], env: Mapping[str, str] | None = None) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = [*map(str, command), "--port", str(self.port)]
        self.env = {**os.environ, **(env or {})}
        self._folder = tempfile.TemporaryDirectory(prefix="workup-serve-")
        self._log = Path(self._folder.name) / "output.log"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._folder.cleanup()

    @property
    def log(self) -> str:
        """Everything printed so far, on both streams and across restarts."""
        return self._log.read_text(errors="replace")

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def launch(self) -> None:
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command,
                env=self.env,
                cwd=self._folder.name,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        # Loading certificates, which plain HTTP never uses, would cost more than the wait.
        with httpx.Client(base_url=self.url, trust_env=False, verify=False) as http:
            while self.process.poll() is None and time.monotonic() < deadline:
                with suppress(httpx.TransportError):
                    if http.get("/readyz").is_success:
                        return
                time.sleep(0.05)
        self.kill()
        raise RuntimeError(f"The server did not become ready:\n{self.log[-4000:]}")

    def stop(self) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.kill()

    def kill(self) -> None:
        """`kill -9` the server and its workers."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Server(Process):
    """`workup serve`. By default it has the shipped models and a temporary SQLite file."""

    def __init__(
        self,
        models: Path | None = None,
        database_url: str | None = None,
        *,
        workers: int = 1,
        env: Mapping[str, str] | None = None,
    ) -> None:
        command: list[object] = [*WORKUP, "serve", "--workers", workers]
        if models:
            command += ["--models", models.resolve()]
        if database_url:
            command += ["--database", database_url]
        super().__init__(command, env)
