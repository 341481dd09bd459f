"""The evictor, against a stub that answers evictions from a script."""

import asyncio
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from bayplan.binder.backoff import Backoffs
from bayplan.binder.evictor import Evictor
from bayplan.binder.journal import Journal
from bayplan.binder.slow_calls import SlowCalls
from bayplan.kube.client import Reply
from bayplan.model.decisions import Eviction
from tests.support.gangs import gang
from tests.support.manifests import node, pod
from tests.support.world import World


def carry_out(world, *failures):
    """Evict for the pod `urgent`. The first evictions get these replies."""
    replies, journal = iter(failures), Journal()
    journal.cluster = world.cluster

    async def send(_method, path, *_):
        return next(replies, Reply(201, b"{}")) if "/eviction" in path else Reply(200, b"{}")

    async def run():
        calls = SlowCalls(SimpleNamespace(send=send), SimpleNamespace(until_trusted=lambda: asyncio.sleep(0)))
        evictor = Evictor(calls, journal, Mock(), Backoffs(journal), Mock())
        await evictor._evict_all("urgent", list(world.cluster.evictions))
        return evictor

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("message", "goes_on"),
    [
        (b"etcdserver: request timed out", True),
        (b"This pod has more than one PodDisruptionBudget, which the eviction subresource does not", False),
        (b"Internal error occurred: failed calling webhook", False),
    ],
)
def test_the_room_stays_held_while_an_eviction_that_got_500_may_land(message, goes_on):
    world = World(node("a", cpu=1), pod("low", nodeName="a"), pod("urgent", priority=10)).settle()
    carry_out(world, Reply(500, message))
    assert ("urgent" in world.cluster.holds, "low" in world.cluster.evictions) == (goes_on, goes_on)


@pytest.mark.parametrize("is_marked", [True, False])
def test_a_gang_that_the_last_binder_began_to_evict_is_handed_to_the_rollback(is_marked):
    left, _gone = gang("half", 2, nodeName="a")
    mark = {"type": "DisruptionTarget", "status": str(is_marked), "reason": "PreemptionOfGang"}
    world = World(node("a"), left | {"status": {"phase": "Running", "conditions": [mark]}})
    (uid,), (key,) = world.cluster.pods, world.cluster.gangs
    world.decide("evictions", uid, Eviction("urgent", uid))  # Inherited, for a pod that has gone since.
    assert carry_out(world).half_evicted == ({key} if is_marked else set())
    assert not world.cluster.evictions


@pytest.mark.parametrize(("failures", "is_watched"), [((), True), ((Reply(403, b""),), False)])
def test_the_rollback_watches_a_gang_once_its_last_member_is_really_evicted(failures, is_watched):
    members = gang("g", 2, nodeName="a")
    world = World(node("a", cpu=2), *members, pod("urgent", 2, priority=10)).settle()
    _, for_another = world.cluster.evictions
    world.decide("evictions", for_another, Eviction("another", for_another))
    assert bool(carry_out(world, *failures).half_evicted) == is_watched
