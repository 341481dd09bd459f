"""Backoff: a pod that the API server refused to bind or to evict sits out, so that others get a turn."""

import time

from bayplan.binder.journal import Journal
from bayplan.model.decisions import Backoff


def backoff_seconds(failures: int) -> float:
    """Doubles from 1 s to 10 s, as in kube-scheduler."""
    return min(2.0 ** min(failures - 1, 4), 10.0)


class Backoffs:
    """The log says only who sits out. The binder keeps the time, so no clocks are compared."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._failures: dict[str, int] = {}
        self._ends: dict[str, float] = {}

    def start(self, uid: str, error: str) -> None:
        failures = self._failures[uid] = self._failures.get(uid, 0) + 1
        self.spare(uid, error, backoff_seconds(failures))

    def spare(self, uid: str, error: str, seconds: float) -> None:
        """Neither place nor evict the pod for that long."""
        self._ends[uid] = time.monotonic() + seconds
        self._journal.decide("backoffs", uid, Backoff(error))

    def forget(self, uid: str) -> None:
        self._failures.pop(uid, None)

    def end_those_due(self) -> None:
        now = time.monotonic()
        self._ends = {uid: end for uid, end in self._ends.items() if end > now}
        for uid in self._journal.cluster.backoffs.keys() - self._ends.keys():
            self._journal.decide("backoffs", uid, None)
