"""The cluster as it would be with the objects that have been read so far."""

from collections import ChainMap, Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from bayplan.cluster.state import Cluster
from bayplan.model.changes import Changes
from bayplan.model.devices import DeviceClaim
from bayplan.model.facts import Node
from bayplan.model.shape import Shape
from bayplan.rules.node_affinity import selected
from bayplan.rules.taints import tolerated


class Surroundings:
    def __init__(self, cluster: Cluster, nodes: Mapping[str, Node | None]) -> None:
        """`nodes` are those that come or go besides."""
        self._other_nodes = nodes
        self.cluster = cluster
        self.changes = Changes()
        self.claim_templates: dict[str, DeviceClaim] = {}  # Only those in the files are known.

    def all(self, table: str) -> Mapping[str, Any]:
        return ChainMap(self.changes.table(table), self.cluster.records(table))

    @cached_property
    def pod_names(self) -> set[tuple[str, str]]:
        return {(pod.namespace, pod.name) for pod in self.cluster.pods.values()}

    @cached_property
    def owners(self) -> dict[tuple[str, str], dict[str, int]]:
        """How many pods each controller has, by namespace and `Kind/name`, then by "" or a last `-part`."""
        owners: dict[tuple[str, str], dict[str, int]] = {}
        counts = Counter((pod.namespace, pod.owner) for pod in self.cluster.pods.values())
        for (namespace, owner), pods in counts.items():
            for stem in (owner, owner.rpartition("-")[0]):
                owners.setdefault((namespace, stem), {})[owner.removeprefix(stem)] = pods
        return owners

    def nodes_for(self, shape: Shape) -> list[str]:
        """Return the nodes that a DaemonSet of such pods wants, whether or not they have room."""
        masks = [rule(self._nodes, shape) for rule in (selected, tolerated)]
        rows = self._nodes.nodes.rows
        return sorted(name for name, row in rows.items() if all(mask is None or mask[row] for mask in masks))

    @cached_property
    def _nodes(self) -> Cluster:
        scratch = Cluster()
        scratch.apply(
            Changes(nodes={**self.cluster.records("nodes"), **self._other_nodes, **self.changes.nodes})
        )
        return scratch
