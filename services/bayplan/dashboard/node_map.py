"""The heat map: a layout that seldom changes, a byte per node that does, and one node in detail."""

from collections import Counter
from collections.abc import Sequence
from zlib import crc32

import msgspec
import numpy as np
from msgspec import Struct

from bayplan.cluster.columns import Ints
from bayplan.cluster.nodes import POOL_KEY
from bayplan.cluster.state import Cluster
from bayplan.insight.node_views import NodeView, held_on, view_nodes
from bayplan.insight.overview import node_owners
from bayplan.model.errors import BayplanError

MAX_GROUPS = 48
LACKING = 255
CLOSED, HELD = 1, 2
_MAX_RESIDENTS = 300


class Grouping(Struct):
    names: list[str]  # "" stands for none. The code after the last is for all the smaller groups together.
    codes: bytes


class Layout(Struct):
    """Nodes are in the order of their names, here and in `Heat`."""

    names: list[str]
    groupings: dict[str, Grouping]
    version: int = 0


class Heat(Struct):
    version: int  # Of the layout.
    percents: bytes  # What is allocated or held, or LACKING.
    marks: bytes


class Resident(Struct):
    name: str
    requests: dict[str, int]
    held_for: str  # The purpose of its hold.
    is_stand_in: bool
    is_leaving: bool


class NodeDetails(Struct):
    node: NodeView
    labels: dict[str, str]
    residents: list[Resident]  # Holds first.
    more: int


def layout_of(cluster: Cluster) -> Layout:
    return _laid_out(cluster)[0]


def heat_of(cluster: Cluster, resource: str) -> Heat:
    (layout, rows), nodes = _laid_out(cluster), cluster.nodes
    total, taken = nodes.allocatable.read(resource)[rows], cluster.usage.requested.read(resource)[rows]
    # Only an idle node shows 0, and only a full one 100.
    percents = (100.0 * taken / total.clip(1)).round().clip(taken > 0, np.where(taken < total, 99, 100))
    marks = CLOSED * (nodes.cordoned | ~nodes.selected(cluster.control.policy.node_selector))
    marks[list(held_on(cluster))] |= HELD
    shown = np.where(total > 0, percents, LACKING)
    return Heat(layout.version, shown.astype(np.uint8).tobytes(), marks[rows].astype(np.uint8).tobytes())


def details_of(cluster: Cluster, name: str) -> NodeDetails:
    if not (node := cluster.nodes.records.get(name)):
        raise BayplanError(f"there is no node {name}")
    residents = [
        Resident(
            cluster.occupant(uid).full_name,
            seat.shape.requests,
            cluster.holds[uid].purpose if seat.held else "",
            uid not in cluster.pods,
            seat.leaving,
        )
        for uid in cluster.usage.residents[cluster.nodes.rows[name]]
        if (seat := cluster.seat(uid))
    ]
    residents.sort(key=lambda each: (not each.held_for, each.name))
    (view,), more = view_nodes(cluster, [name]), max(len(residents) - _MAX_RESIDENTS, 0)
    return NodeDetails(view, node.labels, residents[:_MAX_RESIDENTS], more)


def _laid_out(cluster: Cluster) -> tuple[Layout, Ints]:
    def build() -> tuple[Layout, Ints]:
        names, owners = sorted(cluster.nodes.records), node_owners(cluster)
        rows = np.array([cluster.nodes.rows[n] for n in names], np.int64)
        pools = cluster.nodes.label(POOL_KEY)
        groupings = {
            "pool": _grouping([pools.values[code] or "" for code in pools.codes[rows].tolist()]),
            "partition": _grouping([owners.get(name, "") for name in names]),
        }
        return Layout(names, groupings, crc32(msgspec.json.encode((names, groupings)))), rows

    return cluster.memo(("layout", cluster.control.workers), build)


def _grouping(values: Sequence[str]) -> Grouping:
    names = sorted(name for name, _ in Counter(values).most_common(MAX_GROUPS))
    codes = {name: code for code, name in enumerate(names)}
    return Grouping(names, bytes(codes.get(value, len(names)) for value in values))
