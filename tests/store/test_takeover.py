"""What an ingester and a standby binder may build on, with a real Redis and watches that stay silent."""

import asyncio
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace

import msgspec
import pytest

from bayplan.binder import standby
from bayplan.ingester import ledger, service
from bayplan.kube.client import Reply
from bayplan.model.changes import Changes
from bayplan.model.facts import Pod
from bayplan.runtime.health import Health
from bayplan.runtime.service import Service, race
from bayplan.store import keys, reader
from bayplan.store.connection import connect
from bayplan.store.epochs import current_position
from bayplan.store.writer import LogWriter
from tests.support.machines import cnr
from tests.support.manifests import node


class Api:
    def __init__(self):
        self.uid, self.version, self.items = "first", 100, {}

    async def call(self, _method, url):
        items = self.items | {"namespaces": [{"metadata": {"name": "kube-system", "uid": self.uid}}]}
        found = items.get(url.partition("?")[0].rpartition("/")[2], [])
        page = {"metadata": {"resourceVersion": str(self.version)}, "items": found}
        return Reply(200, msgspec.json.encode(page))

    @asynccontextmanager
    async def stream(self, _url, silence):
        yield await asyncio.Event().wait()


@pytest.fixture
def with_redis(redis_server):
    async def main(test):
        async with connect(redis_server.url) as redis, asyncio.timeout(20):
            await test(redis)

    return lambda test: asyncio.run(main(test))


async def ingest(redis, api):
    config = SimpleNamespace(current=lambda: SimpleNamespace(load_aware=True))
    while True:
        await service._serve_term(Service(None, config, Health(), "me"), redis, api)


async def until_stored(redis, table, count):
    while not await redis.exists(keys.table("sync")) or await redis.hlen(keys.table(table)) != count:
        await asyncio.sleep(0.01)


def test_a_successor_lets_the_loads_of_the_last_ingester_go_stale(with_redis, monkeypatch):
    @with_redis
    async def _(redis):
        api = Api()
        api.items["customnoderesources"] = [cnr("a", load=("1", "1Gi", time.time()))]
        await race(ingest(redis, api), until_stored(redis, "loads", 1))
        monkeypatch.setattr(ledger, "STALE_SECONDS", -1)
        await race(ingest(redis, api), until_stored(redis, "loads", 0))
        assert (await current_position(redis)).relists == 0


@pytest.mark.parametrize(("uid", "version"), [("first", 99), ("second", 101)])
def test_a_restored_or_replaced_cluster_is_listed_again(with_redis, monkeypatch, uid, version):
    monkeypatch.setattr(service, "_RESTORE_SECONDS", 0.01)

    @with_redis
    async def _(redis):
        async def restore():
            await until_stored(redis, "nodes", 1)
            api.uid, api.version, api.items = uid, version, {}
            await until_stored(redis, "nodes", 0)

        api = Api()
        api.items["nodes"] = [node("a")]
        await race(ingest(redis, api), restore())
        assert (await current_position(redis)).relists == 1


@pytest.mark.parametrize("is_broken", [False, True])
def test_a_standby_hands_over_its_state_unless_an_entry_failed(with_redis, monkeypatch, is_broken):
    @with_redis
    async def _(redis):
        loaded, failed, load = asyncio.Event(), asyncio.Event(), standby.load

        async def load_and_tell(*arguments):
            await load(*arguments)
            loaded.set()

        async def end_slowly(*_):
            failed.set()
            await asyncio.Event().wait()

        async def election():
            await loaded.wait()
            if is_broken:
                orphan = Pod("default", "p", "no such shape", "bayplan", node="a")
                await writer.append((await current_position(redis)).epoch, Changes(pods={"p": orphan}))
                await failed.wait()

        monkeypatch.setattr(standby, "load", load_and_tell)
        monkeypatch.setattr(reader, "end_epoch", end_slowly)
        writer, waiting = LogWriter(redis, "ingester", "one"), standby.Standby(redis)
        await writer.campaign()
        await writer.begin_epoch()
        await waiting.until(election())
        assert (waiting.take() is None) == is_broken
