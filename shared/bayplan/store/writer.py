"""Writing to the log, which only the active ingester and the active binder may do."""

import secrets
from typing import Literal

import msgspec
from redis.asyncio import Redis

from bayplan.model.changes import TABLES, Changes
from bayplan.store import keys, scripts
from bayplan.store.epochs import StartOverError

LEADER_SECONDS = 4.0
MAX_LOG_BYTES = 32 * 2**20
MAX_LOG_ENTRIES = 20_000

encode = msgspec.json.Encoder(order="deterministic").encode


class LogWriter:
    """One term of one role. Its token fences it off once anyone, this process included, begins another."""

    def __init__(self, redis: Redis, role: Literal["ingester", "binder"], identity: str) -> None:
        self.token = f"{identity}/{secrets.token_hex(4)}"
        self._redis = redis
        self._role = role
        self._identity = identity
        self._lead = redis.register_script(scripts.LEAD)
        self._append = redis.register_script(scripts.APPEND)

    async def campaign(self, *, force: bool = False) -> str:
        """Begin the term unless another process leads. Return who leads."""
        return await self._ask("force" if force else "vacant")

    async def renew(self) -> None:
        if not await self._ask("renew"):
            raise StartOverError(f"Redis was emptied, or another {self._role} took over")

    async def resign(self) -> None:
        resign = self._redis.register_script(scripts.RESIGN)
        await resign([keys.META, keys.leader(self._role)], [self._role, self.token])

    async def begin_epoch(self) -> None:
        """Empty Bayplan's keys and begin an epoch, unless one is in progress."""
        doomed = [keys.META, keys.LOG, keys.PLANS, keys.OVERVIEW, *map(keys.table, TABLES)]
        await self._redis.register_script(scripts.BEGIN_EPOCH)(doomed, [self.token, secrets.token_hex(8)])

    async def append(self, epoch: str, changes: Changes) -> int:
        """Update the tables and log the entry, as one step. Return its sequence number."""
        touched = [keys.META, keys.LOG]
        tables, updates = dict(changes.tables()), list[str | bytes | int]()
        for name, records in tables.items():
            touched.append(keys.table(name))
            puts: list[str | bytes] = []
            deletes = []
            for key, record in records.items():
                if record is None:
                    deletes.append(key)
                else:
                    puts += (key, encode(record))
            updates += (len(puts), len(deletes), *puts, *deletes)
        entry = encode(tables)
        arguments = [self._role, self.token, epoch, MAX_LOG_BYTES, MAX_LOG_ENTRIES, entry, *updates]
        if not (sequence := await self._append(touched, arguments)):
            raise StartOverError(f"the epoch ended, or another {self._role} took over")
        return int(sequence)

    async def _ask(self, mode: str) -> str:
        arguments: list[str | int] = [
            self._role,
            self._identity,
            self.token,
            int(LEADER_SECONDS * 1000),
            mode,
        ]
        holder: bytes = await self._lead([keys.META, keys.leader(self._role)], arguments)
        return holder.decode()
