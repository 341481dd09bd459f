import asyncio
from types import SimpleNamespace

import pytest

from bayplan.jobs.overflow import placer
from bayplan.jobs.overflow.lookups import Lookups
from bayplan.overflow.copies import copy_name
from tests.support.manifests import node, pod, resource
from tests.support.overflow import NOW, PEER, original
from tests.support.world import World


@pytest.mark.parametrize(
    ("phase", "pods_made", "fits"), [("started", 0, True), ("started", 1, False), ("sent", 0, False)]
)
def test_a_started_job_holds_room_only_while_its_pods_keep_coming(monkeypatch, phase, pods_made, fits):
    world, greedy = (
        World(resource("v1", "Namespace", "default"), node("only")),
        original(phase, parallelism=50),
    )
    owner = {"ownerReferences": [{"kind": "Job", "name": copy_name(greedy, 1), "controller": True}]}

    async def catch_up():
        return world.cluster

    judge = placer.Placer(SimpleNamespace(catch_up=catch_up)).judge

    def fits_at(seconds):
        monkeypatch.setattr(
            placer, "time", SimpleNamespace(monotonic=lambda: seconds, time=lambda: NOW + seconds)
        )
        ((_, why),) = asyncio.run(judge([original(name="new")], [greedy], PEER, Lookups(None, is_home=True)))
        return not why

    assert not fits_at(0)
    world.put(*[pod("made", metadata=owner)] * pods_made)
    assert not fits_at(299)
    assert fits_at(301) == fits
