"""The ledger: what the ingester has written, so that it writes only what changed. No I/O."""

import math
from collections import Counter
from collections.abc import Iterable
from sys import intern
from typing import Any

from bayplan.kube.kinds import KINDS, PODS, Kind
from bayplan.kube.machines.cnr import Measurement
from bayplan.kube.objects import ClusterPosition
from bayplan.model.changes import Changes
from bayplan.model.facts import Pod
from bayplan.model.groups import Finished
from bayplan.model.machines import Load
from bayplan.model.queues import Served
from bayplan.model.shape import Shape, shape_id
from bayplan.store.fingerprints import fingerprint, note_prints

FACT_TABLES = [*dict.fromkeys(table for kind in KINDS for table in kind.tables), "served"]
_CLUSTER = "cluster"  # Among the versions, its identity.
STALE_SECONDS = 30  # Of a measurement. One as far ahead of our clock is ignored too.


class Ledger:
    """Keeps a fingerprint per record. Every batch has the shapes of its pods, and no shape outlives them."""

    def __init__(self, stored: Changes) -> None:
        self.batch = Changes()
        self.versions: dict[str, str] = {}  # By collection: the version that the facts so far reflect.
        self._stored_versions: dict[str, str] = {}
        self._prints: dict[str, dict[str, int]] = {name: {} for name in FACT_TABLES if name != "shapes"}
        self._shape_of: dict[str, str] = {}
        self._users = Counter[str]()
        self._stored_shapes: set[str] = set()
        self._maybe_unused: set[str] = set()
        self._measured_at: dict[str, int] = {}
        self._now = math.inf
        self.recall(stored)

    def recall(self, stored: Changes) -> None:
        """Take note of a part of what Redis holds."""
        for name, prints in self._prints.items():
            note_prints(prints, stored.table(name))
        for uid, pod in stored.pods.items():
            self._use_shape(uid, intern(pod.shape) if pod else "")
        for key, shape in stored.shapes.items():
            (self._stored_shapes.add if shape and key == shape_id(shape) else self._stored_shapes.discard)(
                key
            )
            self._maybe_unused.add(key)
        self._stored_versions |= {key: version or "" for key, version in stored.versions.items()}
        self.versions = dict(self._stored_versions)

    def can_resume(self, now: ClusterPosition) -> bool:
        """Not on another cluster, or one restored from a backup: a watch there would show no error."""
        if not now.identity or now.identity != self.versions.get(_CLUSTER):
            return False
        versions = (version for key, version in self.versions.items() if version and key != _CLUSTER)
        return all(now.is_past(now._replace(version=version)) for version in versions)

    def forget_versions(self, cluster: str) -> None:
        self.versions = dict.fromkeys(self.versions, "") | {_CLUSTER: cluster}

    def keys(self, kind: Kind) -> set[str]:
        return {
            key for name in kind.tables for key in self._prints.get(name, ()) if key.startswith(kind.prefix)
        }

    def put(self, kind: Kind, key: str, records: Iterable[Any]) -> None:
        if kind is PODS:
            self._put_pod(key, *records)
        else:
            for name, record in zip(kind.tables, records, strict=True):
                self._put(name, key, self._fresh(key, record) if name == "loads" else record)

    def put_served(self, kind: Kind, is_served: bool) -> None:
        if kind.is_switch:
            self._put("served", kind.resource, Served() if is_served else None)

    def expire_loads(self, now: float, *, are_wanted: bool) -> None:
        """Delete the loads that are stale by now. Unwanted ones all are, and so never reach the log."""
        self._now = now if are_wanted else math.inf
        for node in [node for node, time in self._measured_at.items() if self._is_stale(time)]:
            self._put("loads", node, self._fresh(node, None))

    def take_batch(self) -> Changes:
        for key in self._maybe_unused:
            if not self._users[key]:
                del self._users[key]
                self._stored_shapes.discard(key)
                self.batch.shapes[key] = None
        self._maybe_unused.clear()
        batch, self.batch = self.batch, Changes()
        if len(batch):  # A version alone is not worth an entry.
            batch.versions |= self.versions.items() - self._stored_versions.items()
            self._stored_versions |= self.versions
        return batch

    def _is_stale(self, time: int) -> bool:
        return abs(self._now - time) > STALE_SECONDS

    def _fresh(self, node: str, measurement: Measurement | None) -> Load | None:
        if measurement is None or self._is_stale(measurement.time):
            self._measured_at.pop(node, None)
            return None
        self._measured_at[node] = measurement.time
        return measurement.load

    def _put(self, name: str, key: str, record: object) -> None:
        prints = self._prints[name]
        if record is None:
            if prints.pop(key, None) is not None:
                self.batch.table(name)[key] = None
        elif prints.get(key) != (current := fingerprint(record)):
            prints[key] = current
            self.batch.table(name)[key] = record

    def _put_pod(self, uid: str, pod: Pod | None, shape: Shape | None, finished: Finished | None) -> None:
        self._put("pods", uid, pod)
        self._put("finished", uid, finished)
        self._use_shape(uid, pod.shape if pod else "")
        if pod and pod.shape not in self._stored_shapes:
            self._stored_shapes.add(pod.shape)
            self.batch.shapes[pod.shape] = shape

    def _use_shape(self, uid: str, shape: str) -> None:
        if before := self._shape_of.pop(uid, None):
            self._users[before] -= 1
            self._maybe_unused.add(before)
        if shape:
            self._shape_of[uid] = shape
            self._users[shape] += 1
