"""TCP connections that leave a server once it is no longer the master, for asyncio and for RQ.

A pool calls `connect` each time that it lends a connection, so that is where Sentinels are consulted.
"""

import asyncio
from typing import Any

import redis
import redis.asyncio
from redis.exceptions import ResponseError

from bayplan.store.sentinels import Sentinels
from bayplan.store.tls import BlockingTls

# Without Sentinels, only a new connection can find out where the host name leads by now.
_DEPOSED = ("READONLY", "NOREPLICAS", "MASTERDOWN")


class Link(redis.asyncio.Connection):
    def __init__(self, sentinels: Sentinels | None, **options: Any) -> None:
        super().__init__(**options)
        self._sentinels = sentinels

    async def connect(self) -> None:
        if self._sentinels:
            master = self._sentinels.recent_master() or await asyncio.to_thread(self._sentinels.find_master)
            if master != (self.host, self.port):
                await self.disconnect(nowait=True)
                self.host, self.port = master
        await super().connect()  # type: ignore[no-untyped-call]

    async def read_response(self, *arguments: Any, **options: Any) -> Any:
        try:
            return await super().read_response(*arguments, **options)
        except ResponseError as error:
            if error.status_code in _DEPOSED:
                self.mark_for_reconnect()  # type: ignore[no-untyped-call]
            raise


class BlockingLink(redis.Connection):
    def __init__(self, sentinels: Sentinels | None, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._sentinels = sentinels

    def connect(self) -> None:
        if self._sentinels:
            master = self._sentinels.recent_master() or self._sentinels.find_master()
            if master != (self.host, self.port):
                self.disconnect()  # type: ignore[no-untyped-call]
                self.host, self.port = master
        super().connect()  # type: ignore[no-untyped-call]

    def read_response(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().read_response(*arguments, **options)
        except ResponseError as error:
            if error.status_code in _DEPOSED:
                self.mark_for_reconnect()  # type: ignore[no-untyped-call]
            raise


class TlsLink(Link, redis.asyncio.SSLConnection):
    pass


class BlockingTlsLink(BlockingLink, BlockingTls):
    pass
