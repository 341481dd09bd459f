"""A control plane's etcd, behind the API server's back. That is ten times as fast as going through it."""

import asyncio
import re
from base64 import b64decode, b64encode
from itertools import batched

import aiohttp
import msgspec

_MOST_OPERATIONS = 64  # A transaction of full-size pods must stay under etcd's 1.5 MiB.
_AT_ONCE = 32  # Fewer than the pool has connections, so that a question about the revision need not wait.
_KEYS_PER_PAGE = 10_000
_SERVERS_OWN = re.compile(r"/apiserver-|/services/specs/default/kubernetes$|/ipaddresses/10\.96\.0\.1$")


class Etcd:
    def __init__(self, socket):
        connector = aiohttp.UnixConnector(str(socket))
        self._session = aiohttp.ClientSession("http://localhost", connector=connector, raise_for_status=True)

    async def aclose(self):
        await self._session.close()

    async def revision(self):
        """Every reply carries it, even one about a key that does not exist."""
        return _revision_of(await self._ask("range", key=_wire("\0"), serializable=True))

    async def compact(self, revision):
        await self._ask("compaction", revision=revision, physical=True)

    async def last_writes(self, prefix, revision=0):
        """The revision of each key with that prefix, now or at `revision`."""
        first, end, found = prefix, prefix[:-1] + chr(ord(prefix[-1]) + 1), {}
        while True:  # etcd refuses to give 150,000 keys in one reply.
            page = {"key": _wire(first), "range_end": _wire(end), "limit": _KEYS_PER_PAGE}
            reply = await self._ask("range", **page, revision=revision, keys_only=True)
            found |= {b64decode(kv["key"]).decode(): int(kv["mod_revision"]) for kv in reply.get("kvs", ())}
            if not reply.get("more"):
                return found
            first, revision = max(found) + "\0", revision or _revision_of(reply)

    async def changes(self, prefix, revision):
        """The keys that were added since then, and those changed or deleted."""
        then, now = await self.last_writes(prefix, revision), await self.last_writes(prefix)
        keys = [key for key in then | now if then.get(key) != now.get(key) and not _SERVERS_OWN.search(key)]
        return [key for key in keys if key not in then], [key for key in keys if key in then]

    async def write(self, *, delete=(), restore=(), as_of=0, is_watched=False):
        """Return the revision of the last write, or 0 if there was nothing to do.

        A watch that is cut off within a transaction resumes after it, so watched keys are written singly.
        """
        olds = await self._transact(
            [{"request_range": {"key": _wire(k), "revision": as_of}} for k in restore]
        )
        found = (each["response_range"]["kvs"][0] for reply in olds for each in reply["responses"])
        operations = [{"request_delete_range": {"key": _wire(key)}} for key in delete]
        operations += [{"request_put": {"key": each["key"], "value": each["value"]}} for each in found]
        if not is_watched:
            return max(map(_revision_of, await self._transact(operations)), default=0)
        replies = []
        for some in batched(operations, _AT_ONCE, strict=False):
            replies += await asyncio.gather(*(self._ask("txn", success=[each]) for each in some))
        return max(map(_revision_of, replies), default=0)

    async def _transact(self, operations):
        batches = batched(operations, _MOST_OPERATIONS, strict=False)
        return [await self._ask("txn", success=batch) for batch in batches]

    async def _ask(self, verb, **request):
        async with self._session.post(f"/v3/kv/{verb}", data=msgspec.json.encode(request)) as reply:
            return msgspec.json.decode(await reply.read())


def _revision_of(reply):
    return int(reply["header"]["revision"])


def _wire(key):
    return b64encode(key.encode()).decode()
