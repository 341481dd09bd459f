"""Finding the master: the server that a majority of the Sentinels names, asked anew each second.

The library's client believes the first Sentinel that answers, and asks again only once its connection
breaks. It would stay with a master that is cut off from the rest for as long as that master answers.
"""

import time
from collections import Counter
from dataclasses import asdict
from typing import Any

from redis import Connection, ConnectionPool, Redis
from redis.exceptions import ConnectionError, RedisError, ResponseError

from bayplan.store.tls import BlockingTls
from bayplan.store.urls import Address, Target

_TRUST_SECONDS = 1.0
_TIMEOUTS = {"socket_connect_timeout": 1, "socket_timeout": 1}


class Sentinels:
    """It blocks, so that services and RQ share it. Threads need no lock: each attribute is replaced whole."""

    def __init__(self, target: Target) -> None:
        kind = BlockingTls if target.tls else Connection
        options: dict[str, Any] = _TIMEOUTS | dict(target.tls) | asdict(target.sentinel_login)
        self._name = target.master_name
        self._clients = [
            Redis.from_pool(
                ConnectionPool(kind, host=host, port=port, protocol=2, driver_info=None, **options)
            )
            for host, port in target.hosts
        ]
        self._answer: tuple[Address | None, float] = None, 0.0

    def recent_master(self) -> Address | None:
        master, asked_at = self._answer
        return master if time.monotonic() < asked_at + _TRUST_SECONDS else None

    def find_master(self) -> Address:
        clients, majority = self._clients, len(self._clients) // 2 + 1
        votes, failure = Counter[Address](), None
        for client in clients:
            try:
                master = self._ask(client)
            except RedisError as error:
                failure = error
                # Asked last from now on, a silent one costs its timeout only once.
                self._clients = [*(each for each in self._clients if each is not client), client]
                continue
            votes[master] += 1
            if votes[master] == majority:
                self._answer = master, time.monotonic()
                return master
        cause = f": {failure}" if failure else ""
        raise ConnectionError(f"no {majority} of the Sentinels name the same master{cause}") from failure

    def _ask(self, client: Any) -> Address:
        if not (found := client.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._name)):
            raise ResponseError(f"no master is called {self._name!r}")
        return found[0].decode(), int(found[1])
