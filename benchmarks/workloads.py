"""The cases of the matrix. `WORKLOADS[name].generate` gives a case's objects, and needs no server."""

import math
import random
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from bayplan.sandbox.nodes import sample_node
from benchmarks import traits
from benchmarks.objects import GROUP_SIZE, Cluster, member, replica
from benchmarks.verification import Manifest

__all__ = ["EXTRAS", "MATRIX", "SIZES", "WORKLOADS", "Workload", "replica"]

SIZES = (50, 5000, 30_000)
_REQUESTS = ((100, 128), (250, 512), (500, 1024), (1000, 2048), (2000, 4096))  # Millicores and MiB.
_PODS_PER_NODE = 5  # Of those sizes, they take under a third of the CPU. More pods are made smaller.


class Workload(NamedTuple):
    trait: Callable[[list[Manifest], Cluster], None] = traits.plain  # Completes one group of replicas.
    setting: Callable[[Cluster], None] = lambda _: None  # Adds what exists before them.
    pods: tuple[int, int, int] = (2000, 15_000, 5000)  # The backlog at each of the sizes.
    group_size: int = 0  # By default GROUP_SIZE, or half the nodes if that is less.
    cap_seconds: float = 90  # kube-scheduler's time, from its first binding.
    stream: int = 100
    stream_rate: float = 20
    is_stream_in_backlog: bool = False
    is_warm: bool = False  # The scheduler is up before the backlog appears.
    is_packing: bool = False
    is_bayplan_only: bool = False
    rest_seconds: float = 0  # Before memory is read.
    rounds: int = 1

    def backlog_at(self, nodes: int) -> int:
        return min(zip(SIZES, self.pods, strict=True), key=lambda each: abs(math.log(each[0] / nodes)))[1]

    def generate(self, nodes: int, pods: int, seed: int, stream: int = 0) -> Cluster:
        cluster = Cluster([sample_node(index) for index in range(nodes)], pods + stream, random.Random(seed))
        self.setting(cluster)
        sizes = random.Random(seed)  # Apart, so that all workloads of a seed ask for the same room.
        cluster.pods = self._groups("app", pods, cluster, sizes)
        cluster.stream = self._groups("stream", stream, cluster, sizes)
        return cluster

    def _groups(self, role: str, count: int, cluster: Cluster, sizes: random.Random) -> list[Manifest]:
        shrink = math.ceil(cluster.demand / len(cluster.nodes) / _PODS_PER_NODE)
        alike = max(1, min(GROUP_SIZE, len(cluster.nodes) // 2))
        size, pods = self.group_size or alike, list[Manifest]()
        for index in range(count):
            if index % alike == 0:
                cpu, memory = (max(1, amount // shrink) for amount in sizes.choice(_REQUESTS))
            pods.append(member(role, *divmod(index, size), cpu, memory))
        for first in range(0, count, size):
            self.trait(pods[first : first + size], cluster)
        return pods


def _gangs(size: int) -> Workload:
    """kube-scheduler ignores gangs, and binds their pods one by one."""
    return Workload(traits.gang, group_size=size, cap_seconds=20)


# kube-scheduler would need minutes for a backlog in which Bayplan's start-up is small.
_slow = partial(Workload, cap_seconds=20)
MATRIX = {
    "plain": Workload(),
    "different": Workload(traits.different),
    "packing": Workload(is_packing=True),
    "spread": _slow(traits.spread),
    "affinity": _slow(traits.together),
    "anti-affinity": _slow(traits.apart),
    "preferred": _slow(traits.preferring, traits.caches, pods=(2000, 5000, 5000)),
    "volumes": _slow(traits.mounting, traits.attach_limits, pods=(1000, 4000, 4000)),
    "devices": _slow(traits.claiming, traits.device_slices, pods=(500, 3000, 3000)),
    "preemption": _slow(traits.preempting, traits.full_nodes, pods=(300, 1000, 1000)),
    "gangs": _gangs(20),
    "queues": Workload(traits.queued, traits.queue_tree, is_bayplan_only=True),
    "mix": _slow(traits.mixed, traits.in_use, pods=(1000, 5000, 5000)),
}
_s6 = partial(Workload, pods=(3000,) * 3, stream=0, is_warm=True, rounds=3)
EXTRAS = {
    **{f"gangs-{size}": _gangs(size)._replace(pods=(2000, 10_000, 10_000)) for size in (20, 500, 10_000)},
    "lone": Workload(pods=(0,) * 3, stream=200, stream_rate=10, is_warm=True),
    "urgent": Workload(
        traits.urgent_stream,
        traits.priorities,
        pods=(4000, 50_000, 50_000),
        stream=10,
        stream_rate=0.5,
        is_stream_in_backlog=True,
        is_bayplan_only=True,
    ),
    "empty": _s6(),
    "occupied": _s6(setting=partial(traits.running, per_node=1.6)),
    "memory": Workload(
        setting=partial(traits.running, per_node=30), pods=(0,) * 3, is_warm=True, rest_seconds=30
    ),
}
WORKLOADS = MATRIX | EXTRAS
