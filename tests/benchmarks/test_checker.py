"""The fault harness's judge objects to each broken promise, and to nothing in a history that keeps it."""

import pytest

from benchmarks.faults.checker import GANG_SIZE, QUEUE, Checker
from tests.support.groups import controlled_by
from tests.support.manifests import HOST, ZONE, node, pod, repel, spread
from tests.support.queues import queue

NODES = [node("a", "z1", cpu=3), node("b", "z2", cpu=3)]
NODES.append(node("tainted", taints=[{"key": "keep-out", "effect": "NoSchedule"}]))
QUEUES = [queue("parent", limit={"cpu": "2"}), queue("x", parent="parent"), queue("y", parent="parent")]
WEB = {"app": "web"}
EVICTED = {"conditions": [{"type": "DisruptionTarget", "reason": "EvictionByEvictionAPI"}]}


def on(where, name, cpu=1, status=None, **options):
    return pod(name, cpu, nodeName=where, **options) | {"status": status or {}}


def member(where, name, cpu=1):
    return on(where, name, cpu, metadata=controlled_by("job", "Job") | {"annotations": {GANG_SIZE: "2"}})


def spreading(*places):
    rule = spread(ZONE, **WEB)
    return [on(at, f"p{i}", labels=WEB, topologySpreadConstraints=rule) for i, at in enumerate(places)]


def preemption(nominated="a", priority=1):
    nominee = on(None, "urgent", 3, {"nominatedNodeName": nominated}, priority=priority)
    return [on("a", "victim"), nominee, on("a", "victim", 1, EVICTED), on("b", "urgent", 3)]


def in_queues(cpu):
    return [on("a", "p", labels={QUEUE: "x"}), on("b", "q", cpu, labels={QUEUE: "y"})]


def repelling(where):
    return [on("a", "p", affinity=repel(HOST, **WEB)), on(where, "q", labels=WEB)]


BIG, DONE = on("a", "p", 3), on("a", "p", 3, {"phase": "Succeeded"})
FULL = [BIG, on("b", "q", 2)]
CASES = [
    ("overcommits cpu", [BIG, on("a", "q"), DONE], [BIG, DONE, on("a", "q")]),
    ("node selector", [on("a", "p", nodeSelector={ZONE: "z2"})], [on("b", "p", nodeSelector={ZONE: "z2"})]),
    ("taint", [on("tainted", "p")], [on("tainted", "p", tolerations=[{"key": "keep-out"}])]),
    ("anti-affinity", repelling("a"), repelling("b")),
    ("is spread [0, 2]", spreading("a", "a"), spreading(None, None, None) + spreading("a", "a", "b")),
    ("limit of queue parent", in_queues(2), in_queues(1)),
    ("without a beneficiary", preemption(nominated="b"), preemption()),
    ("without a beneficiary", preemption(priority=0), preemption()),
    ("room was made", [on("b", "q", 3), *preemption()[:3]], preemption()),
    ("partly bound", [member("a", "p")], [member("a", "p"), member("b", "q")]),
    ("fits on b", [*FULL, on(None, "r")], [*FULL, on(None, "r", 2)]),
    ("gang job waits", [member(None, "r"), member(None, "s")], [*FULL, member(None, "r"), member(None, "s")]),
]


def verdict(history):
    checker = Checker(NODES, QUEUES)
    for manifest in history:
        checker.observe(manifest, now=0)
    return [*checker.violations, *checker.unfinished_business([])]


@pytest.mark.parametrize(("words", "broken", "kept"), CASES, ids=[case[0] for case in CASES])
def test_it_objects_to(words, broken, kept):
    (violation,) = verdict(broken)
    assert words in violation
    assert verdict(kept) == []
