"""The tables of the cluster state, the indexes derived from them, and the questions that they answer."""

from collections.abc import Callable, Hashable
from typing import Any

from bayplan.cluster.bookings import BookingIndex
from bayplan.cluster.budgets import Budgets
from bayplan.cluster.devices import Devices
from bayplan.cluster.gangs import Gangs
from bayplan.cluster.levels import Levels
from bayplan.cluster.machines import Machines
from bayplan.cluster.multimap import Multimap
from bayplan.cluster.neighbours import Neighbours
from bayplan.cluster.news import Change, News
from bayplan.cluster.nodes import ImageIndex, NodeTable
from bayplan.cluster.numa import Numa
from bayplan.cluster.owned import Owned
from bayplan.cluster.queues import Queues
from bayplan.cluster.read_labels import ReadLabels
from bayplan.cluster.seat import NO_NEEDS, Seat, held_seat, taken_seat
from bayplan.cluster.shapes import Shapes
from bayplan.cluster.storage import Storage
from bayplan.cluster.usage import Usage
from bayplan.model.admission import LimitRange, PriorityClass, RuntimeClass
from bayplan.model.decisions import Assumption, Backoff, Booking, Control, Eviction, Hold, Turn, Verdict
from bayplan.model.facts import Budget, Namespace, Pod, PodSet, Sync
from bayplan.model.groups import Finished, Group, GroupStatus
from bayplan.model.queues import Queue, QueueStatus, Served
from bayplan.model.reservations import Movement, Reservation
from bayplan.model.selectors import SelectorIndex

MAX_MEMOS = 1024
MAX_TALLIES = 512


class Tables:
    """Outside this package, change them only through `Cluster`, which keeps the indexes current."""

    def __init__(self, *, is_brief: bool = False) -> None:
        """A brief one, as a command's, spends no time on saving memory or on indexes that it may not need."""
        self.is_brief = is_brief
        self.shapes = Shapes()
        self.pods: dict[str, Pod] = {}
        self.unbound: dict[str, Pod] = {}  # Those of `pods` that show no node, whoever is to place them.
        self.namespaces: dict[str, Namespace] = {}
        self.services: dict[str, PodSet] = {}
        self.replica_sets: dict[str, PodSet] = {}
        self.stateful_sets: dict[str, PodSet] = {}
        self.replication_controllers: dict[str, PodSet] = {}
        self.budgets: dict[str, Budget] = {}
        self.priority_classes: dict[str, PriorityClass] = {}
        self.runtime_classes: dict[str, RuntimeClass] = {}
        self.limit_ranges: dict[str, LimitRange] = {}
        self.served: dict[str, Served] = {}
        self.queue_specs: dict[str, Queue] = {}
        self.queue_statuses: dict[str, QueueStatus] = {}
        self.reservations: dict[str, Reservation] = {}
        self.movements: dict[str, Movement] = {}
        self.groups: dict[str, Group] = {}
        self.group_statuses: dict[str, GroupStatus] = {}
        self.finished: dict[str, Finished] = {}
        self.assumed: dict[str, Assumption] = {}
        self.bookings: dict[str, Booking] = {}
        self.holds: dict[str, Hold] = {}
        self.turns: dict[str, Turn] = {}
        self.evictions: dict[str, Eviction] = {}
        self.backoffs: dict[str, Backoff] = {}
        self.verdicts: dict[str, Verdict] = {}
        self.versions: dict[str, str] = {}
        self.sync: Sync | None = None
        self.control = Control()

        self.nodes = NodeTable()
        self.images = ImageIndex()
        self.usage = Usage(self.nodes.allocatable)
        self.machines = Machines()
        self.numa = Numa(self.usage)
        self.levels = Levels(self.control.policy.scheduler_names, self.nodes.allocatable)
        self.storage = Storage(self.nodes)
        self.devices = Devices()
        self.budget_index = Budgets()
        self.booking_index = BookingIndex()
        self.neighbours = Neighbours(self.nodes, self.namespaces)
        self.gangs = Gangs(self.nodes)
        self.queues = Queues(self.gangs)
        self.held: dict[str, dict[str, int]] = {}  # By unit: the row of each of its holds.
        self.heirs = Multimap[str, str]()  # By pod: the slot for its successor.
        self.service_index = SelectorIndex[str]()
        self.read_labels = ReadLabels()
        self.news = News()

        self.generation = 0  # Changes when columns and tallies handed out so far are void.
        self.own_revision = 0
        self.owned = Owned(self.pods)
        self._memos: dict[Hashable, Any] = {}

    @property
    def revision(self) -> int:
        """Changes when what the rules prepared for a pod is void. Pods coming and going need not."""
        return (
            self.own_revision + self.neighbours.terms_version + self.read_labels.version + self.gangs.version
        )

    def record(self, table: str, key: str) -> Any:
        """Return what `put` would replace."""
        if table in ("control", "sync"):
            return getattr(self, table)
        return self.images.of(key) if table == "images" else self.records(table).get(key)

    def records(self, table: str) -> dict[str, Any]:
        """Return a table as it was put. `nodes.records` differs: it merges all that describes a machine."""
        parts = (self.machines, self.numa, self.storage, self.devices)
        records: dict[str, Any] = getattr(next((p for p in parts if table in p.TABLES), self), table)
        return records

    def is_ours(self, pod: Pod) -> bool:
        return pod.scheduler in self.control.policy.scheduler_names

    def unplaced(self, uid: str) -> Pod | None:
        """Return the pod if it is ours to place and has no node yet."""
        pod = self.pods.get(uid)
        if pod is None or pod.node or pod.gated or uid in self.assumed or not self.is_ours(pod):
            return None
        return pod

    def plannable(self, uid: str) -> Pod | None:
        return None if uid in self.backoffs else self.unplaced(uid)

    def occupant(self, uid: str) -> Pod:
        """Return the pod behind a seat, or its stand-in."""
        hold = self.holds.get(uid)
        return hold.stand_in.pod if hold and hold.stand_in else self.pods[uid]

    def is_batch(self, pod: Pod) -> bool:
        if pod.batch is not None:
            return pod.batch
        gang = self.gangs.of(pod)
        return gang is not None and gang.terms.batch

    def capacity(self) -> dict[str, int]:
        """What the nodes that Bayplan may use offer in all."""

        def build() -> dict[str, int]:
            ours = self.nodes.selected(self.control.policy.node_selector)
            return {name: sum(column[ours].tolist()) for name, column in self.nodes.allocatable.items()}

        return self.memo("capacity", build)

    def memo[T](self, key: Hashable, build: Callable[[], T]) -> T:
        """Cache something that depends on nodes and policy alone. Callers must not change it."""
        if key not in self._memos:
            if len(self._memos) >= MAX_MEMOS:
                self._memos.clear()
            self._memos[key] = build()
        value: T = self._memos[key]
        return value

    def trim_caches(self) -> None:
        """Bound the tallies. Call it only while nothing prepared by a rule is in use."""
        if self.neighbours.tally_count > MAX_TALLIES:
            self.neighbours.drop_tallies()
            self.own_revision += 1

    def take_news(self) -> News:
        news, self.news = self.news, News()
        for unit in news.claimants:
            news.freed.update(self.held.get(unit, {}).values())
            if unit in self.holds and (seat := self.seat(unit)):
                news.freed.add(self.nodes.rows[seat.node])
        self.shapes.lent.clear()
        return news

    def seat(self, uid: str) -> Seat | None:
        pod = self.pods.get(uid)
        if pod and (pod.node or uid in self.assumed):
            return taken_seat(pod, self.shapes[pod.shape], self.assumed.get(uid), uid in self.evictions)
        if not (hold := self.holds.get(uid)):
            return None
        if hold.stand_in:
            return held_seat(
                hold.stand_in.pod, NO_NEEDS if self.is_dormant(hold) else hold.stand_in.shape, hold
            )
        return held_seat(pod, self.shapes[pod.shape], hold) if pod else None

    def is_dormant(self, hold: Hold) -> bool:
        """Kept room takes nothing while its pod still has it, or that room would count twice."""
        pod = self.pods.get(hold.after)
        return bool(pod and pod.node == hold.node)

    # The rest serves the functions that put records, in this package alone.

    def put_plain(self, table: str, key: str, record: object) -> None:
        if record is None:
            getattr(self, table).pop(key, None)
        else:
            getattr(self, table)[key] = record

    def forget_capacity(self) -> None:
        self._memos.pop("capacity", None)

    def revise(self, change: Change) -> None:
        self.own_revision += 1
        self.news.changes.add(change)

    def void_everything(self) -> None:
        self.generation += 1
        self._memos.clear()
        self.images.forget_rows()
        self.storage.forget_rows()
        self.neighbours.drop_tallies()
        self.gangs.drop_tallies()
        self.revise(Change.NODES)
