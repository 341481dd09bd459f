"""What nodes are and offer, as columns. What runs on them is in `usage`."""

import sys
from collections.abc import Iterable

import numpy as np

from bayplan.cluster.columns import Categories, Columns, Ints, Mask, grown
from bayplan.model.facts import Node
from bayplan.model.groups import DEFAULT_POOL, NODE_CLASS, POOL
from bayplan.model.selectors import NodeTerm, Requirement, Selector
from bayplan.model.shape import Taint

# A label that no real node can have. Its value is `class/pool`, since classes may share the names of pools.
POOL_KEY = "(pool)"


def _labels(node: Node) -> dict[str, str]:
    if not (node_class := node.labels.get(NODE_CLASS)):
        return node.labels
    return node.labels | {POOL_KEY: f"{node_class}/{node.labels.get(POOL) or DEFAULT_POOL}"}


class NodeTable:
    """A row belongs to a node name while any record or pod names it. Only machines are `present`."""

    def __init__(self) -> None:
        self.size = 0
        self.resizes = 0
        self.rows: dict[str, int] = {}
        self.names: list[str] = []
        self.records: dict[str, Node] = {}
        self.present: Mask = np.zeros(0, bool)
        self.cordoned: Mask = np.zeros(0, bool)
        self.allocatable = Columns[str](0)
        self.taints = Categories[tuple[Taint, ...]](0)
        self._labels: dict[str, Categories[str]] = {}
        self._no_label = Categories[str](0)
        self._spare: list[int] = []

    def claim_row(self, name: str) -> int:
        if not self._spare:
            self._grow(self.size + self.size // 8 + 8)
        row = self.rows[name] = self._spare.pop()
        self.names[row] = name
        return row

    def release_row(self, name: str) -> None:
        row = self.rows.pop(name)
        self.names[row] = ""
        self._spare.append(row)

    def put(self, name: str, node: Node | None) -> None:
        row = self.rows[name]
        if old := self.records.pop(name, None):
            self._erase(row, old)
        if node:
            self.records[name] = node
            self._write(row, node)

    def resize(self, name: str, node: Node) -> None:
        """Take a record that differs only in its amounts, and leave every other column as it is."""
        row, old = self.rows[name], self.records[name]
        self.records[name] = node
        self.resizes += 1
        for resource in old.allocatable | node.allocatable:
            self.allocatable[resource][row] = node.allocatable.get(resource, 0)

    def label(self, key: str) -> Categories[str]:
        return self._labels.get(key, self._no_label)

    def selected(self, selector: Selector) -> Mask:
        mask = self.present.copy()
        for requirement in selector:
            mask &= self._accepted(requirement)
        return mask

    def matching_any(self, terms: tuple[NodeTerm, ...]) -> Mask:
        mask = np.zeros(self.size, bool)
        for term in terms:
            if term.labels or term.names:
                matched = self.selected(term.labels)
                for requirement in term.names:
                    named = self.named(requirement.values)
                    matched &= named if requirement.operator == "In" else ~named
                mask |= matched
        return mask

    def named(self, names: Iterable[str]) -> Mask:
        mask = np.zeros(self.size, bool)
        mask[[self.rows[name] for name in names if name in self.records]] = True
        return mask

    def _accepted(self, requirement: Requirement) -> Mask:
        label = self.label(requirement.key)
        if requirement.operator in ("Gt", "Lt"):
            return label.map(requirement.accepts)
        # Unlisted values all fare alike, so a label with a value per node needs no loop over them.
        by_code = np.full(len(label.values), requirement.operator in ("NotIn", "Exists"))
        by_code[0] = requirement.accepts(None)
        for value in requirement.values:
            if code := label.code_of.get(value):
                by_code[code] = requirement.operator != "NotIn" and requirement.accepts(value)
        accepted: Mask = by_code.take(label.codes)
        return accepted

    def _write(self, row: int, node: Node) -> None:
        self.present[row] = True
        self.cordoned[row] = node.cordoned
        if node.taints:
            self.taints.set(row, node.taints)
        for resource, amount in node.allocatable.items():
            self.allocatable[resource][row] = amount
        for key, value in _labels(node).items():
            if key not in self._labels:
                self._labels[key] = Categories(self.size)
            self._labels[key].set(row, value)

    def _erase(self, row: int, node: Node) -> None:
        self.present[row] = self.cordoned[row] = False
        self.taints.clear(row)
        for resource in node.allocatable:
            self.allocatable[resource][row] = 0
        for key in _labels(node):
            self._labels[key].clear(row)
            if not self._labels[key].code_of:
                del self._labels[key]

    def _grow(self, size: int) -> None:
        self._spare = list(range(size - 1, self.size - 1, -1))
        self.names += [""] * (size - self.size)
        self.present = grown(self.present, size)
        self.cordoned = grown(self.cordoned, size)
        self.allocatable.grow(size)
        self.taints.grow(size)
        for label in (self._no_label, *self._labels.values()):
            label.grow(size)
        self.size = size


class ImageIndex:
    """Which nodes hold each container image."""

    def __init__(self) -> None:
        self._by_node: dict[str, tuple[str, ...]] = {}
        self._holders: dict[str, dict[str, int]] = {}
        self._rows: dict[str, Ints] = {}

    def put(self, node: str, images: dict[str, int] | None) -> None:
        for image in self._by_node.pop(node, ()):
            self._rows.pop(image, None)
            del self._holders[image][node]
            if not self._holders[image]:
                del self._holders[image]
        if images:
            self._by_node[node] = tuple(map(sys.intern, images))
            for image, size in images.items():
                self._rows.pop(image, None)
                self._holders.setdefault(image, {})[node] = size

    def of(self, node: str) -> dict[str, int] | None:
        return {image: self._holders[image][node] for image in self._by_node.get(node, ())} or None

    def forget_rows(self) -> None:
        self._rows.clear()

    def find(self, image: str, nodes: NodeTable) -> tuple[Ints, int] | None:
        """Return the rows that hold an image, and its size."""
        if not (holders := self._holders.get(image)):
            return None
        if image not in self._rows:
            rows = [nodes.rows[name] for name in holders if name in nodes.records]
            self._rows[image] = np.array(rows, np.int64)
        return self._rows[image], next(iter(holders.values()))
