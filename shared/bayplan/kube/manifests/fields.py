"""Parsed objects, and errors that name a field of one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

type Fields = dict[str, Any]

_LOCATED = re.compile(r"(.*) - at `\$\.?(.*)`", re.DOTALL)  # As msgspec words it.


class FieldError(ValueError):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{path}: {problem}" if path else problem)
        self.path, self.problem = path, problem


def located(error: ValueError) -> FieldError:
    if isinstance(error, FieldError):
        return error
    match = _LOCATED.fullmatch(str(error))
    return FieldError(match[2], match[1]) if match else FieldError("", str(error))


@contextmanager
def within(path: str) -> Iterator[None]:
    """Errors in the block are about something under this field."""
    try:
        yield
    except ValueError as error:
        inner = located(error)
        raise FieldError(".".join(filter(None, (path, inner.path))), inner.problem) from None
