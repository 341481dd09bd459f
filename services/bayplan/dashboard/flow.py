"""Throughput and latency, measured on the log: from when a pod is first seen until it shows bound."""

from collections.abc import Collection

import numpy as np
from msgspec import Struct

from bayplan.model.changes import Changes

STEP_SECONDS = 5
_STEPS = 120
_RECENT_STEPS = 12


class Pace(Struct, array_like=True):
    rate: float  # Pods bound per second.
    median: float | None  # Seconds.
    p99: float | None


class FlowView(Struct):
    step: int
    steps: list[Pace | None]  # Oldest first. None where the log was not being followed.
    recent: Pace | None  # Over the last minute.


class Flow:
    def __init__(self) -> None:
        self._latencies: dict[int, list[float]] = {}  # By step.
        self._since: dict[str, float] = {}
        self._is_listed = False

    def start_over(self) -> None:
        self._since, self._is_listed = {}, False

    def note(self, changes: Changes, scheduler_names: Collection[str], now: float) -> None:
        """Call it with no changes too, which tells a quiet step from a missed one."""
        step = int(now // STEP_SECONDS)
        if step not in self._latencies:
            self._latencies = {at: each for at, each in self._latencies.items() if at >= step - _STEPS}
            self._latencies[step] = []
        for uid, pod in changes.pods.items():
            if pod and not (pod.node or pod.gated):
                # Those of the first list were waiting before anyone here saw them.
                self._since.setdefault(uid, now if self._is_listed else pod.created)
                continue
            since = self._since.pop(uid, None)
            if since is not None and pod and pod.node and pod.scheduler in scheduler_names:
                self._latencies[step].append(max(now - since, 0))
        self._is_listed |= bool(changes.sync)

    def view(self, now: float) -> FlowView:
        """The step in progress is left out, since its rate would be too low."""
        end = int(now // STEP_SECONDS)
        steps = [self._latencies.get(step) for step in range(end - _STEPS, end)]
        return FlowView(STEP_SECONDS, [_pace([each]) for each in steps], _pace(steps[-_RECENT_STEPS:]))


def _pace(steps: list[list[float] | None]) -> Pace | None:
    if not (seen := [each for each in steps if each is not None]):
        return None
    if not (latencies := np.concatenate(seen)).size:
        return Pace(0, None, None)
    median, p99 = np.percentile(latencies, (50, 99)).round(3).tolist()
    return Pace(round(latencies.size / len(seen) / STEP_SECONDS, 2), median, p99)
