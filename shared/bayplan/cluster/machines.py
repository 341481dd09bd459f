"""Machines: a Node, an NMNode and reclaimed capacity of one name are one row with one set of resources."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from bayplan.cluster.columns import Categories, Columns, Mask, grown
from bayplan.model.facts import ManagedNode, Node
from bayplan.model.machines import Load
from bayplan.model.shape import Taint

_DEFAULT_PODS = 110  # The kubelet's, for a node manager that states no limit.


class Machines:
    TABLES = ("nodes", "managed_nodes", "reclaimed", "loads")

    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.managed_nodes: dict[str, ManagedNode] = {}
        self.reclaimed: dict[str, dict[str, int]] = {}
        self.loads: dict[str, Load] = {}

        self.has_kubelet: Mask = np.zeros(0, bool)
        self.has_manager: Mask = np.zeros(0, bool)
        self.manager_taints = Categories[tuple[Taint, ...]](0)
        self.is_measured: Mask = np.zeros(0, bool)
        self.measured = Columns[str](0)

    def __contains__(self, name: str) -> bool:
        return name in self.reclaimed or name in self.loads

    def put(self, table: str, name: str, row: int, record: object) -> None:
        records: dict[str, Any] = getattr(self, table)
        if record is None:
            records.pop(name, None)
        else:
            records[name] = record
        managed, load = self.managed_nodes.get(name), self.loads.get(name)
        self.has_kubelet[row], self.has_manager[row] = name in self.nodes, managed is not None
        self.manager_taints.clear(row)
        if managed and managed.node.taints:
            self.manager_taints.set(row, managed.node.taints)
        self.is_measured[row] = load is not None
        if load:
            self.measured["cpu"][row], self.measured["memory"][row] = load.cpu, load.memory

    def merged(self, name: str) -> Node | None:
        node = self.nodes.get(name)
        if managed := self.managed_nodes.get(name):
            node = _with_manager(node, managed)
        if node and (reclaimed := self.reclaimed.get(name)):
            return replace(node, allocatable=node.allocatable | reclaimed)
        return node

    def grow(self, size: int) -> None:
        self.has_kubelet = grown(self.has_kubelet, size)
        self.has_manager = grown(self.has_manager, size)
        self.is_measured = grown(self.is_measured, size)
        self.manager_taints.grow(size)
        self.measured.grow(size)


def _with_manager(node: Node | None, managed: ManagedNode) -> Node:
    """Both describe the same hardware, so the node manager adds only what the Node does not name."""
    own = managed.node
    if node is None:
        return replace(own, allocatable={"pods": _DEFAULT_PODS} | own.allocatable)
    left = {name: max(amount - managed.overhead.get(name, 0), 0) for name, amount in node.allocatable.items()}
    return replace(node, allocatable=own.allocatable | left, labels=own.labels | node.labels)
