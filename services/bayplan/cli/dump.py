"""`bayplan dump`: the whole state in one file, for `--from`."""

import os
import sys
from functools import partial

import msgspec

from bayplan.cli.snapshot import take_dump
from bayplan.cli.source import Source
from bayplan.model.errors import BayplanError


def write_dump(source: Source, path: str) -> None:
    dump = take_dump(source, history=None)
    if not dump.state.sync:
        raise BayplanError("the first list of the cluster is not complete; try again")
    content = msgspec.json.encode(dump, order="deterministic") + b"\n"
    try:
        if path == "-":
            sys.stdout.buffer.write(content)
        else:
            with open(path, "wb", opener=partial(os.open, mode=0o600)) as file:
                file.write(content)
    except OSError as error:
        raise BayplanError(f"cannot write {path}: {error.strerror}") from None
