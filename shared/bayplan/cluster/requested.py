"""Requested amounts by resource and row."""

from collections.abc import Container
from typing import cast

import numpy as np

from bayplan.cluster.columns import Columns, Ints, Rows, Values
from bayplan.cluster.multimap import Multimap


class Requested(Columns[str]):
    """A name that no node offers gets no column, since a bound pod can invent any number of them."""

    def __init__(self, size: int, offered: Container[str]) -> None:
        super().__init__(size)
        self._offered = offered
        self._strays = Multimap[str, int]()

    def add(self, resource: str, rows: Rows, amount: Values) -> None:
        """Only a resource that is offered may come with several rows."""
        if resource in self._offered or resource in self:
            self[resource][rows] += amount
        else:
            self._strays.change(resource, cast(int, rows), amount)

    def __missing__(self, resource: str) -> Ints:
        column = self[resource] = self.read(resource).copy()
        self._strays.pop(resource, None)
        return column

    def read(self, key: str) -> Ints:
        if not (strays := self._strays.get(key)):
            return self.get(key, self._zeros)
        column = self._zeros.copy()
        column.view(np.uint64)[list(strays)] = [amount % 2**64 for amount in strays.values()]  # As sums wrap.
        return column
