"""Where an inspect command reads the state."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from bayplan.cli.local_redis import default_redis_url
from bayplan.model.errors import BayplanError

MAX_FILE_BYTES = 4 * 2**30


@dataclass(frozen=True)
class Source:
    redis_url: str | None = field(default=None, repr=False)
    file: str | None = None
    config: Path | None = None  # It counts only where no binder's settings are on record.

    @property
    def url(self) -> str:
        return self.redis_url or default_redis_url()


def read_file(path: str) -> tuple[str, bytes]:
    """Return its name for messages, and its content. `-` is standard input."""
    name = "standard input" if path == "-" else path
    try:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            content = bytearray()
            while len(content) <= MAX_FILE_BYTES and (piece := file.read(2**26)):
                content += piece
    except OSError as error:
        raise BayplanError(f"cannot read {name}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise BayplanError(f"{name} is larger than {MAX_FILE_BYTES // 2**30} GiB")
    return name, bytes(content)
