"""Time a run without taking the cores from it.

Watching every pod would cost the API server as much as a second scheduler does. Instead the observer
notes etcd's revision twenty times a second. An object's resourceVersion is the revision of its last
write, so afterwards the notes tell when any pod was bound or any event written, at most one interval late.
"""

import asyncio
import os
import time
from bisect import bisect_left
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from bayplan.kube.client import KubeClient

INTERVAL = 0.05
_SAMPLES_PER_CENSUS = 20
# Nothing of this kind exists, and an empty list still carries the current revision.
_EMPTY_LIST = "/api/v1/namespaces/default/podtemplates?limit=1"
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_PAGE_SIZE = os.sysconf("SC_PAGE_SIZE")


class Usage(NamedTuple):
    cpu_seconds: float
    peak_bytes: int


class Sample(NamedTuple):
    seconds: float
    revision: int
    usage: dict[int, Usage]  # By process id.


class Observer:
    def __init__(self, client: KubeClient, bystanders: dict[str, int]) -> None:
        """`bystanders` are processes that run already. Only their CPU time after `start` counts."""
        self._client = client
        self.names = {pid: name for name, pid in bystanders.items()}
        self.samples: list[Sample] = []
        self._usage: dict[int, Usage] = {}

    async def start(self) -> None:
        """Start the clock. Start the contender next."""
        revision = await self._revision()
        self._cpu_before = {pid: _read_usage(pid).cpu_seconds for pid in self.names}
        self._started_at = time.monotonic()
        self.samples.append(Sample(0.0, revision, {}))

    async def sample(self, contender: int) -> Sample:
        await asyncio.sleep(INTERVAL)
        revision = await self._revision()
        seconds = time.monotonic() - self._started_at
        if len(self.samples) % _SAMPLES_PER_CENSUS == 1:
            self._take_census(contender)
        for pid in self.names:
            with suppress(OSError):  # A process that has ended keeps its last reading.
                cpu, memory = _read_usage(pid)
                peak = max(memory, self._usage[pid].peak_bytes) if pid in self._usage else memory
                self._usage[pid] = Usage(cpu - self._cpu_before.get(pid, 0.0), peak)
        self.samples.append(Sample(seconds, revision, dict(self._usage)))
        return self.samples[-1]

    def sample_at(self, revision: int) -> Sample:
        """The first sample taken after that revision was written."""
        return self.samples[bisect_left(self.samples, revision, key=lambda sample: sample.revision)]

    def writes_in_last(self, seconds: float) -> int:
        now = self.samples[-1]
        then = self.samples[bisect_left(self.samples, now.seconds - seconds, key=lambda each: each.seconds)]
        return now.revision - then.revision

    async def _revision(self) -> int:
        return int((await self._client.call("GET", _EMPTY_LIST)).json()["metadata"]["resourceVersion"])

    def _take_census(self, contender: int) -> None:
        root = psutil.Process(contender)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                self.names[process.pid] = _title(process)


def _title(process: psutil.Process) -> str:
    """Bayplan's services say in their title which one they are."""
    words = " ".join(process.cmdline()).split()
    return " ".join(words[:2]) if words[:1] == ["bayplan"] else str(process.name())


def _read_usage(pid: int) -> Usage:
    """CPU time and resident memory in one read, where psutil would take two."""
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    user, system, resident = int(fields[11]), int(fields[12]), int(fields[21])
    return Usage((user + system) / _TICKS_PER_SECOND, resident * _PAGE_SIZE)
