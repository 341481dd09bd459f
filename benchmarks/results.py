"""What one race measured. A file of results has one of these as JSON on each line."""

from pathlib import Path

import msgspec
from msgspec import Struct

from benchmarks.quality import Quality


class Backlog(Struct):
    bound: int
    seconds: float  # To the last binding that counts.
    first_seconds: float
    is_capped: bool
    events: int
    last_event_seconds: float | None
    processes: list[tuple[str, float, float]]  # Name, CPU seconds and peak MiB, up to that binding.
    unrelated_cpu_seconds: float

    @property
    def rate(self) -> float:
        return self.bound / self.seconds


class Result(Struct, omit_defaults=True):
    workload: str
    nodes: int
    pods: int
    seed: int
    contender: str
    workers: int  # Zero for all but Bayplan.
    error: str = ""
    backlog: Backlog | None = None
    waits_ms: list[float] = []  # The stream's, from created to bound.
    quality: Quality | None = None
    evicted: int = 0
    rss_mib: float = 0
    pss_mib: float = 0

    @property
    def running_rate(self) -> float | None:
        """Without the start-up. With evictions there is none, since much work precedes the first binding."""
        if self.backlog and not self.evicted and (span := self.backlog.seconds - self.backlog.first_seconds):
            return self.backlog.bound / span
        return None

    @property
    def scheduler(self) -> str:
        return f"Bayplan, {self.workers} worker{'s' * (self.workers > 1)}" if self.workers else self.contender


def append(path: Path, result: Result) -> None:
    with path.open("ab") as file:
        file.write(msgspec.json.encode(result) + b"\n")


def load(path: Path) -> list[Result]:
    return msgspec.json.Decoder(Result).decode_lines(path.read_bytes())
