"""Real servers and Sentinels. The tests make each failover themselves, so that none waits for an election."""

import asyncio
import os
import signal
from contextlib import ExitStack, closing

import pytest
from redis.exceptions import ConnectionError, RedisError, ResponseError

from bayplan.model.changes import Changes
from bayplan.model.errors import BayplanError
from bayplan.model.facts import Namespace
from bayplan.runtime.first_contact import check_redis
from bayplan.runtime.options import Options
from bayplan.store import sentinels
from bayplan.store.connection import connect, connect_blocking
from bayplan.store.epochs import StartOverError, current_position
from bayplan.store.reader import LogReader
from bayplan.store.writer import LogWriter
from tests.deploy.machine import LOOPBACK, Machine
from tests.support.waiting import eventually

ENTRY = Changes(namespaces={"default": Namespace("")})


class Server:
    def __init__(self, machine, directory, config, *arguments):
        self.port = machine.free_port()
        self.url = f"redis://{LOOPBACK}:{self.port}"
        (file := directory / f"{self.port}.conf").write_text(f"bind {LOOPBACK}\nport {self.port}\n{config}")
        self.daemon = machine.start(str(self.port), ["redis-server", file, *arguments], {})
        self.client = connect_blocking(self.url)
        self.daemon.wait_until(self._answers, interval=0.005)

    def _answers(self):
        try:
            return self.client.ping()
        except ConnectionError:
            return False

    def name_as_master(self, server):
        if self.client.sentinel_masters():
            self.client.execute_command("SENTINEL", "REMOVE", "set")
        self.client.execute_command("SENTINEL", "MONITOR", "set", LOOPBACK, server.port, 9)  # Never a quorum.


@pytest.fixture
def start(scratch, monkeypatch):
    monkeypatch.setattr(sentinels, "_TRUST_SECONDS", 0)
    with closing(Machine(scratch)) as machine, ExitStack() as clients:

        def start_one(*arguments):
            config = "" if arguments else 'save ""\nrepl-diskless-sync-delay 0\nrepl-diskless-load swapdb\n'
            server = Server(machine, scratch, config, *arguments)
            clients.enter_context(server.client)
            return server

        yield start_one


def watched(start, *masters):
    """Start a Sentinel for each of these, which it takes for the master. Return them and their URL."""
    watchers = [start("--sentinel") for _ in masters]
    for watcher, master in zip(watchers, masters, strict=True):
        watcher.name_as_master(master)
    return watchers, f"redis+sentinel://{','.join(f'{LOOPBACK}:{each.port}' for each in watchers)}/set"


async def begin(redis):
    writer = LogWriter(redis, "ingester", "one")
    await writer.campaign()
    await writer.begin_epoch()
    return writer, (await current_position(redis)).epoch


def test_clients_leave_a_cut_off_master_and_its_lost_writes_end_the_epoch(start):
    old, new = start(), start()
    new.client.replicaof(LOOPBACK, old.port)
    eventually(lambda: new.client.info()["master_link_status"] == "up")
    watchers, url = watched(start, old, old, old)

    async def main(blocking):
        async with connect(url) as redis:
            writer, epoch = await begin(redis)
            reader = await LogReader.open(redis)
            await writer.append(epoch, ENTRY)
            eventually(lambda: new.client.xlen("bayplan:log") == 1)
            new.client.replicaof("NO", "ONE")
            assert await writer.append(epoch, ENTRY) == 2  # Acknowledged, and lost.
            assert (len(await reader.read()), blocking.xlen("bayplan:log")) == (2, 2)

            for watcher in watchers[1:]:  # The first is cut off with the old master, and both still answer.
                watcher.name_as_master(new)
            assert blocking.xlen("bayplan:log") == 1
            with pytest.raises(StartOverError):
                await writer.append(epoch, ENTRY)
            with pytest.raises(StartOverError):
                await reader.read(wait=0.01)
            assert (await begin(redis))[1] not in (epoch, "")
            assert (old.client.xlen("bayplan:log"), new.client.xlen("bayplan:log")) == (2, 0)

    with connect_blocking(url) as blocking:
        asyncio.run(main(blocking))


def test_a_silent_sentinel_is_passed_over_and_a_minority_is_not_believed(start):
    master = start()
    watchers, url = watched(start, master, master, master)
    with connect_blocking(url) as client:
        os.kill(watchers[0].daemon.pid, signal.SIGSTOP)
        assert client.ping()
        os.kill(watchers[0].daemon.pid, signal.SIGCONT)
        for watcher in watchers[1:]:
            watcher.client.execute_command("SENTINEL", "REMOVE", "set")
        with pytest.raises(ConnectionError, match="no 2 of the Sentinels name the same master"):
            client.ping()


def test_without_sentinels_a_demoted_master_is_refused_and_the_connection_dropped(start):
    server, other = start(), start()

    async def main(blocking):
        async with connect(server.url) as redis:
            writer, epoch = await begin(redis)
            server.client.replicaof(LOOPBACK, other.port)
            for attempt in (lambda: writer.append(epoch, ENTRY), lambda: current_position(redis)):
                connection = await redis.client_id()
                with pytest.raises(RedisError, match="replica"):
                    await attempt()
                assert await redis.client_id() != connection
        connection = blocking.client_id()
        with pytest.raises(RedisError, match="replica"):
            blocking.set("key", "value")
        assert blocking.client_id() != connection

    with connect_blocking(server.url) as blocking:
        asyncio.run(main(blocking))


@pytest.mark.parametrize("policy", ["allkeys-lru", "volatile-ttl"])
def test_an_evicting_policy_is_refused_whenever_it_comes(redis_server, policy):
    async def main():
        async with connect(redis_server.url) as redis:
            _, epoch = await begin(redis)
            reader = await LogReader.open(redis)
            await redis.config_set("maxmemory-policy", policy)
            assert await reader.read(wait=0.01) == []  # Without a limit it evicts nothing.
            await redis.config_set("maxmemory", "1gb")
            with pytest.raises(ResponseError, match=f"now {policy}, to noeviction"):
                await reader.read(wait=0.01)
            with pytest.raises(BayplanError, match=policy):
                await check_redis(Options(redis_server.url, redis_wait=600))
            await redis.config_set("maxmemory-policy", "noeviction")
            assert (await current_position(redis)).epoch == epoch

    asyncio.run(main())


def test_an_eviction_between_two_checks_ends_the_epoch(redis_server):
    async def main():
        async with connect(redis_server.url) as redis:
            writer, epoch = await begin(redis)
            await redis.set("lapsing", "value", ex=600)
            await redis.config_set("maxmemory-policy", "volatile-lru", "maxmemory", "1")
            await redis.ping()
            await redis.config_set("maxmemory-policy", "noeviction", "maxmemory", "0")
            assert not (await current_position(redis)).epoch
            with pytest.raises(StartOverError):
                await writer.append(epoch, ENTRY)
            writer, epoch = await begin(redis)
            assert await writer.append(epoch, ENTRY) == 1

    asyncio.run(main())


def test_the_wait_for_redis_ends_when_it_comes_up_or_time_runs_out(redis_server, caplog):
    async def main():
        with pytest.raises(BayplanError, match="cannot use Redis"):
            await check_redis(Options(redis_server.url, redis_wait=0.1))
        caplog.clear()
        waiting = asyncio.create_task(check_redis(Options(redis_server.url, redis_wait=600)))
        while "waiting for Redis" not in caplog.text:
            await asyncio.sleep(0.01)
        redis_server.start()
        await waiting

    redis_server.kill()
    asyncio.run(main())
