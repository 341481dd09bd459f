"""NumPy columns with one row per node."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

type Mask = NDArray[np.bool_]
type Ints = NDArray[np.int64]
type Floats = NDArray[np.float64]

# Rules are written once and index columns with any of these: one row, a list of rows, or all of them.
type Rows = int | Ints | slice
# What they get back: an array, or a NumPy scalar for one row.
Values = Any
ALL = slice(None)


def grown(column: NDArray[Any], size: int) -> NDArray[Any]:
    larger = np.zeros((size, *column.shape[1:]), column.dtype)
    larger[: len(column)] = column
    return larger


class Columns[Key: Hashable](dict[Key, Ints]):
    """Named counters. Indexing creates a column; `read` does not."""

    def __init__(self, size: int | tuple[int, int], dtype: DTypeLike = np.int64) -> None:
        self._zeros = np.zeros(size, dtype)

    def __missing__(self, key: Key) -> Ints:
        column = self[key] = np.zeros(self._zeros.shape, self._zeros.dtype)
        return column

    def read(self, key: Key) -> Ints:
        return self.get(key, self._zeros)

    def grow(self, size: int) -> None:
        self._zeros = grown(self._zeros, size)
        self.update({key: grown(column, size) for key, column in self.items()})


class Categories[Key: Hashable]:
    """A column of values, held as small codes. Code 0 stands for no value."""

    def __init__(self, size: int) -> None:
        self.codes: Ints = np.zeros(size, np.int64)
        self.values: list[Key | None] = [None]
        self.code_of: dict[Key, int] = {}
        self._uses = [0]
        self._spare: list[int] = []

    def set(self, row: int, value: Key) -> None:
        """Give a value to a row that has none."""
        if (code := self.code_of.get(value)) is None:
            if not self._spare:
                self._spare.append(len(self.values))
                self.values.append(None)
                self._uses.append(0)
            code = self.code_of[value] = self._spare.pop()
            self.values[code] = value
        self._uses[code] += 1
        self.codes[row] = code

    def clear(self, row: int) -> None:
        code = int(self.codes[row])
        self.codes[row] = 0
        if (value := self.values[code]) is not None:
            self._uses[code] -= 1
            if not self._uses[code]:
                del self.code_of[value]
                self.values[code] = None
                self._spare.append(code)

    def map(self, function: Callable[[Key | None], int]) -> NDArray[Any]:
        """Apply a function to every row, calling it once per distinct value."""
        return np.array([function(value) for value in self.values]).take(self.codes)

    def grow(self, size: int) -> None:
        self.codes = grown(self.codes, size)
