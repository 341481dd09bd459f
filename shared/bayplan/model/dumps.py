"""Dumps: the whole state as one JSON document, which every later release must open."""

import msgspec
from msgspec import Struct

from bayplan.model.changes import Changes
from bayplan.model.errors import BayplanError
from bayplan.model.reports import Installation, Outcome

# New tables and fields need no new version, since they have defaults. Any other change to a record does, with
# a step in `read_dump` that converts the old form.
VERSION = 1


class _Header(Struct):
    bayplan_dump: int


class Dump(_Header):
    time: float
    state: Changes
    installation: Installation | None = None
    history: dict[str, Outcome] = {}


def read_dump(name: str, content: bytes | str) -> Dump | None:
    """Return None if it is some other kind of file."""
    try:
        version = msgspec.json.decode(content, type=_Header).bayplan_dump
    except (ValueError, RecursionError) as error:
        if "bayplan_dump" not in str(content[:64]):
            return None
        raise BayplanError(f"the dump {name} is damaged: {error}") from None
    if version != VERSION:
        raise BayplanError(f"the dump {name} has format {version}; it needs a later release of Bayplan")
    try:
        return msgspec.json.decode(content, type=Dump)
    except ValueError as error:
        raise BayplanError(f"the dump {name} is damaged: {error}") from None
