"""Resources: a node must have room for every request. Emptier (or fuller) and better balanced nodes win.

Bounds are written as `x * (x > 0)`, because `np.maximum` is ten times slower on a single row.
"""

import re
from collections.abc import Iterator

import numpy as np

from bayplan.cluster.columns import Floats, Ints, Mask, Rows, Values
from bayplan.cluster.news import Change
from bayplan.cluster.state import Cluster
from bayplan.model.shape import Shape
from bayplan.rules.base import Check, LoadScore, Rule

_ACCELERATOR = re.compile(r"^gpu\.|/(.*gpu|mig-|tpu$|neuron|gaudi$)")


def _checks(cluster: Cluster, shape: Shape) -> Iterator[Check]:
    for index, (resource, amount) in enumerate(shape.requests.items()):
        yield _room_for(cluster, resource, amount, also=index > 0)


def _room_for(cluster: Cluster, resource: str, amount: int, also: bool) -> Check:
    reason = "Too many pods" if resource == "pods" else f"Insufficient {resource}"
    allocatable = cluster.nodes.allocatable.read(resource)
    # A name that no node offers gets no column, or tenants could invent any number of them.
    requested = cluster.usage.requested[resource] if resource in cluster.nodes.allocatable else allocatable

    def passes(rows: Rows) -> Values:
        return allocatable[rows] - requested[rows] >= amount

    def evictable() -> Mask:
        return (allocatable >= amount) | (resource == "pods")

    return Check(reason, passes, Change.ROOM, evictable, also, resource=resource)


def packed_gpu(cluster: Cluster, shape: Shape) -> str:
    """Return the accelerator by which the pod is packed, if any."""
    names = filter(_ACCELERATOR.search, shape.requests) if cluster.control.policy.pack_gpus else ()
    return min(names, default="")


def _gpu_fit(cluster: Cluster, resource: str, amount: int) -> LoadScore:
    """Half the points for not breaking into a whole node, and half for leaving few over."""
    offered, requested = cluster.nodes.allocatable.read(resource), cluster.usage.requested
    used = requested[resource] if resource in cluster.nodes.allocatable else offered
    most = max(int(offered.max(initial=0)), 1)

    def score(rows: Rows) -> Values:
        left = offered[rows] - used[rows] - amount
        return 99 * ((used[rows] > 0) | (left == 0)) + np.floor(100 - 100 * left / most)

    return score


def _load_scores(cluster: Cluster, shape: Shape) -> Iterator[LoadScore]:
    if gpu := packed_gpu(cluster, shape):
        yield _gpu_fit(cluster, gpu, shape.requests[gpu])
        return
    yield _allocation(cluster, shape)
    if "cpu" in shape.requests or "memory" in shape.requests:
        yield _balance(cluster, shape)


def _capacities(cluster: Cluster) -> tuple[Floats, Floats, Floats]:
    """Return cpu and memory as divisors, infinite where a node has none, and how many of the two it has."""

    def build() -> tuple[Floats, Floats, Floats]:
        cpu, memory = (cluster.nodes.allocatable.read(name) for name in ("cpu", "memory"))
        offered = np.maximum(1.0 * (cpu > 0) + (memory > 0), 1)
        return np.where(cpu > 0, cpu, np.inf), np.where(memory > 0, memory, np.inf), offered

    return cluster.memo("capacities", build)


def _allocation(cluster: Cluster, shape: Shape) -> LoadScore:
    cpu_divisor, memory_divisor, offered = _capacities(cluster)
    allocatable, usage, pack = cluster.nodes.allocatable, cluster.usage, cluster.control.policy.pack
    cpu = (allocatable.read("cpu"), cpu_divisor, usage.scored_cpu, shape.scored[0])
    memory = (allocatable.read("memory"), memory_divisor, usage.scored_memory, shape.scored[1])

    def percent(rows: Rows, capacity: Ints, divisor: Floats, used: Ints, wanted: int) -> Values:
        whole = capacity[rows]
        left = whole - used[rows] - wanted
        left = left * (left > 0)
        return np.floor((whole - left if pack else left) * 100 / divisor[rows])

    return lambda rows: np.floor((percent(rows, *cpu) + percent(rows, *memory)) / offered[rows])


def _balance(cluster: Cluster, shape: Shape) -> LoadScore:
    cpu_divisor, memory_divisor, offered = _capacities(cluster)
    cpu = (cpu_divisor, cluster.usage.requested["cpu"], shape.requests.get("cpu", 0))
    memory = (memory_divisor, cluster.usage.requested["memory"], shape.requests.get("memory", 0))

    def fraction(rows: Rows, divisor: Floats, used: Ints, wanted: int) -> Values:
        share = (used[rows] + wanted) / divisor[rows]
        return share - (share - 1) * (share > 1)

    def score(rows: Rows) -> Values:
        gap = abs(fraction(rows, *cpu) - fraction(rows, *memory)) * (offered[rows] - 1)
        return np.floor((1 - gap / 2) * 100)

    return score


RULE = Rule(shape_checks=_checks, load_scores=_load_scores)
