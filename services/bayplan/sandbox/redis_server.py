"""A private Redis: a Unix socket, a random password and nothing on disk."""

import secrets
import socket
from pathlib import Path
from typing import Self
from urllib.parse import quote

from bayplan.model.errors import BayplanError
from bayplan.sandbox.daemon import Daemon
from bayplan.sandbox.files import write_private
from bayplan.sandbox.programs import find_program

_MAX_SOCKET_PATH = 103  # The lower of the limits of Linux and macOS.
_CONFIG = """\
port 0
unixsocket redis.sock
unixsocketperm 600
requirepass {password}
save ""
appendonly no
maxmemory-policy noeviction
"""


class RedisServer:
    """Each start gives an empty Redis at the same `url`, which holds the password."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory.absolute()
        self._socket = self._directory / "redis.sock"
        if len(bytes(self._socket)) > _MAX_SOCKET_PATH:
            raise BayplanError(f"the path {self._socket} is too long for a Unix socket")
        self._password = secrets.token_hex(24)
        self._daemon: Daemon | None = None
        self.url = f"unix://:{self._password}@{quote(str(self._socket))}"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()  # There is nothing to save, and a polite stop waits for Redis's next tick.

    @property
    def alive(self) -> bool:
        return self._daemon is not None and self._daemon.alive

    def start(self) -> None:
        """Return once Redis accepts connections. Does nothing if it is running."""
        if self.alive:
            return
        self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._socket.unlink(missing_ok=True)
        config = write_private(
            self._directory / "redis.conf", _CONFIG.format(password=self._password).encode()
        )
        self._daemon = Daemon(
            [find_program("redis-server"), config], self._directory / "redis.log", cwd=self._directory
        )
        self._daemon.wait_until(self._accepts_connections, interval=0.002)

    def stop(self) -> None:
        if self._daemon:
            self._daemon.stop()

    def kill(self) -> None:
        if self._daemon:
            self._daemon.kill()

    def _accepts_connections(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self._socket)) == 0
