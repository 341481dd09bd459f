"""Changes: one log entry, or a whole snapshot. Each field is a table, and a Redis hash of that name."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from bayplan.model.admission import LimitRange, PriorityClass, RuntimeClass
from bayplan.model.decisions import Assumption, Backoff, Booking, Control, Eviction, Hold, Turn, Verdict
from bayplan.model.devices import DeviceClaim, DeviceClass, DeviceSlice
from bayplan.model.facts import Budget, ManagedNode, Namespace, Node, Pod, PodSet, Sync
from bayplan.model.groups import Finished, Group, GroupStatus
from bayplan.model.machines import Load, Shares, Topology
from bayplan.model.queues import Queue, QueueStatus, Served
from bayplan.model.reservations import Movement, Reservation
from bayplan.model.shape import Shape
from bayplan.model.storage import (
    Attachment,
    StorageCapacity,
    StorageClass,
    StorageDriver,
    Volume,
    VolumeClaim,
)

CURRENT = "current"  # The key of a table that holds one record.


class Changes(Struct):
    """Whole records to put, and None for records to delete. Pods and decisions on them are keyed by UID."""

    control: dict[str, Control | None] = {}  # First, since its policy says whose pods are counted.
    shapes: dict[str, Shape | None] = {}
    nodes: dict[str, Node | None] = {}
    images: dict[str, dict[str, int] | None] = {}  # By node: the size of each image it holds.
    managed_nodes: dict[str, ManagedNode | None] = {}
    topologies: dict[str, Topology | None] = {}  # By node, like the next three.
    numa_reports: dict[str, dict[str, Shares] | None] = {}  # Where the agent says each pod is, by UID.
    reclaimed: dict[str, dict[str, int] | None] = {}
    loads: dict[str, Load | None] = {}
    namespaces: dict[str, Namespace | None] = {}
    services: dict[str, PodSet | None] = {}
    replica_sets: dict[str, PodSet | None] = {}
    stateful_sets: dict[str, PodSet | None] = {}
    replication_controllers: dict[str, PodSet | None] = {}
    budgets: dict[str, Budget | None] = {}
    volume_claims: dict[str, VolumeClaim | None] = {}
    volumes: dict[str, Volume | None] = {}
    storage_classes: dict[str, StorageClass | None] = {}
    storage_drivers: dict[str, StorageDriver | None] = {}
    storage_capacities: dict[str, StorageCapacity | None] = {}
    attach_limits: dict[str, dict[str, int] | None] = {}  # By node: how many volumes each driver attaches.
    attachments: dict[str, Attachment | None] = {}
    device_claims: dict[str, DeviceClaim | None] = {}
    device_slices: dict[str, DeviceSlice | None] = {}
    device_classes: dict[str, DeviceClass | None] = {}
    priority_classes: dict[str, PriorityClass | None] = {}
    runtime_classes: dict[str, RuntimeClass | None] = {}
    limit_ranges: dict[str, LimitRange | None] = {}
    served: dict[str, Served | None] = {}  # By resource.
    queue_specs: dict[str, Queue | None] = {}
    queue_statuses: dict[str, QueueStatus | None] = {}
    reservations: dict[str, Reservation | None] = {}
    movements: dict[str, Movement | None] = {}
    groups: dict[str, Group | None] = {}
    group_statuses: dict[str, GroupStatus | None] = {}
    pods: dict[str, Pod | None] = {}
    finished: dict[str, Finished | None] = {}
    versions: dict[str, str | None] = {}  # By collection: where a watch can go on from these facts.
    sync: dict[str, Sync | None] = {}

    assumed: dict[str, Assumption | None] = {}
    bookings: dict[str, Booking | None] = {}
    holds: dict[str, Hold | None] = {}
    turns: dict[str, Turn | None] = {}  # By unit: a gang's key, or a lone pod's UID.
    evictions: dict[str, Eviction | None] = {}
    backoffs: dict[str, Backoff | None] = {}
    verdicts: dict[str, Verdict | None] = {}

    def table(self, name: str) -> dict[str, Any]:
        table: dict[str, Any] = getattr(self, name)
        return table

    def tables(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield the tables that hold anything, each after those that its records refer to."""
        return ((name, table) for name in TABLES if (table := getattr(self, name)))

    def merge(self, later: Changes) -> None:
        for name, table in later.tables():
            self.table(name).update(table)

    def __len__(self) -> int:
        return sum(len(table) for _, table in self.tables())


TABLES: tuple[str, ...] = Changes.__struct_fields__
POD_DECISIONS = ("assumed", "holds", "evictions", "backoffs")
DECISIONS = (*POD_DECISIONS, "turns", "bookings")
