"""Time a run without taking the cores from it.

Watching every pod would cost the API server as much as a second scheduler does. Instead the observer
notes etcd's revision ten times a second. An object's resourceVersion is the revision of its last
write, so afterwards the notes tell when any pod was bound or any event written, at most one interval late.
"""

import os
import time
from bisect import bisect_left
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support.etcd import Etcd

_CENSUS_SECONDS = 1.0
_START_UP_SECONDS = 3.0  # Until then new processes are expected, so they are looked for more often.
_IDLE_WRITES_PER_SECOND = 4  # Leases are renewed even when nothing happens.
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_PAGE_SIZE = os.sysconf("SC_PAGE_SIZE")


class Usage(NamedTuple):
    cpu_seconds: float
    peak_bytes: int


class Sample(NamedTuple):
    seconds: float
    revision: int
    usage: dict[int, Usage]  # By process id.
    machine_cpu_seconds: float

    @property
    def unrelated_cpu_seconds(self) -> float:
        """Spent outside the observed processes. Much of it means that the run was disturbed."""
        return max(0.0, self.machine_cpu_seconds - sum(each.cpu_seconds for each in self.usage.values()))


def family(pid: int) -> dict[int, str]:
    """The names of a process and its descendants."""
    root, names = psutil.Process(pid), {}
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            names[process.pid] = _title(process)
    return names


def resident_mib(pid: int) -> tuple[float, float]:
    """RSS and PSS of a process and its descendants. PSS counts a page that they share only once."""
    readings = []
    for each in family(pid):
        with suppress(psutil.NoSuchProcess):
            readings.append(psutil.Process(each).memory_full_info())
    return sum(each.rss for each in readings) / 2**20, sum(each.pss for each in readings) / 2**20


class Observer:
    def __init__(self, etcd: Etcd, bystanders: dict[int, str]) -> None:
        """`bystanders` are processes that run already. Only their CPU time after `start` counts."""
        self._etcd = etcd
        self.names = dict(bystanders)
        self.samples: list[Sample] = []
        self._usage: dict[int, Usage] = {}
        self._next_census = 0.0

    async def start(self) -> None:
        """Start the clock. Start the contender next."""
        revision = await self._etcd.revision()
        self._cpu_before = {pid: _read_usage(pid).cpu_seconds for pid in self.names}
        self._machine_cpu_before = _machine_cpu_seconds()
        self.started_at = time.monotonic()
        self.samples.append(Sample(0.0, revision, {}, 0.0))

    async def sample(self, contender: int) -> Sample:
        revision = await self._etcd.revision()
        seconds = time.monotonic() - self.started_at
        if seconds >= self._next_census:
            self._next_census = seconds + (_CENSUS_SECONDS if seconds > _START_UP_SECONDS else 0.2)
            self.names |= family(contender)
        for pid in self.names:
            with suppress(OSError):  # A process that has ended keeps its last reading.
                cpu, memory = _read_usage(pid)
                peak = max(memory, self._usage[pid].peak_bytes) if pid in self._usage else memory
                self._usage[pid] = Usage(cpu - self._cpu_before.get(pid, 0.0), peak)
        machine_cpu = _machine_cpu_seconds() - self._machine_cpu_before
        self.samples.append(Sample(seconds, revision, dict(self._usage), machine_cpu))
        return self.samples[-1]

    def sample_at(self, revision: int) -> Sample:
        """The first sample taken after that revision was written."""
        return self.samples[bisect_left(self.samples, revision, key=lambda sample: sample.revision)]

    def is_idle_for(self, seconds: float) -> bool:
        now = self.samples[-1]
        then = self.samples[bisect_left(self.samples, now.seconds - seconds, key=lambda each: each.seconds)]
        return now.seconds >= seconds and now.revision - then.revision < _IDLE_WRITES_PER_SECOND * seconds


def _title(process: psutil.Process) -> str:
    """Bayplan's services say in their title which one they are."""
    words = " ".join(process.cmdline()).split()
    if words[:1] == ["bayplan"]:
        return " ".join(words[:2])
    return str(process.name()).partition(":")[0]  # RQ retitles its workers "rq:worker:<id>: <state>".


def _machine_cpu_seconds() -> float:
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system + times.steal)


def _read_usage(pid: int) -> Usage:
    """CPU time and resident memory in one read, where psutil would take two."""
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    user, system, resident = int(fields[11]), int(fields[12]), int(fields[21])
    return Usage((user + system) / _TICKS_PER_SECOND, resident * _PAGE_SIZE)
