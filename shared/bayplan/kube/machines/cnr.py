"""A CustomNodeResource, reduced to four records, so that what changes often does not rewrite the rest."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec import Raw

from bayplan.kube.custom import Amounts, units
from bayplan.kube.objects import Object, Part, RawJson, Reduced, unix_time
from bayplan.model.machines import MAX_NUMA_NODES, RECLAIMED, Load, NumaNode, Shares, Topology

_NOTHING = Raw(b"null")


class Measurement(NamedTuple):
    """Only the load is logged, and only while it is fresh."""

    load: Load
    time: int


class _Resources(Part):
    allocatable: Amounts | None = None


class _Allocation(Part):
    consumer: str  # As `namespace/name/uid`.
    requests: Amounts | None = None


class _Zone(Part):
    type: str = ""
    name: str = ""
    resources: _Resources | None = None
    allocations: list[_Allocation] | None = None


class _TopZone(_Zone):
    children: list[_Zone] | None = None


class _Usage(Part):
    generic_usage: Amounts


class _Metrics(Part):
    update_time: datetime
    node_metric: _Usage


class _Status(Part):
    """No schema checks a zone's children, so zones and metrics each fail alone."""

    resources: _Resources = msgspec.field(default_factory=_Resources)
    topology_policy: str = ""
    topology_zone: Raw = _NOTHING
    node_metric_status: Raw = _NOTHING


class _Cnr(Object):
    status: _Status = msgspec.field(default_factory=_Status)


_decode = msgspec.json.Decoder(_Cnr).decode
_decode_zones = msgspec.json.Decoder(list[_TopZone] | None).decode
_decode_metrics = msgspec.json.Decoder(_Metrics).decode


def reduce_cnr(raw: RawJson) -> Reduced:
    cnr = _decode(raw)
    offered = cnr.status.resources.allocatable or {}
    # A zero is kept, since it overrides what the Node may say.
    reclaimed = {name: units({name: offered[name]}).get(name, 0) for name in RECLAIMED if name in offered}
    try:
        topology, reports = _topology(cnr.status)
    except ValueError as error:
        topology, reports = Topology(problem=str(error)[:200]), {}
    return cnr.metadata.name, (topology, reports or None, reclaimed or None, _measurement(cnr.status))


def _numa_zones(status: _Status) -> Iterator[tuple[int, int, _Zone]]:
    for socket in _decode_zones(status.topology_zone) or ():
        for zone in socket.children or () if socket.type == "Socket" else ():
            if zone.type == "Numa":
                yield _number(zone), _number(socket), zone


def _number(zone: _Zone) -> int:
    if not (zone.name.isdecimal() and len(zone.name) <= 4):
        raise ValueError(f"the name of a {zone.type} zone is {zone.name[:20]!r}, not a small number")
    return int(zone.name)


def _topology(status: _Status) -> tuple[Topology | None, dict[str, Shares]]:
    numa_nodes: dict[int, NumaNode] = {}
    reports: dict[str, Shares] = {}
    for numa_id, socket, zone in _numa_zones(status):
        if numa_id in numa_nodes:
            raise ValueError(f"NUMA node {numa_id} is listed twice")
        if len(numa_nodes) == MAX_NUMA_NODES:
            raise ValueError(f"it has more than {MAX_NUMA_NODES} NUMA nodes")
        numa_nodes[numa_id] = NumaNode(
            numa_id, socket, units((zone.resources or _Resources()).allocatable or {})
        )
        for allocation in zone.allocations or ():
            if amounts := units(allocation.requests or {}):
                uid = allocation.consumer.rpartition("/")[2]
                reports[uid] = (*reports.get(uid, ()), (numa_id, amounts))
    if not any("cpu" in each.allocatable for each in numa_nodes.values()):
        return None, {}
    single = status.topology_policy.startswith("SingleNUMANode")
    return Topology(tuple(each for _, each in sorted(numa_nodes.items())), single), reports


def _measurement(status: _Status) -> Measurement | None:
    with suppress(ValueError):
        metrics = _decode_metrics(status.node_metric_status)
        if (usage := metrics.node_metric.generic_usage).keys() >= {"cpu", "memory"}:
            used = units(usage)
            load = Load(_rough(used.get("cpu", 0)), _rough(used.get("memory", 0)))
            return Measurement(load, unix_time(metrics.update_time))
    return None


def _rough(amount: int) -> int:
    """Two significant digits, so that a steady machine costs no log entries."""
    return round(amount, 2 - len(str(amount)))
