"""The server without a browser: its guards, its turns, and what it makes of Redis."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from aiohttp.test_utils import TestClient as Client
from aiohttp.test_utils import TestServer as Server

from bayplan.dashboard.board import MAX_QUESTIONS, Board
from bayplan.dashboard.follower import Follower
from bayplan.dashboard.shelf import MAX_VIEWS, Shelf
from bayplan.dashboard.web import application, is_own_host
from bayplan.model.changes import Changes
from bayplan.model.decisions import Policy
from bayplan.model.facts import Node
from bayplan.model.reports import ShadowReport
from bayplan.runtime.config_file import ConfigFile
from bayplan.runtime.health import Health
from bayplan.runtime.options import Options
from bayplan.runtime.service import Service
from bayplan.store import keys
from bayplan.store.connection import connect
from bayplan.store.epochs import StartOverError, current_position
from bayplan.store.writer import LogWriter, encode
from tests.support.manifests import node, pod
from tests.support.world import World


async def no_history(_):
    return {}


@asynccontextmanager
async def serving(*, on_loopback=True):
    board = Board(no_history, World(node("n"), pod("huge", 9)).cluster)
    async with Client(Server(application(board, Health(), (), on_loopback=on_loopback))) as client:
        yield board, client


async def status_of(request):
    async with request as reply:
        return reply.status


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


@pytest.mark.parametrize(
    ("host", "on_loopback", "elsewhere"),
    [
        ("LOCALHOST:8470", True, True),
        ("127.0.0.1:1", True, True),
        ("[::1]:8470", True, True),
        ("proxy.example", True, True),
        ("192.0.2.1:8470", False, True),
        ("rebound.example:8470", False, False),
        ("127.0.0.1.rebound.example", False, False),
        ("localhost.rebound.example", False, False),
        ("", False, False),
    ],
)
def test_only_its_own_names_reach_it(host, on_loopback, elsewhere):
    assert is_own_host(host, ["Proxy.example"], on_loopback=True) == on_loopback
    assert is_own_host(host, ["Proxy.example"], on_loopback=False) == elsewhere


@pytest.mark.parametrize(("on_loopback", "scrape"), [(True, 421), (False, 200)])
def test_every_reply_is_guarded(on_loopback, scrape):
    foreign = {"Host": "rebound.example"}
    cases = [
        ("GET", "/", {}, 200),
        ("GET", "/healthz", {}, 200),
        ("GET", "/readyz", {}, 503),
        ("GET", "/api/summary", {"Accept-Encoding": "identity"}, 200),
        ("GET", "/api/summary", foreign, 421),
        ("GET", "/metrics", foreign, scrape),
        ("POST", "/api/summary", {}, 405),
        ("GET", "/..%2Fweb.py", {}, 404),
        ("GET", "/api/node?q=absent", {}, 404),
        ("GET", "/api/explain?q=//", {}, 404),
    ]

    async def main():
        async with serving(on_loopback=on_loopback) as (_, client):
            for method, path, headers, status in cases:
                async with client.request(method, path, headers=headers) as reply:
                    assert (path, reply.status) == (path, status)
                    policy = reply.headers["Content-Security-Policy"]
                    assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
                    assert reply.headers["X-Content-Type-Options"] == "nosniff"

    asyncio.run(main())


@pytest.mark.parametrize(("path", "most"), [("explain?q=huge&n=", MAX_QUESTIONS), ("waiting?q=", MAX_VIEWS)])
def test_requests_beyond_the_queue_are_turned_away(path, most):
    async def main():
        async with serving() as (board, client):
            async with board.turn:
                paths = [f"/api/{path}{index}" for index in range(most + 1)]
                asked = [asyncio.create_task(status_of(client.get(each))) for each in paths]
                assert await next(asyncio.as_completed(asked)) == 503
            assert sorted(await asyncio.gather(*asked)) == [*[200] * most, 503]
            assert await status_of(client.get("/api/explain?q=huge")) == 200

    asyncio.run(main())


def test_viewers_share_a_view_until_it_is_stale():
    shelf, builds = Shelf(), []

    async def build():
        builds.append(None)

    async def main():
        await asyncio.gather(*(shelf.get("view", build) for _ in range(5)))
        assert len(builds) == 1
        while len(builds) == 1:
            await asyncio.sleep(0.05)
            await shelf.get("view", build)

    asyncio.run(main())


@asynccontextmanager
async def following(url, *manifests):
    """A log that no binder has written to."""
    async with connect(url) as redis:
        writer, board = LogWriter(redis, "ingester", "test"), Board(no_history)
        await writer.campaign()
        await writer.begin_epoch()
        epoch = (await current_position(redis)).epoch
        for changes in World(*manifests).log:
            if not changes.control:
                await writer.append(epoch, changes)
        follower = Follower(Service(Options(url), ConfigFile(None), Health()), redis, board)
        task = asyncio.create_task(follower.follow())
        await until(lambda: board.cluster.sync)
        yield board, redis, lambda changes: writer.append(epoch, changes), task
        task.cancel()
        await asyncio.wait([task])


def test_the_fold_waits_for_whoever_is_using_the_cluster(redis_server):
    async def main():
        async with following(redis_server.url, node("a")) as (board, _, append, _):
            batches, board.flow.note = [], lambda changes, *_: batches.append(changes)
            async with board.turn:
                for name in "bc":  # By the second, the fold has had every chance at the first.
                    await append(entry := Changes(nodes={name: Node()}))
                    await until(lambda entry=entry: entry in batches)
                assert list(board.cluster.nodes.records) == ["a"]
            await until(lambda: "c" in board.cluster.nodes.records)

    asyncio.run(main())


def test_without_a_binder_the_shadow_says_whose_pods_count(redis_server):
    async def main():
        async with following(redis_server.url, pod("p", schedulerName="other")) as (board, redis, _, _):
            assert (await board.summary()).waiting == 0
            await redis.set(keys.SHADOW, encode(ShadowReport(0, Policy(frozenset({"other"})))))
            await until(lambda: board.cluster.is_ours(board.cluster.pods["p"]))
            assert (await board.summary()).waiting == 1

    asyncio.run(main())


def test_a_broken_record_is_reported_and_left_to_the_services(redis_server):
    async def main():
        async with following(redis_server.url) as (board, redis, append, task):
            await append(Changes(nodes={"n": "nonsense"}))
            with pytest.raises(StartOverError):
                await task
            assert board.outage == "Redis holds a broken record"
            assert (await current_position(redis)).epoch

    asyncio.run(main())
