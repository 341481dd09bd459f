"""NUMA binding: a pod gets whole NUMA nodes, or room inside one, and the rest must cover shared-core pods.

The chosen NUMA nodes are part of the pod's assumption, so no other pod is offered them.
A choice of NUMA nodes is a *span*: a bit for each slot. All spans are weighed at once, along a last axis.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bayplan.cluster.columns import ALL, Ints, Mask, Rows, Values
from bayplan.cluster.news import Change
from bayplan.cluster.state import Cluster
from bayplan.model.machines import CNR_RESOURCE, MAX_NUMA_NODES, PINNED, NumaBinding, pinned_requests
from bayplan.model.shape import Shape
from bayplan.rules.base import Check, RefusedError, Rule

_SPANS = 2**MAX_NUMA_NODES
# A span with room has the merit `_SPANS - span`, so that low slots go first. It is taken only with one of
# these on top: it leaves shared-core pods enough or, better, joins other pods and keeps whole ones free.
_OPENING, _JOINING = _SPANS, 2 * _SPANS
_UNKNOWN = -1
_BITS = np.array([span.bit_count() for span in range(_SPANS)], np.int8)
_UNUSABLE = np.int8(127)


def _checks(cluster: Cluster, shape: Shape) -> Iterator[Check]:
    if shape.numa and (cluster.numa.topologies or CNR_RESOURCE in cluster.served):
        yield from _binding_checks(cluster, shape, shape.numa)
    elif cluster.numa.topologies:
        for resource in PINNED:
            if amount := shape.requests.get(resource):
                yield _shared_cores_check(cluster, resource, amount)


def _shared_cores_check(cluster: Cluster, resource: str, amount: int) -> Check:
    taken, ceiling = cluster.numa.taken, cluster.numa.ceiling[resource]
    requested = cluster.usage.requested[resource]

    def passes(rows: Rows) -> Values:
        return (taken[rows] == 0) | (ceiling[rows] - requested[rows] >= amount)

    reason = f"node(s) had too little {resource} outside the NUMA nodes that pods are bound to"
    return Check(reason, passes, Change.ROOM, evictable=True)


def _binding_checks(cluster: Cluster, shape: Shape, binding: NumaBinding) -> Iterator[Check]:
    if unsupported := binding.unsupported or (
        "" if "cpu" in shape.requests else "numa_binding without a cpu request"
    ):
        raise RefusedError(f"Bayplan cannot evaluate {unsupported}", reason="UnsupportedConstraint")
    numa, chooser = cluster.numa, _Chooser(cluster, shape, binding)
    if binding.exclusive:
        too_small = "node(s) had too few NUMA nodes for the pod"
        full = "node(s) didn't have enough free NUMA nodes on the fewest sockets"
    else:
        too_small = "node(s) had no NUMA node as large as the pod"
        full = "node(s) didn't have a NUMA node with enough room"

    def flaw(row: int) -> str:
        return f"has an unreadable NUMA topology: {numa.topologies[cluster.nodes.names[row]].problem}"

    for reason, allowed, detail in (
        ("node(s) had a NUMA topology that Bayplan cannot read", numa.widest >= 0, flaw),
        ("node(s) reported no NUMA topology", numa.widest != 0, None),
        (too_small, chooser.could_fit, None),
    ):
        if not allowed[cluster.nodes.present].all():
            yield Check(reason, allowed.__getitem__, detail=detail)

    def reserve(row: int) -> dict[str, Any]:
        span, numa_nodes = (
            -int(chooser.at(row)) % _SPANS,
            numa.topologies[cluster.nodes.names[row]].numa_nodes,
        )
        return {"numa": tuple(each.id for slot, each in enumerate(numa_nodes) if span >> slot & 1)}

    unlocated = "node(s) had a NUMA-bound pod whose NUMA nodes are not reported yet"
    crowded = "node(s) would have too few NUMA nodes left for their shared-core pods"
    yield Check(unlocated, lambda rows: numa.unlocated[rows] == 0, Change.ROOM, evictable=True)
    yield Check(full, lambda rows: chooser.at(rows) > 0, Change.ROOM, evictable=True)
    yield Check(
        crowded, lambda rows: chooser.at(rows) > _OPENING, Change.ROOM, evictable=True, reserve=reserve
    )


class _Spans:
    """The spans of one slot, or of any number, and what they are on each machine when it is empty."""

    def __init__(self, cluster: Cluster, is_single: bool) -> None:
        self._numa = numa = cluster.numa
        slots = np.arange(max(int(numa.sockets.any(axis=0).sum()), 1))
        self.bits: Ints = 1 << slots if is_single else _BITS[: 2 ** len(slots)].argsort(kind="stable")[1:]
        self.members: Ints = self.bits >> np.arange(MAX_NUMA_NODES)[:, None] & 1
        self._offers: dict[str, Ints] = {}
        sockets = np.zeros((cluster.nodes.size, len(self.bits)), np.uint8)
        for slot in slots:
            sockets |= numa.sockets[:, slot, None].astype(np.uint8) * self.members[slot].astype(np.uint8)
        counts = np.count_nonzero(numa.sockets, axis=1)
        exists = (self.bits < 1 << counts[:, None]) & (_BITS[self.bits] <= numa.widest[:, None])
        # Fewer NUMA nodes come first, and then fewer sockets.
        self.cost = np.where(exists, _BITS[self.bits] * (MAX_NUMA_NODES + 1) + _BITS[sockets], _UNUSABLE)

    def offers(self, resource: str) -> Ints:
        if resource not in self._offers:
            self._offers[resource] = self._numa.offered.read(resource) @ self.members
        return self._offers[resource]


class _Chooser:
    """The merit of one shape's best span on each machine. Only machines that changed are weighed again."""

    def __init__(self, cluster: Cluster, shape: Shape, binding: NumaBinding) -> None:
        self._numa = numa = cluster.numa
        self._is_exclusive = exclusive = binding.exclusive
        spans = cluster.memo(("NUMA spans", exclusive), lambda: _Spans(cluster, not exclusive))
        wanted: dict[str, Values] = {
            # A machine that lists a resource under none of its NUMA nodes does not align it.
            name: amount * numa.offered[name].any(axis=1)
            for name, amount in pinned_requests(shape.requests).items()
            if name in numa.offered and (not exclusive or name in (*PINNED, *binding.aligned))
        }
        cost = spans.cost
        for name, amounts in wanted.items():
            cost = np.where(spans.offers(name) >= amounts[:, None], cost, _UNUSABLE)
        is_cheapest = (cost == cost.min(axis=1, keepdims=True)) & (cost < _UNUSABLE)
        self.could_fit: Mask = is_cheapest.any(axis=1)
        # Spans are sorted by size, so those that matter to one shape lie close together.
        useful = is_cheapest.any(axis=0).nonzero()[0]
        near = slice(useful[0], useful[-1] + 1) if len(useful) else slice(1)
        self._is_cheapest, self._bits = is_cheapest[:, near].copy(), spans.bits[near]
        self._members, self._precedence = spans.members[:, near].copy(), _SPANS - self._bits
        self._opening, self._joining = self._precedence + _OPENING, self._precedence + _JOINING
        # Even an untaken NUMA node may lack devices, which shared-core pods take too.
        self._divided = [
            (spans.offers(name)[:, near], numa.used[name], amounts)
            for name, amounts in wanted.items()
            if not (exclusive and name in PINNED)
        ]
        self._cover = [
            (spans.offers(name)[:, near], numa.ceiling[name], cluster.usage.requested[name])
            for name in PINNED
        ]
        self._merits = np.full(cluster.nodes.size, _UNKNOWN)
        self._changed = cluster.usage.changed
        self._clock = self._changed.clock

    def at(self, rows: Rows) -> Values:
        merits, clock = self._merits, self._changed.clock
        if self._clock != clock:
            changed, self._clock = self._changed.since(self._clock), clock
            merits[ALL if changed is None else changed[0] if len(changed) == 1 else changed] = _UNKNOWN
        known: Values = merits[rows]
        if not known.ndim:
            if known == _UNKNOWN:
                known = merits[rows] = self._weigh(rows, rows)
            return known
        if len(stale := np.extract(known == _UNKNOWN, np.arange(len(merits))[rows])):
            merits[stale] = self._weigh(stale, stale[:, None])
        return merits[rows]

    def _weigh(self, rows: Rows, upright: Rows) -> Values:
        """`upright` picks the same rows from a column, in the shape that lines up with a table's."""
        joined = self._numa.taken[upright] & self._bits
        barred = joined if self._is_exclusive else self._numa.closed[upright] & self._bits
        has_room = self._is_cheapest[rows] > barred
        for offers, used, wanted in self._divided:
            has_room &= offers[rows] - used[rows].dot(self._members) >= wanted[upright]
        cpu, memory = [offers[rows] <= most[upright] - asked[upright] for offers, most, asked in self._cover]
        merits = np.where(cpu & memory, self._opening, self._precedence)
        if not self._is_exclusive:
            merits = np.where(joined, self._joining, merits)
        return _best(merits * has_room)


def _best(merits: Ints) -> Values:
    """A NumPy reduction is ten times slower on a single row."""
    return merits.max(axis=1) if merits.ndim > 1 else max(merits.tolist())


RULE = Rule(shape_checks=_checks)
