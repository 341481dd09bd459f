"""The options that every command shares."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Options:
    redis_url: str = field(repr=False)
    kubeconfig: str | None = None
    context: str | None = None
    config: Path | None = None
    listen: tuple[str, int] | None = None
    redis_wait: float = 0
