"""Where `bayplan run` and `bayplan sandbox` note the URLs of their own Redis, for other commands to find."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_state_path

from bayplan.sandbox.files import write_private

_FALLBACK = "redis://127.0.0.1:6379"


def _notes() -> Path:
    return user_state_path("bayplan") / "redis-urls"


def default_redis_url() -> str:
    """That of the last one started that still runs."""
    for note in sorted(_notes().glob("*.url"), reverse=True):
        with suppress(OSError, ValueError):
            try:
                os.kill(int(note.stem.partition("-")[2]), 0)
            except ProcessLookupError:
                note.unlink()  # Its process was killed outright.
            else:
                return note.read_text()
    return _FALLBACK


@contextmanager
def announced(url: str) -> Iterator[None]:
    note = _notes() / f"{time.time_ns()}-{os.getpid()}.url"
    with suppress(OSError):  # A read-only home costs only the convenience.
        note.parent.mkdir(parents=True, exist_ok=True)
        write_private(note, url.encode())
    try:
        yield
    finally:
        with suppress(OSError):
            note.unlink()
