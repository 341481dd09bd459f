"""The log on a real Redis."""

import asyncio
import random

import pytest

from bayplan.cluster.state import Cluster
from bayplan.model.changes import Changes
from bayplan.model.facts import Namespace
from bayplan.store import keys, reader, writer
from bayplan.store.connection import connect
from bayplan.store.epochs import StartOverError, current_position
from bayplan.store.reader import LogReader
from bayplan.store.writer import LogWriter
from tests.support.manifests import pod
from tests.support.world import World


@pytest.fixture
def with_log(redis_server):
    """Run a coroutine function with a connection, the ingester's writer and the epoch."""

    async def main(test):
        async with connect(redis_server.url) as redis:
            ingester = LogWriter(redis, "ingester", "one")
            await ingester.campaign()
            await ingester.begin_epoch()
            await test(redis, ingester, (await current_position(redis)).epoch)

    return lambda test: asyncio.run(main(test))


def entry(**labels):
    return Changes(
        namespaces={key: None if text is None else Namespace(text) for key, text in labels.items()}
    )


def test_entries_arrive_whole_and_in_order(with_log):
    @with_log
    async def _(redis, ingester, epoch):
        follower = await LogReader.open(redis)
        entries = [
            entry(**{'odd "key"\\/é\n': "a"}, b="null"),
            entry(b=None),
            entry(**{f"k{i}": "" for i in range(9000)}),
        ]
        assert [await ingester.append(epoch, each) for each in entries] == [1, 2, 3]
        assert await follower.read() == entries
        assert await redis.hlen(keys.table("namespaces")) == 9001


@pytest.mark.parametrize("seed", range(3))
def test_a_snapshot_taken_during_writes_is_not_torn(with_log, monkeypatch, seed):
    monkeypatch.setattr(reader, "_RECORDS_PER_SCAN", 20)

    @with_log
    async def _(redis, ingester, epoch):
        rng, history = random.Random(seed), [{}]

        async def write(changed):
            changes = entry(
                **{f"k{rng.randrange(2000)}": rng.choice([None, str(len(history))]) for _ in range(changed)}
            )
            history.append(
                {key: record for key, record in (history[-1] | changes.namespaces).items() if record}
            )
            await ingester.append(epoch, changes)

        await write(3000)
        follower = await LogReader.open(redis)
        snapshot = asyncio.create_task(follower.snapshot())
        while not snapshot.done():
            await write(20)
        assert follower.position > 10
        assert snapshot.result().namespaces == history[follower.position]


def test_the_log_is_bounded_and_a_reader_left_behind_starts_over(with_log, monkeypatch):
    monkeypatch.setattr(writer, "MAX_LOG_BYTES", 5000)

    @with_log
    async def _(redis, ingester, epoch):
        follower = await LogReader.open(redis)
        for _ in range(20):
            await ingester.append(epoch, entry(a="x" * 1000))
        assert await redis.xlen(keys.LOG) == 4
        with pytest.raises(StartOverError, match="trimmed"):
            await follower.read()


def test_a_replaced_writer_is_fenced_off(with_log):
    @with_log
    async def _(redis, ingester, epoch):
        rival = LogWriter(redis, "ingester", "two")
        assert await rival.campaign() == "one"
        await redis.delete(keys.leader("ingester"))
        assert await rival.campaign() == "two"
        for attempt in (ingester.append(epoch, entry(a="1")), ingester.renew()):
            with pytest.raises(StartOverError):
                await attempt
        assert await rival.append(epoch, entry(a="2")) == 1


ENDINGS = {
    "a flush": lambda redis: redis.flushall(),
    "a failover": lambda redis: redis.execute_command("REPLICAOF", "NO", "ONE"),
    "another key version": lambda redis: redis.hset(keys.META, "origin", "0/older"),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_epoch_ends_with(with_log, ending):
    @with_log
    async def _(redis, ingester, epoch):
        follower = await LogReader.open(redis)
        await ingester.append(epoch, entry(stale="1"))
        await follower.read()
        if ending == "a failover":
            await redis.execute_command("REPLICAOF", "127.0.0.1", "0")  # Port 0: it never connects.
        await ENDINGS[ending](redis)
        assert await LogReader.open(redis) is None
        for attempt in (ingester.append(epoch, entry(a="1")), follower.read(0.01)):
            with pytest.raises(StartOverError):
                await attempt

        await ingester.campaign()
        await ingester.begin_epoch()
        fresh = await LogReader.open(redis)
        assert fresh.epoch != epoch
        assert await fresh.snapshot() == Changes()


@pytest.mark.parametrize("seed", range(3))
def test_pages_never_bring_a_pod_before_its_shape(with_log, monkeypatch, seed):
    monkeypatch.setattr(reader, "_RECORDS_PER_SCAN", 10)

    @with_log
    async def _(redis, ingester, epoch):
        rng, world, loaded = random.Random(seed), World(workers=0), Cluster()

        async def write(count):
            world.put(*(pod(f"p{rng.randrange(300)}", f"{rng.randrange(10**6)}m") for _ in range(count)))
            await ingester.append(epoch, world.log[-1])

        await write(600)
        async for page in (await LogReader.open(redis)).pages():
            loaded.apply(page)
            expected = dict(world.cluster.pods), dict(world.cluster.shapes)
            await write(20)
        assert (loaded.pods, loaded.shapes) == expected


def test_nothing_is_written_between_epochs(with_log):
    @with_log
    async def _(redis, ingester, epoch):
        await redis.hset(keys.META, "origin", "another server")
        with pytest.raises(StartOverError):
            await ingester.append((await current_position(redis)).epoch, entry(a=""))
