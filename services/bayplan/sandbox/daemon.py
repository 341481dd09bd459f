"""One background program that logs to a file and never outlives this process.

It has a session of its own, so Ctrl-C reaches only its parent, which decides the order of stopping.
Start it from the main thread: it dies with the thread that started it.
"""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from bayplan.model.errors import BayplanError
from bayplan.runtime.processes import die_with_parent

START_TIMEOUT = 90.0
STOP_TIMEOUT = 10.0
_LOG_TAIL_LINES = 3
_LOG_TAIL_CHARACTERS = 600


class Daemon:
    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.name = log.stem
        self._log = log
        try:
            with log.open("ab") as output:
                self._process = subprocess.Popen(
                    command,
                    cwd=cwd,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                    preexec_fn=partial(die_with_parent, os.getpid()),
                )
        except OSError as error:
            raise BayplanError(f"cannot start {self.name}: {error}") from error

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def check(self) -> None:
        """Raise, with the end of the log, if the program has exited."""
        if not self.alive:
            raise self._failure(f"exited with status {self._process.returncode}")

    def wait_until(self, ready: Callable[[], bool], interval: float) -> None:
        """Wait for the program to come up. If it does not, it is gone when this raises."""
        deadline = time.monotonic() + START_TIMEOUT
        try:
            while not ready():
                self.check()
                if time.monotonic() > deadline:
                    raise self._failure(f"was not ready after {START_TIMEOUT:.0f} s")
                time.sleep(interval)
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        self._process.send_signal(signal.SIGTERM)
        try:
            self._process.wait(STOP_TIMEOUT)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _failure(self, what: str) -> BayplanError:
        lines = self._log.read_text(errors="replace").strip().splitlines()[-_LOG_TAIL_LINES:]
        tail = " | ".join(" ".join(line.split()) for line in lines)[-_LOG_TAIL_CHARACTERS:]
        return BayplanError(f"{self.name} {what}; {self._log} ends with: {tail}")
