"""The binder's rounds of status writes, against a stub that records them."""

import asyncio
import itertools

import pytest

from bayplan.binder import queue_reporter
from bayplan.binder.journal import Journal
from bayplan.kube.client import ApiError, Reply
from bayplan.model.decisions import Assumption
from tests.support.manifests import node, pod
from tests.support.queues import in_queue, queue
from tests.support.world import World


class Rounds:
    def __init__(self, *manifests):
        self.world, self.status, self._sent, journal = World(*manifests), 200, [], Journal()
        journal.cluster = self.world.cluster
        self.reporter = queue_reporter.QueueReporter(self, journal)

    async def once(self, attempt):
        await attempt()

    async def call(self, method, path, body):
        self._sent.append(path.split("/")[-2])
        if self.status != 200:
            raise ApiError(method, Reply(self.status, b""))

    def next(self):
        """Return the queues that one round writes to."""

        async def run():
            for write in self.reporter._due():
                await self.reporter._write(write)
            await asyncio.sleep(0.001)

        self._sent = []
        asyncio.run(run())
        return self._sent


def test_rounds_are_bounded_and_busy_queues_take_turns():
    names = [f"q{index}" for index in range(119)]
    rounds, written = Rounds(queue("top"), *(queue(name, parent="top") for name in names)), []
    for turn in range(3):
        rounds.world.put(*itertools.chain(*(in_queue(name, [pod(f"{name}-{turn}")]) for name in names)))
        rounds.reporter.notice()
        written.append(rounds.next())
    assert list(map(len, written)) == [50, 50, 50]
    assert set(itertools.chain(*written)) == {"top", *names}


def test_a_decision_is_noticed_and_nothing_is_sent_twice():
    rounds = Rounds(node("n"), queue("a"), queue("b"), *in_queue("a", [pod("p")]))
    assert sorted(rounds.next()) == ["a", "b"]
    rounds.reporter.notice()
    assert rounds.next() == []
    rounds.world.decide("assumed", "p", Assumption("n"))
    assert rounds.next() == ["a"]


@pytest.mark.parametrize(("status", "again"), [(503, ["a"]), (409, [])])
def test_a_failure_is_retried_unless_the_log_will_bring_news(monkeypatch, status, again):
    monkeypatch.setattr(queue_reporter, "RETRY_SECONDS", 0)
    rounds = Rounds(queue("a"))
    rounds.status = status
    assert (rounds.next(), rounds.next()) == (["a"], again)


def test_the_pods_are_not_walked_without_queues_or_without_change(monkeypatch):
    idle, unused = Rounds(queue("a")), Rounds(pod("p"))
    idle.next()
    monkeypatch.setattr(queue_reporter, "view_queues", lambda _: pytest.fail("walked"))
    assert idle.next() == unused.next() == []
