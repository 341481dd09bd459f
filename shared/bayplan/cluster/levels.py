"""Usage split by priority, from which preemption tells where evicting could possibly help."""

from collections.abc import Container, Iterator, Mapping
from typing import Literal

import numpy as np

from bayplan.cluster.columns import Ints, grown
from bayplan.cluster.crowd import Load
from bayplan.cluster.requested import Requested
from bayplan.cluster.seat import Seat

# A service is a running pod that is no batch work by its own account.
type Standing = Literal["batch", "service", "leaving", "held"]


class Level:
    def __init__(self, size: int, offered: Container[str]) -> None:
        self.pods = 0
        self.seats: Ints = np.zeros(size, np.int64)
        self.requested = Requested(size, offered)
        self.largest = Requested(size, offered)  # At least the largest single request on each node.


class Levels(Mapping[tuple[int, Standing], Level]):
    """Keyed by priority and standing. Other schedulers' pods are left out until they leave.

    Changes wait until someone looks, since most are part of a trial and are undone before that.
    """

    def __init__(self, schedulers: frozenset[str], offered: Container[str], size: int = 0) -> None:
        self._offered = offered
        self.size = size
        self._schedulers = schedulers
        self._levels: dict[tuple[int, Standing], Level] = {}
        self._pending: list[tuple[int, int, Seat]] = []

    def __getitem__(self, key: tuple[int, Standing]) -> Level:
        return self.settle()[key]

    def __iter__(self) -> Iterator[tuple[int, Standing]]:
        return iter(self.settle())

    def __len__(self) -> int:
        return len(self.settle())

    def change(self, seat: Seat, row: int, sign: int) -> None:
        if self._pending and self._pending[-1] == (-sign, row, seat):
            self._pending.pop()
        else:
            self._pending.append((sign, row, seat))

    def settle(self) -> dict[tuple[int, Standing], Level]:
        for sign, row, seat in self._pending:
            self._add(seat, row, sign)
        self._pending.clear()
        return self._levels

    def _add(self, seat: Seat, row: int, sign: int) -> None:
        if not (level := self._count(seat, sign)):
            return
        level.seats[row] += sign
        for resource, amount in seat.shape.requests.items():
            if resource not in self._offered:
                for amounts in (level.requested, level.largest):  # No request is larger than the sum.
                    amounts.add(resource, row, sign * amount)
                continue
            requested, largest = level.requested[resource], level.largest[resource]
            requested[row] += sign * amount
            if sign < 0:
                largest[row] = min(largest[row], requested[row])
            elif largest[row] < amount:
                largest[row] = amount

    def add_crowd(self, load: Load) -> None:
        self.settle()
        if level := self._count(load.like, int(load.requests["pods"].sum())):
            level.seats[load.rows] += load.requests["pods"]
            for resource, amounts in load.requests.items():
                level.requested[resource][load.rows] += amounts
                np.maximum.at(level.largest[resource], load.rows, load.largest[resource])

    def _count(self, seat: Seat, pods: int) -> Level | None:
        """Return the level of such seats, unless it has none now."""
        if not (seat.leaving or seat.held or seat.scheduler in self._schedulers):
            return None
        running: Standing = "batch" if seat.may_be_batch else "service"
        key = (seat.priority, "leaving" if seat.leaving else "held" if seat.held else running)
        if (level := self._levels.get(key)) is None:
            level = self._levels[key] = Level(self.size, self._offered)
        level.pods += pods
        if level.pods:
            return level
        del self._levels[key]
        return None

    def grow(self, size: int) -> None:
        self.size = size
        for level in self._levels.values():
            level.seats = grown(level.seats, size)
            level.requested.grow(size)
            level.largest.grow(size)
