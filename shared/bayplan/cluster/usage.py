"""What the pods on each node use. Always derived from their seats, never stored."""

from collections.abc import Container

import numpy as np

from bayplan.cluster.columns import Ints, Rows, grown
from bayplan.cluster.crowd import Load
from bayplan.cluster.multimap import Multimap
from bayplan.cluster.recent import Recent
from bayplan.cluster.requested import Requested
from bayplan.cluster.seat import Seat
from bayplan.model.shape import HostPort, Shape

ANY_IP = "*"


class Usage:
    def __init__(self, offered: Container[str]) -> None:
        self.residents: list[set[str]] = []
        self.requested = Requested(0, offered)
        self.ending = Requested(0, offered)  # The part of it that belongs to pods that will end.
        self.scored_cpu: Ints = np.zeros(0, np.int64)
        self.scored_memory: Ints = np.zeros(0, np.int64)
        self.unreadable: Ints = np.zeros(0, np.int64)
        # Each port is counted under its own address and under ANY_IP, on the rows that use it.
        self.ports = Multimap[HostPort, int]()
        self.changed = Recent[int]()

    def change(self, uid: str, row: int, seat: Seat, sign: int) -> None:
        """Add a pod to a row (sign 1) or take it off (sign -1)."""
        shape = seat.shape
        if sign > 0:
            self.residents[row].add(uid)
        else:
            self.residents[row].remove(uid)
        self._count(row, shape, seat.ending, sign)
        if shape.unreadable:
            self.unreadable[row] += sign
        for port in shape.host_ports:
            for key in (port, HostPort(port.port, port.protocol, ANY_IP)):
                self.ports.change(key, row, sign)
        self.changed.extend((row,))

    def add_crowd(self, load: Load) -> None:
        self._count(load.rows, load, load.like.ending, 1)
        self.changed.extend(load.rows.tolist())

    def _count(self, rows: Rows, taken: Shape | Load, is_ending: bool, sign: int) -> None:
        for resource, amount in taken.requests.items():
            self.requested.add(resource, rows, sign * amount)
            if is_ending:
                self.ending.add(resource, rows, sign * amount)
        self.scored_cpu[rows] += sign * taken.scored[0]
        self.scored_memory[rows] += sign * taken.scored[1]

    def grow(self, size: int) -> None:
        self.residents += [set() for _ in range(size - len(self.residents))]
        self.requested.grow(size)
        self.ending.grow(size)
        self.scored_cpu = grown(self.scored_cpu, size)
        self.scored_memory = grown(self.scored_memory, size)
        self.unreadable = grown(self.unreadable, size)
