"""What must hold at any number of workers."""

from collections import Counter

import pytest

from tests.support.manifests import HOST, ZONE, nodes, pinned_to, pod, pods, priority_class, repel, spread
from tests.support.waiting import consistently, eventually

NODES = 240  # Enough that workers plan in parallel until the cluster is nearly full.


@pytest.mark.parametrize("workers", [1, 3, 8])
def test_a_cluster_fills_to_its_last_slot_and_no_further(api, bayplan, workers):
    foreign = [pod(f"foreign-{i}", nodeName=f"n{i:04d}", schedulerName="other") for i in range(10)]
    api.create(*nodes(NODES, cpu=3), *foreign, pod("foreign-waiting", schedulerName="other"))
    untouched = api.pods("foreign")
    bayplan.run(workers)

    pinned = [pod(f"pinned-{i:04d}", affinity=pinned_to(f"n{i:04d}")) for i in range(NODES)]
    api.create(*pinned)
    assert api.until_bound(NODES, "pinned") == {f"pinned-{i:04d}": f"n{i:04d}" for i in range(NODES)}

    slots = 2 * NODES - len(foreign)
    api.create(*pods("fill", slots + 5))
    api.until_bound(slots, "fill")
    eventually(lambda: len(api.waits("fill")) == 5)
    assert len(api.placements("fill")) == slots
    for reason, message in api.waits("fill").values():
        assert reason == "Unschedulable"
        assert message.startswith(f"0/{NODES} nodes are available: {NODES} Insufficient cpu.")

    before = api.placements("fill")
    api.delete(pinned[17])
    after = api.until_bound(slots + 1, "fill", timeout=15)  # Well before the retry that comes each minute.
    assert [after[name] for name in after.keys() - before.keys()] == ["n0017"]
    api.assert_no_overcommit()
    assert api.pods("foreign") == untouched


@pytest.mark.parametrize("workers", [1, 3, 8])
def test_exactly_the_higher_priority_half_binds(api, bayplan, workers):
    api.create(priority_class("high", 100, preemptionPolicy="Never"), *nodes(NODES, cpu=2))
    half = 2 * NODES
    backlog = zip(pods("low", half), pods("high", half, priorityClassName="high"), strict=True)
    api.create(*(each for pair in backlog for each in pair))
    # The binder comes last, so that every worker is on its first roster.
    bayplan.start("ingester")
    for _ in range(workers):
        bayplan.start("scheduler")
    eventually(lambda: bayplan.redis.hlen("bayplan:heartbeats") == workers)
    bayplan.start("binder")
    api.until_bound(half)
    eventually(lambda: len(api.waits("low")) == half, interval=0.5)
    assert len(api.placements("high")) == half
    assert not api.placements("low")


def test_workers_join_and_leave_during_a_backlog(api, bayplan):
    api.create(*nodes(NODES, cpu=6))
    first = bayplan.start_each(workers=1)["workers"][0]
    api.create(*pods("a", 400))
    later = [bayplan.start("scheduler") for _ in range(2)]
    api.create(*pods("b", 400))
    bayplan.until_roster(3)
    first.signal(15)
    api.create(*pods("c", 6 * NODES - 800))
    assert first.stop() == 0
    api.until_bound(6 * NODES)
    bayplan.until_roster(len(later))
    api.assert_no_overcommit()


def test_racing_workers_keep_anti_affinity_and_spread(api, bayplan):
    api.create(*nodes(NODES))
    bayplan.run(workers=4)

    def owned(group):
        owner = {
            "apiVersion": "apps/v1",
            "kind": "ReplicaSet",
            "name": group,
            "uid": group,
            "controller": True,
        }
        return {"ownerReferences": [owner]}

    # Twelve controllers whose pods all repel each other, and twelve whose pods share one spread.
    rivals, shared = [], []
    for index in range(NODES + 24):
        group = f"g{index % 12}"
        apart = {"affinity": repel(HOST, app="rival"), "labels": {"app": "rival", "group": group}}
        even = {
            "topologySpreadConstraints": spread(ZONE, app="even"),
            "labels": {"app": "even", "group": group},
        }
        rivals.append(pod(f"rival-{index}", metadata=owned(f"rival-{group}"), **apart))
        shared.append(pod(f"even-{index}", metadata=owned(f"even-{group}"), **even))
    api.create(*(each for pair in zip(rivals, shared, strict=True) for each in pair))

    zones = Counter(int(node[1:]) % 3 for node in api.until_bound(len(shared), "even").values())
    assert sorted(zones.values()) == [len(shared) // 3] * 3
    api.until_bound(NODES, "rival")
    eventually(lambda: len(api.waits("rival")) == 24)
    consistently(lambda: sorted(Counter(api.placements("rival").values()).values()) == [1] * NODES, 0.5)
