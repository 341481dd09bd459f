"""A forked child that is restarted if it dies, and dies with its parent."""

import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.process import BaseProcess

from setproctitle import setproctitle

from bayplan.runtime.logs import start_logging
from bayplan.runtime.processes import die_with_parent

log = logging.getLogger(__name__)

_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
_RESTART_SECONDS = 1.0


def collect_stop_signals() -> list[int]:
    """Return a list that stays empty until this process is asked to stop."""
    received: list[int] = []
    for stop in _STOP_SIGNALS:
        signal.signal(stop, lambda number, _: received.append(number))
    return received


@dataclass
class Child:
    name: str
    main: Callable[[], None]
    process: BaseProcess | None = None
    started: float = 0.0

    def start(self) -> None:
        self.process = multiprocessing.get_context("fork").Process(target=self._enter, args=(os.getpid(),))
        self.process.start()
        self.started = time.monotonic()

    def restart_if_dead(self) -> None:
        if (
            self.process
            and not self.process.is_alive()
            and time.monotonic() > self.started + _RESTART_SECONDS
        ):
            log.warning("restarting a service", extra={"child": self.name, "exit": self.process.exitcode})
            self.start()

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.join()

    def _enter(self, parent: int) -> None:
        die_with_parent(parent)
        os.setsid()  # Ctrl-C then reaches only the parent, which stops its children in order.
        for stop in _STOP_SIGNALS:
            signal.signal(stop, signal.SIG_DFL)
        setproctitle(f"bayplan {self.name}")
        start_logging(self.name)
        self.main()
