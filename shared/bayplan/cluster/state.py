"""Cluster state: a fold over the log.

Invariant: everything here is a function of the current records alone, whatever the order they came in.
A pod occupies the node it is bound to, else the one it is assumed on, else the one held for it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from bayplan.cluster import node_records, other_records, seating
from bayplan.cluster.devices import Devices
from bayplan.cluster.news import News
from bayplan.cluster.storage import Storage
from bayplan.cluster.tables import Tables
from bayplan.model.changes import Changes


class Trial:
    keep = False  # Set it to leave the puts in place, for the enclosing trial to undo.


class Cluster(Tables):
    def __init__(self, *, is_brief: bool = False) -> None:
        super().__init__(is_brief=is_brief)
        self._undo: list[tuple[str, str, Any]] | None = None

    def apply(self, changes: Changes) -> None:
        for table, records in changes.tables():
            put = _PUT.get(table, Tables.put_plain)
            is_crowd = table == "pods" and len(records) >= seating.MIN_CROWD
            for key, record in seating.put_crowd(self, records) if is_crowd else records.items():
                if record is not None or table != "shapes":
                    put(self, table, key, record)
        # Last, because the pods that left just now were still measured by them.
        for key, shape in changes.shapes.items():
            if shape is None:
                self.shapes.pop(key, None)
        self.gangs.forget_empty()
        self.levels.settle()
        if changes.queue_specs or changes.served:
            other_records.rebuild_queues(self)

    def put(self, table: str, key: str, record: object) -> None:
        """Put one record, or delete it with None."""
        if self._undo is not None:
            self._undo.append((table, key, getattr(self, table).get(key)))
        _PUT.get(table, Tables.put_plain)(self, table, key, record)

    @contextmanager
    def trial(self) -> Iterator[Trial]:
        """Undo every `put` of pods and decisions on them when the block ends. Trials nest."""
        outer, news, trial = self._undo, self.news, Trial()
        undo: list[tuple[str, str, Any]] = []
        self._undo, self.news = undo, News()
        try:
            yield trial
        finally:
            self._undo = None
            if trial.keep and outer is not None:
                outer += undo
            else:
                for table, key, record in reversed(undo):
                    self.put(table, key, record)
            self._undo, self.news = outer, news


# What a put does to each table. One that is not listed is only stored.
_PUT: dict[str, Callable[[Tables, str, str, Any], None]] = {
    "shapes": other_records.put_shape,
    "nodes": node_records.put_node,
    "managed_nodes": node_records.put_node,
    "topologies": node_records.put_topology,
    "numa_reports": node_records.put_numa_reports,
    "reclaimed": node_records.put_reclaimed,
    "loads": node_records.put_load,
    "served": other_records.put_served,
    "images": node_records.put_images,
    "namespaces": other_records.put_namespace,
    "services": other_records.put_service,
    "replica_sets": other_records.put_consulted,
    "stateful_sets": other_records.put_consulted,
    "replication_controllers": other_records.put_consulted,
    "budgets": other_records.put_budget,
    **dict.fromkeys(Storage.TABLES, other_records.put_storage),
    **dict.fromkeys(Devices.TABLES, other_records.put_devices),
    "groups": other_records.put_group,
    "group_statuses": other_records.put_group_status,
    "pods": seating.put_pod,
    "finished": other_records.put_finished,
    "sync": other_records.put_sync,
    "assumed": seating.put_promise,
    "reservations": other_records.put_reservation,
    "bookings": other_records.put_booking,
    "holds": seating.put_promise,
    "turns": other_records.put_turn,
    "evictions": seating.put_eviction,
    "backoffs": other_records.put_backoff,
    "control": other_records.put_control,
}
