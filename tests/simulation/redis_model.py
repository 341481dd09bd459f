"""A model of the Redis commands and Lua scripts that the services use, and of the way to the server."""

import copy
from collections import defaultdict
from contextlib import nullcontext
from functools import partial

from redis.exceptions import ConnectionError as RedisConnectionError

from bayplan.store import keys, scripts
from tests.simulation.kernel import ViolationError, resolve

_SCRIPTS = {
    getattr(scripts, name): name.lower()
    for name in ("ROTATE", "LEAD", "RESIGN", "BEGIN_EPOCH", "END_EPOCH", "APPEND")
}


def _bytes(value):
    return value if isinstance(value, bytes) else str(value).encode()


class RedisModel:
    """Every key is a dict. That of a stream maps entry numbers to fields."""

    def __init__(self, kernel, dice, name):
        self.name = name
        self.down_until = 0.0
        self._kernel = kernel
        self._data = defaultdict(dict)
        self._replication_id = 0
        self._blocked = {}  # Future: the streams that it waits for, and its count.
        self._page = dice.pick(4, 1000, 1000)
        self._log_length = dice.pick(5, 1000, 1000, 1000)

    def flush(self):
        self._data = defaultdict(dict)

    def fail_over(self, lag, outage):
        """A replica takes over that has missed the next `lag` seconds."""
        replica = defaultdict(dict, {key: copy.copy(value) for key, value in self._data.items()})

        def promote():
            self._data, self._replication_id = replica, self._replication_id + 1
            self.go_down(outage)

        self._kernel.after(lag, promote)

    def go_down(self, seconds):
        self.down_until = self._kernel.now + seconds
        while self._blocked:
            resolve(self._blocked.popitem()[0], RedisConnectionError("connection closed"))

    def hset(self, key, field=None, value=None, mapping=None):
        self._data[key] |= {_bytes(name): each for name, each in (mapping or {field: value}).items()}

    def hdel(self, key, field):
        self._data[key].pop(_bytes(field), None)

    def hgetall(self, key):
        return dict(self._data[key])

    def hget(self, key, field):
        return self.hmget(key, field)[0]

    def hmget(self, key, *fields):
        return [value and _bytes(value) for value in map(self._data[key].get, fields)]

    def info(self, *sections):
        return {"role": "master", "master_replid": self._replication_id, "evicted_keys": 0}

    def transact(self, commands):
        return [getattr(self, command)(*args) for command, *args in commands]

    def hincrby(self, key, field):
        count = self._data[key][field] = self._data[key].get(field, 0) + 1
        return count

    def hscan(self, key, cursor, count):
        """The cursor is the last field returned, so whatever stays through a scan is seen."""
        table = self._data[key]
        rest = [field for field in sorted(table) if int.from_bytes(field.ljust(99)) > cursor]
        page = {field: table[field] for field in rest[: self._page]}
        return int.from_bytes(max(page).ljust(99)) if len(rest) > len(page) else 0, page

    def set(self, key, value, ex):
        """Only people read what is set."""

    def xadd(self, key, fields, maxlen, approximate):
        self._add(key, next(self._kernel.numbers), fields, maxlen)

    def xtrim(self, key, maxlen, approximate):
        stream = self._data[key]
        while len(stream) > maxlen:
            del stream[next(iter(stream))]

    def xread(self, streams, count):
        found = []
        for key, last in streams.items():
            stream, after = self._data[key], int(_bytes(last).partition(b"-")[0])
            if stream and next(reversed(stream)) > after:
                found.append((key.encode(), [(b"%d-0" % n, stream[n]) for n in stream if n > after][:count]))
        return found

    def block(self, future, streams, count, seconds):
        self._blocked[future] = (streams, count)
        self._kernel.after(seconds, self._unblock, future, [])

    def _unblock(self, future, found):
        if self._blocked.pop(future, None):
            resolve(future, found)

    def _add(self, key, number, fields, most):
        self._data[key][number] = {name.encode(): _bytes(value) for name, value in fields.items()}
        self.xtrim(key, most, False)
        for future, request in list(self._blocked.items()):
            if key in request[0] and (found := self.xread(*request)):
                self._unblock(future, found)

    @property
    def _origin(self):
        return f"{keys.VERSION}/{self._replication_id}/0"

    def _live_epoch(self):
        meta = self._data[keys.META]
        return meta.get("epoch") if meta.get("origin") == self._origin else None

    def rotate(self, touched, arguments):
        """The history never gets that long."""

    def lead(self, touched, arguments):
        (meta, leader), (role, identity, token, milliseconds, mode) = (
            map(self._data.__getitem__, touched),
            arguments,
        )
        if mode == "vacant" and leader.get("until", 0) > self._kernel.now and leader["holder"] != identity:
            return leader["holder"].encode()
        if mode == "renew" and meta.get(role) != token:
            return b""
        leader |= {"holder": identity, "until": self._kernel.now + milliseconds / 1000}
        meta[role] = token
        return identity.encode()

    def resign(self, touched, arguments):
        (meta, leader), (role, token) = map(self._data.__getitem__, touched), arguments
        if meta.get(role) == token:
            del meta[role]
            leader.clear()

    def begin_epoch(self, touched, arguments):
        token, epoch = arguments
        if self._data[keys.META].get("ingester") == token and not self._live_epoch():
            for key in touched:
                self._data.pop(key, None)
            self._data[keys.META] = {"ingester": token, "epoch": epoch, "origin": self._origin}

    def end_epoch(self, touched, arguments):
        if arguments == [self._live_epoch()]:
            raise ViolationError("a service found a broken record, though nothing here corrupts one")

    def append(self, touched, arguments):
        role, token, epoch, _, _, changes, *rest = arguments
        if self._data[keys.META].get(role) != token or self._live_epoch() != epoch:
            return 0
        rest = iter(rest)
        for table in map(self._data.__getitem__, touched[2:]):
            puts, deletes = next(rest), next(rest)
            table.update((next(rest).encode(), next(rest)) for _ in range(puts // 2))
            for _ in range(deletes):
                table.pop(next(rest).encode(), None)
        sequence = self.hincrby(keys.META, "sequence")
        self._kernel.note(self.name, f"{sequence} by {token}: {changes.decode()}")
        self._add(keys.LOG, sequence, {"changes": changes, "epoch": epoch, "by": token}, self._log_length)
        return sequence


class _Pipeline:
    def __init__(self, send):
        self._commands = []
        self.execute = partial(send, self._commands)

    def __getattr__(self, command):
        return lambda *args: self._commands.append((command, *args))


class RedisClient:
    """One process's connections."""

    def __init__(self, kernel, network, server, process):
        self._kernel = kernel
        self._network = network
        self._server = server
        self._process = process

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        pass

    def pipeline(self):
        return nullcontext(_Pipeline(self.transact))

    def register_script(self, script):
        return partial(self._send, getattr(self._server, _SCRIPTS[script]))

    def __getattr__(self, command):
        return partial(self._send, getattr(self._server, command))

    async def xread(self, streams, count, block):
        return await self._send(self._server.xread, streams, count, block=block)

    async def _send(self, command, *args, block=None, **options):
        if self._process.is_dead or self._kernel.now < self._server.down_until:
            raise RedisConnectionError("connection refused")
        future, delay = self._process.create_future(), self._network.latency()
        if self._network.breaks_redis_call(command.__name__):
            self._kernel.note(self._process.name, f"loses the reply to {command.__name__}")
            self._kernel.after(delay, resolve, future, RedisConnectionError("connection reset"))
            delay = self._network.lateness()
        self._kernel.after(delay, self._arrive, future, command, args, options, block)
        return await future

    def _arrive(self, future, command, args, options, block):
        reply = command(*args, **options)
        if block and not reply:
            self._server.block(future, *args, block / 1000)
        elif delay := self._network.reply_delay():
            self._kernel.after(delay, resolve, future, reply)
        else:
            resolve(future, reply)
