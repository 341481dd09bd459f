"""Dumps: the whole state as one JSON document, which every later release must open."""

import json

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

    def __repr__(self) -> str:
        # `asyncio.run` formats its result on the way out, which would take seconds.
        return f"<dump of {len(self.state)} records>"


def read_dump(name: str, content: bytes) -> Dump | None:
    """Return None if it is some other kind of file."""
    encoding = json.detect_encoding(content)
    if '"bayplan_dump"' not in content[:256].decode(encoding, errors="ignore"):
        return None
    try:
        text = content.decode(encoding)
        if (version := msgspec.json.decode(text, type=_Header).bayplan_dump) != VERSION:
            raise BayplanError(f"the dump {name} has format {version}; it needs a later release of Bayplan")
        return msgspec.json.decode(text, type=Dump)
    except (ValueError, RecursionError) as error:
        raise BayplanError(f"the dump {name} is damaged: {error}") from None
