"""Reading the state: a consistent snapshot, then every later entry exactly once and in order."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from functools import cache
from typing import Any, get_args

import msgspec
from redis.asyncio import Redis

from bayplan.model.changes import TABLES, Changes
from bayplan.model.errors import BrokenRecordsError
from bayplan.store import keys
from bayplan.store.epochs import StartOverError, current_position, end_epoch

BROKEN_RECORDS = (msgspec.DecodeError, UnicodeDecodeError, BrokenRecordsError)

_ENTRIES_PER_READ = 64
_RECORDS_PER_SCAN = 4000

_decode = msgspec.json.Decoder(Changes).decode

type StreamEntries = list[tuple[bytes, dict[bytes, bytes]]]


@cache
def _page_decoder(table: str) -> msgspec.json.Decoder[list[object]]:
    record: Any = get_args(Changes.__annotations__[table])[1]
    return msgspec.json.Decoder(list[record])


class LogReader:
    def __init__(self, redis: Redis, epoch: str, position: int) -> None:
        self.epoch = epoch
        self.position = position
        self.caught_up = False  # As of the last read.
        self._redis = redis

    @classmethod
    async def open(cls, redis: Redis) -> LogReader | None:
        """Start at the end of the log. Return None if no ingester has begun an epoch."""
        epoch, position, _ = await current_position(redis)
        return cls(redis, epoch, position) if epoch else None

    async def pages(self, tables: Collection[str] = TABLES) -> AsyncIterator[Changes]:
        """Yield changes that add up to these tables as of `position`, which it advances.

        Pages are read at different moments. Entries are whole-record puts and deletes, so all that were
        written meanwhile come last, and mend the tear.
        """
        meanwhile = Changes()
        for name in tables:
            cursor = -1
            while cursor:
                cursor, records = await self._scan(name, max(cursor, 0))
                if not (cursor or records):
                    break
                await self.catch_up(meanwhile)  # Now, before the log is trimmed past us.
                for uid in records.keys() & meanwhile.pods.keys() if name == "pods" else ():
                    del records[uid]  # Its shape may be newer than the page of shapes.
                yield Changes(**{name: records})
        await self.catch_up(meanwhile)
        await self.check_epoch()
        yield Changes(**{name: meanwhile.table(name) for name in tables})

    async def snapshot(self) -> Changes:
        state = Changes()
        async for page in self.pages():
            for name, records in page.tables():
                state.table(name).update(records)
                for key in [key for key, record in records.items() if record is None]:
                    del state.table(name)[key]
        return state

    async def read(self, wait: float = 0.0) -> list[Changes]:
        """Return the next entries, waiting up to `wait` seconds for the first."""
        return (await self.read_with({}, wait))[0]

    async def read_with(
        self, other_streams: dict[str, bytes], wait: float, skip_writer: str = ""
    ) -> tuple[list[Changes], dict[bytes, StreamEntries]]:
        """Like `read`, but read other streams at the same instant, and leave out one writer's entries."""
        streams: dict[Any, Any] = {keys.LOG: f"{self.position}-0", **other_streams}
        reply: Any = await self._redis.xread(streams, _ENTRIES_PER_READ, int(wait * 1000) or None)
        found: dict[bytes, StreamEntries] = dict(reply)
        entries = found.pop(keys.LOG.encode(), [])
        if wait and not reply:
            await self.check_epoch()
        changes = []
        for entry_id, fields in entries:
            if fields.get(b"epoch") != self.epoch.encode():
                raise StartOverError("a new epoch began")
            if entry_id != b"%d-0" % (self.position + 1):
                raise StartOverError("the log was trimmed past this reader")
            self.position += 1
            if fields[b"by"] != skip_writer.encode():
                changes.append(_decode(fields[b"changes"]))
        self.caught_up = len(entries) < _ENTRIES_PER_READ
        return changes, found

    @asynccontextmanager
    async def rebuilding_if_broken(self) -> AsyncIterator[None]:
        """Redis is a cache. If its records make no sense, have it rebuilt rather than decide on a guess."""
        try:
            yield
        except BROKEN_RECORDS as error:
            await end_epoch(self._redis, self.epoch)
            raise StartOverError(f"Redis holds a broken record and will be rebuilt: {error}") from error

    async def catch_up(self, into: Changes) -> None:
        self.caught_up = False
        while not self.caught_up:
            for changes in await self.read():
                into.merge(changes)

    async def _scan(self, table: str, cursor: int) -> tuple[int, dict[str, Any]]:
        page: Any
        cursor, page = await self._redis.hscan(keys.table(table), cursor, count=_RECORDS_PER_SCAN)
        records = _page_decoder(table).decode(b"[%b]" % b",".join(page.values()))
        if len(records) != len(page):
            raise msgspec.DecodeError(f"a value of {table} is not one record")
        return cursor, dict(zip(map(bytes.decode, page), records, strict=True))

    async def check_epoch(self) -> None:
        if (await current_position(self._redis)).epoch != self.epoch:
            raise StartOverError("the epoch ended")
