"""A Redis at one fixed address, behind which a real replica can take the primary's place."""

import itertools
import secrets
from pathlib import Path
from typing import Self

from redis.asyncio import Redis
from redis.exceptions import RedisError

from bayplan.sandbox.credentials import LOOPBACK
from bayplan.sandbox.daemon import Daemon
from bayplan.sandbox.files import write_private
from bayplan.sandbox.programs import find_program
from benchmarks.fleet import reserve_port, until


class Server:
    def __init__(self, directory: Path, password: str) -> None:
        directory.mkdir(mode=0o700, parents=True)
        self.socket, self.dump, self._holder = directory / "sock", directory / "dump.rdb", reserve_port()
        self.port = self._holder.getsockname()[1]
        self.client = Redis(unix_socket_path=str(self.socket), password=password, retry=None, protocol=2)
        settings = (
            *(f"bind {LOOPBACK}", f"port {self.port}", "unixsocket sock", 'save ""'),
            *(f"requirepass {password}", f"masterauth {password}", "repl-diskless-sync-delay 0"),
        )
        self._config = write_private(directory / "redis.conf", "\n".join(settings).encode())

    async def start(self) -> None:
        directory = self._config.parent
        self._daemon = Daemon(
            [find_program("redis-server"), self._config], directory / "redis.log", directory
        )
        await until("Redis to answer", self._answers)

    def kill(self) -> None:
        self._daemon.kill()

    async def _answers(self) -> bool:
        self._daemon.check()
        try:
            return bool(await self.client.ping())
        except RedisError:
            return False


class RedisPair:
    """The address is a symbolic link to the primary's socket."""

    primary: Server

    def __init__(self, directory: Path) -> None:
        self._directory, self._link = directory, directory / "primary"
        self._password = secrets.token_hex(24)
        self._numbers = itertools.count()
        self._servers: list[Server] = []
        self.url = f"unix://:{self._password}@{self._link}"

    async def __aenter__(self) -> Self:
        self._point_to(await self._start_server())
        return self

    async def __aexit__(self, *_: object) -> None:
        for server in self._servers:
            server.kill()

    async def start_replica(self) -> Server:
        async def is_in_step() -> bool:
            return bool((await replica.client.info("replication"))["master_link_status"] == "up")

        replica = await self._start_server()
        await replica.client.replicaof(LOOPBACK, str(self.primary.port))
        await until("the replica to be in step", is_in_step)
        return replica

    async def cut_off(self, replica: Server) -> None:
        await replica.client.config_set("masterauth", "wrong")
        await replica.client.client_kill_filter(_type="master")

    async def promote(self, replica: Server) -> None:
        self.primary.kill()
        await replica.client.replicaof("NO", "ONE")
        self._point_to(replica)

    async def _start_server(self) -> Server:
        server = Server(self._directory / str(next(self._numbers)), self._password)
        await server.start()
        self._servers.append(server)
        return server

    def _point_to(self, server: Server) -> None:
        self._link.unlink(missing_ok=True)
        self._link.symlink_to(server.socket)
        self.primary = server
