"""Changes: one log entry, or a whole snapshot. Each field is a table, and a Redis hash of that name."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from bayplan.model.decisions import Assumption, Backoff, Control, Verdict
from bayplan.model.facts import Namespace, Node, Pod, PodSet, Sync
from bayplan.model.shape import Shape

CURRENT = "current"  # The key of a table that holds one record.


class Changes(Struct):
    """Whole records to put, and None for records to delete. Pods and decisions on them are keyed by UID."""

    shapes: dict[str, Shape | None] = {}
    nodes: dict[str, Node | None] = {}
    images: dict[str, dict[str, int] | None] = {}  # By node: the size of each image it holds.
    namespaces: dict[str, Namespace | None] = {}
    services: dict[str, PodSet | None] = {}
    replica_sets: dict[str, PodSet | None] = {}
    stateful_sets: dict[str, PodSet | None] = {}
    replication_controllers: dict[str, PodSet | None] = {}
    pods: dict[str, Pod | None] = {}
    sync: dict[str, Sync | None] = {}

    assumed: dict[str, Assumption | None] = {}
    backoffs: dict[str, Backoff | None] = {}
    verdicts: dict[str, Verdict | None] = {}
    control: dict[str, Control | None] = {}

    def table(self, name: str) -> dict[str, Any]:
        table: dict[str, Any] = getattr(self, name)
        return table

    def tables(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield the tables that hold anything, each after those that its records refer to."""
        return ((name, table) for name in TABLES if (table := getattr(self, name)))

    def merge(self, later: "Changes") -> None:
        for name, table in later.tables():
            self.table(name).update(table)

    def __len__(self) -> int:
        return sum(len(table) for _, table in self.tables())


TABLES: tuple[str, ...] = Changes.__struct_fields__
POD_DECISIONS = ("assumed", "backoffs")
