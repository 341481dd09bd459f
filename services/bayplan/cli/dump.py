"""`bayplan dump`: the whole state in one file, for `--from`."""

import os
import sys
from functools import partial
from pathlib import Path

import msgspec

from bayplan.cli.snapshot import take_dump
from bayplan.cli.source import Source
from bayplan.model.errors import BayplanError

_PRIVATE = 0o600


def write_dump(source: Source, path: str) -> None:
    dump = take_dump(source, history=None)
    content = msgspec.json.encode(dump, order="deterministic") + b"\n"
    if path == "-":
        sys.stdout.buffer.write(content)
        return
    try:
        with open(path, "wb", opener=partial(os.open, mode=_PRIVATE)) as file:
            if Path(path).is_file():  # One that was there keeps its mode otherwise.
                os.fchmod(file.fileno(), _PRIVATE)
            file.write(content)
    except OSError as error:
        raise BayplanError(f"cannot write {path}: {error.strerror}") from None
