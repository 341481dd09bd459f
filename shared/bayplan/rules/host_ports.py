"""Host ports: two clash when number and protocol agree, and their addresses do or either is 0.0.0.0."""

from collections.abc import Iterator

import numpy as np

from bayplan.cluster.columns import Rows, Values
from bayplan.cluster.news import Change
from bayplan.cluster.state import Cluster
from bayplan.cluster.usage import ANY_IP
from bayplan.model.shape import HostPort, Shape
from bayplan.rules.base import Check, Rule


def _checks(cluster: Cluster, shape: Shape) -> Iterator[Check]:
    clashing = {
        HostPort(wanted.port, wanted.protocol, ip)
        for wanted in shape.host_ports
        for ip in ((ANY_IP,) if wanted.ip == "0.0.0.0" else (wanted.ip, "0.0.0.0"))
    }
    ports = cluster.usage.ports

    def passes(rows: Rows) -> Values:
        if isinstance(rows, int):
            return np.bool_(not any(rows in ports.of(port) for port in clashing))
        free = np.ones(cluster.nodes.size, bool)
        for port in clashing & ports.keys():
            free[np.fromiter(ports[port], np.int64)] = False
        return free[rows]

    if clashing:
        reason = "node(s) didn't have free ports for the requested pod ports"
        yield Check(reason, passes, Change.ROOM, evictable=True)


RULE = Rule(shape_checks=_checks)
