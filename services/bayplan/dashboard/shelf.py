"""The shelf: each view is computed, encoded and compressed once for all who ask at about the same time."""

import asyncio
import gzip
import math
import time
from collections.abc import Awaitable, Callable, Hashable

import msgspec

from bayplan.dashboard.board import UnavailableError

MAX_VIEWS = 32
_FRESH_SECONDS = 0.5
_MAX_SECONDS = 5.0
_REST_FACTOR = 5  # A slow view stays for this many times the CPU that it took.


class Shelf:
    def __init__(self) -> None:
        self._views: dict[Hashable, asyncio.Task[bytes]] = {}
        self._stale_at: dict[Hashable, float] = {}

    async def get(self, key: Hashable, build: Callable[[], Awaitable[object]]) -> bytes:
        """Return the view as gzipped JSON."""
        for old in [old for old, moment in self._stale_at.items() if moment <= time.monotonic()]:
            del self._views[old], self._stale_at[old]
        if key not in self._views:
            if len(self._views) >= MAX_VIEWS:
                raise UnavailableError("too many views are being worked out")
            self._views[key], self._stale_at[key] = asyncio.create_task(self._make(key, build)), math.inf
        return await asyncio.shield(self._views[key])

    async def _make(self, key: Hashable, build: Callable[[], Awaitable[object]]) -> bytes:
        began = time.process_time()
        try:
            return pack(await build())
        finally:
            rest = min(_REST_FACTOR * (time.process_time() - began), _MAX_SECONDS)
            self._stale_at[key] = time.monotonic() + max(_FRESH_SECONDS, rest)


def pack(view: object) -> bytes:
    return gzip.compress(msgspec.json.encode(view), compresslevel=1)
