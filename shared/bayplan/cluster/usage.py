"""What the pods on each node use. Always derived from their seats, never stored."""

import numpy as np

from bayplan.cluster.columns import Columns, Ints, grown
from bayplan.cluster.recent import Recent
from bayplan.cluster.seat import Seat
from bayplan.model.shape import HostPort

ANY_IP = "*"


class Usage:
    def __init__(self) -> None:
        self.residents: list[set[str]] = []
        self.requested = Columns[str](0)
        self.ending = Columns[str](0)  # The part of it that belongs to pods that will end.
        self.scored_cpu: Ints = np.zeros(0, np.int64)
        self.scored_memory: Ints = np.zeros(0, np.int64)
        self.unreadable: Ints = np.zeros(0, np.int64)
        # Each port is counted under its own address and under ANY_IP.
        self.ports = Columns[HostPort](0, np.int16)
        self.changed = Recent[int]()

    def change(self, uid: str, row: int, seat: Seat, sign: int) -> None:
        """Add a pod to a row (sign 1) or take it off (sign -1)."""
        shape = seat.shape
        if sign > 0:
            self.residents[row].add(uid)
        else:
            self.residents[row].remove(uid)
        for resource, amount in shape.requests.items():
            self.requested[resource][row] += sign * amount
            if seat.ending:
                self.ending[resource][row] += sign * amount
        self.scored_cpu[row] += sign * shape.scored[0]
        self.scored_memory[row] += sign * shape.scored[1]
        if shape.unreadable:
            self.unreadable[row] += sign
        for port in shape.host_ports:
            for key in (port, HostPort(port.port, port.protocol, ANY_IP)):
                self.ports[key][row] += sign
                if sign < 0 and not self.ports[key].any():
                    del self.ports[key]
        self.changed.extend((row,))

    def grow(self, size: int) -> None:
        self.residents += [set() for _ in range(size - len(self.residents))]
        self.requested.grow(size)
        self.ending.grow(size)
        self.ports.grow(size)
        self.scored_cpu = grown(self.scored_cpu, size)
        self.scored_memory = grown(self.scored_memory, size)
        self.unreadable = grown(self.unreadable, size)
