"""NUMA nodes and what is on them, as tables with a row per machine and a slot per NUMA node.

A pod is where the agent reports it, else where its seat says. A report counts only while its pod has a seat
on that machine, so taking a pod out of the state frees its NUMA nodes like any other room.
"""

from itertools import repeat

import numpy as np

from bayplan.cluster.columns import Columns, Ints, grown
from bayplan.cluster.seat import Seat
from bayplan.cluster.usage import Usage
from bayplan.model.machines import MAX_NUMA_NODES, PINNED, Shares, Topology, pinned_requests

_UNLIMITED = 2**62


class Numa:
    TABLES = ("topologies", "numa_reports")

    def __init__(self, usage: Usage) -> None:
        self.topologies: dict[str, Topology] = {}
        self.numa_reports: dict[str, dict[str, Shares]] = {}

        self.offered = Columns[str]((0, MAX_NUMA_NODES))
        self.used = Columns[str]((0, MAX_NUMA_NODES))  # Other than by owners, which leave nothing.
        self.sockets: Ints = np.zeros((0, MAX_NUMA_NODES), np.int64)  # One bit each. 0 for an empty slot.
        self.widest: Ints = np.zeros(0, np.int64)  # How many NUMA nodes one pod may span. -1 if unreadable.
        self._tenants: Ints = np.zeros((0, MAX_NUMA_NODES), np.int64)  # NUMA-bound pods,
        self._owners: Ints = np.zeros((0, MAX_NUMA_NODES), np.int64)  # and the exclusive among them.
        self.taken: Ints = np.zeros(0, np.int64)  # A bit for each slot that has a tenant,
        self.closed: Ints = np.zeros(0, np.int64)  # and for each that has an owner.
        self.unlocated: Ints = np.zeros(0, np.int64)  # NUMA-bound pods whose NUMA nodes nobody has named.
        # The most that all pods may request before shared-core pods outgrow the untaken NUMA nodes.
        self.ceiling = Columns[str](0)
        self.bound: dict[str, dict[str, Seat]] = {}  # By machine: its NUMA-bound pods.
        self._slots: dict[str, dict[int, int]] = {}  # By machine and id.
        self._usage = usage

    def __contains__(self, name: str) -> bool:
        return name in self.topologies or name in self.numa_reports

    def put_topology(self, name: str, row: int, topology: Topology | None) -> None:
        self._count_all(name, row, -1)
        self.topologies.pop(name, None)
        self._slots.pop(name, None)
        for table in (*self.offered.values(), self.sockets, self.widest):
            table[row] = 0
        if topology is None:
            return
        self.topologies[name], numa_nodes = topology, topology.numa_nodes
        self._slots[name] = {each.id: slot for slot, each in enumerate(numa_nodes)}
        sockets = sorted({each.socket for each in numa_nodes})
        for slot, each in enumerate(numa_nodes):
            self.sockets[row, slot] = 1 << sockets.index(each.socket)
            for resource, amount in each.allocatable.items():
                self.offered[resource][row, slot] = amount
        self.widest[row] = -1 if topology.problem else 1 if topology.single else len(numa_nodes)
        for resource in PINNED:
            self.ceiling[resource][row] = self.offered.read(resource)[row].sum() or _UNLIMITED
        self._count_all(name, row, 1)

    def put_reports(self, name: str, row: int, reports: dict[str, Shares] | None) -> None:
        self._count_all(name, row, -1)
        self.numa_reports.pop(name, None)
        if reports:
            self.numa_reports[name] = reports
        self._count_all(name, row, 1)

    def change(self, uid: str, row: int, seat: Seat, sign: int) -> None:
        """Add or take off a pod that is NUMA-bound or reported."""
        name = seat.node
        if seat.shape.numa and sign > 0:
            self.bound.setdefault(name, {})[uid] = seat
        elif seat.shape.numa:
            del self.bound[name][uid]
            if not self.bound[name]:
                del self.bound[name]
        if name in self.topologies and seat.shape.numa:
            self._count_bound(uid, row, seat, sign)
        elif name in self.topologies:
            self._count_devices(uid, name, row, sign)

    def shares(self, uid: str, seat: Seat) -> Shares:
        """Return what a NUMA-bound pod has on a machine with a topology: nothing, if it is unlocated."""
        reports, slots = self.numa_reports.get(seat.node), self._slots[seat.node]
        shares = reports.get(uid) if reports else None
        if not (shares and any(is_pinning(amounts) for _, amounts in shares)):
            shares = tuple(zip(seat.numa, repeat(pinned_requests(seat.shape.requests))))
        for numa_id, _ in shares:
            if numa_id not in slots:
                return ()
        return shares

    def grow(self, size: int) -> None:
        for columns in (self.offered, self.used, self.ceiling):
            columns.grow(size)
        self.sockets, self.widest = grown(self.sockets, size), grown(self.widest, size)
        self._tenants, self._owners = grown(self._tenants, size), grown(self._owners, size)
        self.taken, self.closed = grown(self.taken, size), grown(self.closed, size)
        self.unlocated = grown(self.unlocated, size)

    def _count_all(self, name: str, row: int, sign: int) -> None:
        if name in self.topologies:
            bound, reported = self.bound.get(name, {}), self.numa_reports.get(name, {})
            for uid, seat in bound.items():
                self._count_bound(uid, row, seat, sign)
            for uid in (reported.keys() & self._usage.residents[row]) - bound.keys():
                self._count_devices(uid, name, row, sign)

    def _count_bound(self, uid: str, row: int, seat: Seat, sign: int) -> None:
        if not (shares := self.shares(uid, seat)):
            self.unlocated[row] += sign
            return
        slots, numa_nodes = self._slots[seat.node], self.topologies[seat.node].numa_nodes
        exclusive, requests = seat.shape.numa and seat.shape.numa.exclusive, seat.shape.requests
        cpu, memory = requests.get("cpu", 0), requests.get("memory", 0)  # By which the ceilings rise.
        for numa_id, amounts in shares:
            slot, is_pinned = slots[numa_id], is_pinning(amounts)
            offers = numa_nodes[slot].allocatable
            if exclusive and is_pinned:
                _count_slot(self._owners, self.closed, row, slot, sign)
            else:
                self._use(row, slot, offers, amounts, sign)
            if is_pinned and _count_slot(self._tenants, self.taken, row, slot, sign):
                cpu, memory = cpu - offers.get("cpu", 0), memory - offers.get("memory", 0)
        self.ceiling["cpu"][row] += sign * cpu
        self.ceiling["memory"][row] += sign * memory

    def _count_devices(self, uid: str, name: str, row: int, sign: int) -> None:
        """A shared-core pod's cores float, but its devices do not."""
        slots, numa_nodes = self._slots[name], self.topologies[name].numa_nodes
        for numa_id, amounts in self.numa_reports[name][uid]:
            if (slot := slots.get(numa_id)) is not None:
                devices = {resource: amounts[resource] for resource in amounts.keys() - PINNED}
                self._use(row, slot, numa_nodes[slot].allocatable, devices, sign)

    def _use(self, row: int, slot: int, offers: dict[str, int], amounts: dict[str, int], sign: int) -> None:
        for resource, amount in amounts.items():
            if resource in offers:
                self.used[resource][row, slot] += sign * amount


def _count_slot(counts: Ints, bits: Ints, row: int, slot: int, sign: int) -> bool:
    """Return whether the slot got its first pod, or lost its last."""
    count: int = counts.item(row, slot) + sign
    counts[row, slot] = count
    if is_flipped := count == (sign > 0):
        bits[row] = bits.item(row) ^ 1 << slot
    return is_flipped


def is_pinning(amounts: dict[str, int]) -> bool:
    return "cpu" in amounts or "memory" in amounts
