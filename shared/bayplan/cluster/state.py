"""Cluster state: a fold over the log.

Invariant: everything here is a function of the current records alone, whatever the order they came in.
A pod occupies the node it is bound to, else the one it is assumed on, else the one held for it.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from bayplan.cluster.bookings import BookingIndex
from bayplan.cluster.budgets import Budgets
from bayplan.cluster.crowd import MIN_CROWD, loads_of, takes_only_resources
from bayplan.cluster.devices import Devices
from bayplan.cluster.gang import Member, standing_of
from bayplan.cluster.gangs import Gangs
from bayplan.cluster.levels import Levels
from bayplan.cluster.machines import Machines
from bayplan.cluster.multimap import Multimap
from bayplan.cluster.neighbours import Neighbours
from bayplan.cluster.news import SPARED, Change, News
from bayplan.cluster.nodes import ImageIndex, NodeTable
from bayplan.cluster.numa import Numa
from bayplan.cluster.owned import Owned
from bayplan.cluster.queues import Queues
from bayplan.cluster.read_labels import ReadLabels, keys_read_by
from bayplan.cluster.seat import NO_NEEDS, Seat, held_seat, taken_seat
from bayplan.cluster.shapes import Shapes
from bayplan.cluster.storage import Storage
from bayplan.cluster.usage import Usage
from bayplan.model.admission import LimitRange, PriorityClass, RuntimeClass
from bayplan.model.changes import Changes
from bayplan.model.decisions import Assumption, Backoff, Booking, Control, Eviction, Hold, Turn, Verdict
from bayplan.model.errors import BrokenRecordsError
from bayplan.model.facts import Budget, Namespace, Pod, PodSet, Sync
from bayplan.model.groups import Finished, Group, GroupStatus
from bayplan.model.machines import Load, Shares, Topology
from bayplan.model.queues import Queue, QueueStatus, Served
from bayplan.model.reservations import Movement, Reservation
from bayplan.model.selectors import SelectorIndex
from bayplan.model.shape import Shape

MAX_MEMOS = 1024
MAX_TALLIES = 512

T = TypeVar("T")


class Trial:
    keep = False  # Set it to leave the puts in place, for the enclosing trial to undo.


class Cluster:
    def __init__(self, *, is_brief: bool = False) -> None:
        """A brief one, as a command's, spends no time on saving memory or on indexes that it may not need."""
        self._is_brief = is_brief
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
        self._revision = 0
        self._owned = Owned(self.pods)
        self._memos: dict[Hashable, Any] = {}
        self._undo: list[tuple[str, str, Any]] | None = None

    @property
    def revision(self) -> int:
        """Changes when what the rules prepared for a pod is void. Pods coming and going need not."""
        return self._revision + self.neighbours.terms_version + self.read_labels.version + self.gangs.version

    def apply(self, changes: Changes) -> None:
        for table, records in changes.tables():
            put = _PUT.get(table, Cluster._put_plain)
            is_crowd = table == "pods" and len(records) >= MIN_CROWD
            for key, record in self._put_crowd(records) if is_crowd else records.items():
                if record is not None or table != "shapes":
                    put(self, table, key, record)
        # Last, because the pods that left just now were still measured by them.
        for key, shape in changes.shapes.items():
            if shape is None:
                self.shapes.pop(key, None)
        self.gangs.forget_empty()
        if changes.queue_specs or changes.served:
            self._rebuild_queues()

    def put(self, table: str, key: str, record: object) -> None:
        """Put one record, or delete it with None."""
        if self._undo is not None:
            self._undo.append((table, key, getattr(self, table).get(key)))
        _PUT.get(table, Cluster._put_plain)(self, table, key, record)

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

    def memo(self, key: Hashable, build: Callable[[], T]) -> T:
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
            self._revision += 1

    def take_news(self) -> News:
        news, self.news = self.news, News()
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

    def _put_plain(self, table: str, key: str, record: object) -> None:
        if record is None:
            getattr(self, table).pop(key, None)
        else:
            getattr(self, table)[key] = record

    def _put_pod(self, table: str, uid: str, pod: Pod | None) -> None:
        if pod is not None:
            if pod.shape not in self.shapes:
                raise BrokenRecordsError(f"pod {pod.full_name} has the unknown shape {pod.shape}")
            pod.intern_strings()
        if self._owned:
            self._owned.replace(uid, pod)
        if pod and not pod.node:
            self.unbound[uid] = pod
        else:
            self.unbound.pop(uid, None)
        if uid not in self.heirs:
            self._put_seating(table, uid, pod)
            return
        heirs = {key: self.holds[key] for key in self.heirs[uid]}
        for key in heirs:
            self._put_seating("holds", key, None)
        self._put_seating(table, uid, pod)
        for key, hold in heirs.items():
            self._put_seating("holds", key, hold)

    def _put_crowd(self, records: dict[str, Pod | None]) -> list[tuple[str, Pod | None]]:
        """Put the new, running pods that take nothing but resources. Return the other records."""
        row_of, residents, adopting = self.nodes.rows, self.usage.residents, self.gangs.adopting
        named = {pod.shape for pod in records.values() if pod} & self.shapes.keys()
        offered = self.nodes.allocatable.keys()
        shapes = {key: shape for key in named if takes_only_resources(shape := self.shapes[key], offered)}
        crowd = {
            uid: pod
            for uid, pod in records.items()
            if pod
            and pod.node in row_of
            and pod.shape in shapes
            and not (pod.gang or pod.deleted or pod.volumes or (adopting and self.gangs.key_of(pod)))
        }
        for table in (self.pods, self.assumed, self.holds, self.evictions, self.heirs):
            for uid in table.keys() & crowd.keys():
                del crowd[uid]
        if len(crowd) < MIN_CROWD:
            return list(records.items())
        for uid, pod in crowd.items() if self._owned else ():
            self._owned.replace(uid, pod)
        self.pods.update(crowd)
        pods = list(crowd.values())
        for pod in () if self._is_brief else pods:
            pod.intern_strings()
        rows = [row_of[pod.node] for pod in pods]
        for uid, row in zip(crowd, rows, strict=True):
            residents[row].add(uid)
        for load in loads_of(pods, rows, shapes):
            self.usage.add_crowd(load)
            self.levels.add_crowd(load)
        self.neighbours.add_crowd(pods, shapes)
        if not self._is_brief:
            self.neighbours.sort_in()
        for uid, pod in crowd.items() if self.queues.is_charging else ():
            if self.is_ours(pod):
                self.queues.charge(uid, pod, shapes[pod.shape], row_of[pod.node], stays=True)
        self.news.pods_moved = True
        return [each for each in records.items() if each[0] not in crowd]

    def _put_seating(self, table: str, uid: str, record: object) -> None:
        before = self.seat(uid)
        self._put_plain(table, uid, record)
        after = self.seat(uid)
        if before != after:
            if before:
                self._occupy(uid, before, -1)
            if after:
                self._occupy(uid, after, 1)
            self.news.pods_moved = True
        elif after and table == "pods" and self.queues.is_charging:
            # The seat is the same, but its labels or its gang may name another queue.
            self.queues.refund(uid, after)
            self._charge(uid, after)
        if uid in self.gangs.members or ((pod := self.pods.get(uid)) and self.gangs.key_of(pod)):
            self._follow_member(uid, after)

    def _follow_member(self, uid: str, seat: Seat | None) -> None:
        member, pod = None, self.pods.get(uid)
        if pod and (key := self.gangs.key_of(pod)):
            row = self.nodes.rows[seat.node] if seat else None
            member = Member(key, pod, self.shapes[pod.shape].wishes, standing_of(pod, seat), row)
            self.news.gangs.add(key)
        if old := self.gangs.members.get(uid):
            self.news.gangs.add(old.gang)
        self.gangs.put_member(uid, member)

    def _occupy(self, uid: str, seat: Seat, sign: int) -> None:
        row, shape = self._row(seat.node), seat.shape
        self.usage.change(uid, row, seat, sign)
        self.levels.change(seat, row, sign)
        self.neighbours.change(seat, row, shape, sign)
        if shape.numa or uid in self.numa.numa_reports.get(seat.node, ()):
            self.numa.change(uid, row, seat, sign)
        if seat.volumes or shape.disks:
            self.storage.change_seat(seat, shape, sign)
            self._revise(Change.STORAGE)
        if sign < 0:
            self.queues.refund(uid, seat)
        elif self.queues.is_charging:
            self._charge(uid, seat)
        if seat.unit:
            self._index_hold(seat.unit, uid, row, sign)
        if sign < 0:
            self.news.freed.add(row)
            self._release_if_unused(seat.node, row)

    def _index_hold(self, unit: str, uid: str, row: int, sign: int) -> None:
        self.news.gangs.add(unit)
        self.booking_index.version += unit in self.bookings
        if sign > 0:
            self.held.setdefault(unit, {})[uid] = row
            if unit in self.bookings:
                self.news.freed.add(row)  # For the pods that it selects.
            return
        del self.held[unit][uid]
        if not self.held[unit]:
            del self.held[unit]
            self.news.changes.add(Change.TURNS)

    def _put_turn(self, table: str, unit: str, turn: Turn | None) -> None:
        old = self.turns.get(unit)
        self._put_plain(table, unit, turn)
        if turn and (not old or turn.starts > old.starts or turn.rank < old.rank):
            self.news.freed.update(self.held.get(unit, {}).values())  # More pods may borrow its room.

    def _put_booking(self, table: str, key: str, booking: Booking | None) -> None:
        old = self.bookings.get(key)
        self.booking_index.change(key, old, booking)
        if booking and not (old and old.selector == booking.selector):
            self.read_labels.add(requirement.key for requirement in booking.selector)
            self.news.freed.update(self.held.get(key, {}).values())  # Other pods may use its slots.
        self._put_reservation(table, key, booking)

    def _put_reservation(self, table: str, unit: str, record: object) -> None:
        self._put_plain(table, unit, record)
        self.news.gangs.add(unit)
        self.booking_index.version += 1

    def _put_group(self, table: str, key: str, group: Group | None) -> None:
        old = self.groups.get(key)
        self._put_plain(table, key, group)
        for record, sign in ((old, -1), (group, 1)):
            if record:
                self.gangs.change_group(key, record, sign)
                self.news.gangs.add(record.gang or key)
        for adopted in {each.gang for each in (old, group) if each and each.gang}:
            for uid in self._owned.by(*adopted.split("/", 2)[1:]):
                self._follow_member(uid, self.seat(uid))
                self._requeue([uid])
        if self.queues.is_on and (old.queue if old else "") != (group.queue if group else ""):
            gang = self.gangs[(group.gang if group else old and old.gang) or key]
            self._requeue([*gang.everyone, *self.held.get(gang.key, ())])

    def _rebuild_queues(self) -> None:
        queues, admissions = self.queues, self.queues.admissions
        switches = (bool(self.queue_specs) or "queues" in self.served, bool(self.queue_specs))
        queues.rebuild(self.queue_specs)
        if switches != (queues.is_on, queues.is_charging) or admissions != queues.admissions:
            queues.is_on, queues.is_charging = switches
            self._requeue({*self.pods, *self.holds})
        self._revise(Change.NODES)

    def _requeue(self, uids: Iterable[str]) -> None:
        """The queue of these pods or holds may have changed, though they have not."""
        self._revision += 1
        for uid in uids:
            self.news.regrouped.add(uid)
            if seat := self.seat(uid):
                self.queues.refund(uid, seat)
                self.news.freed.add(self.nodes.rows[seat.node])
                self._charge(uid, seat)

    def _charge(self, uid: str, seat: Seat) -> None:
        if seat.held and self.holds[uid].after in self.pods:
            return
        if self.queues.is_charging and seat.scheduler in self.control.policy.scheduler_names:
            self.queues.charge(uid, self.occupant(uid), seat.shape, self.nodes.rows[seat.node], seat.stays)

    def _put_group_status(self, table: str, key: str, status: GroupStatus | None) -> None:
        self._put_plain(table, key, status)
        if group := self.groups.get(key):
            self.news.gangs.add(group.gang or key)

    def _put_finished(self, table: str, uid: str, finished: Finished | None) -> None:
        for record, sign in ((self.finished.get(uid), -1), (finished, 1)):
            if record:
                self.gangs.change_finished(record, sign)
                self.news.gangs.add(record.gang)
        self._put_plain(table, uid, finished)

    def _put_promise(self, table: str, uid: str, promise: Assumption | None) -> None:
        for record, sign in ((getattr(self, table).get(uid), -1), (promise, 1)):
            if record and record.devices:
                self.devices.promise(record.devices, sign)
                self._revise(Change.DEVICES)
            if isinstance(record, Hold) and record.after:
                self.heirs.change(record.after, uid, sign)
        self._put_seating(table, uid, promise)

    def _put_shape(self, table: str, key: str, shape: Shape) -> None:
        self.read_labels.add(keys_read_by(shape))
        self._put_plain(table, key, shape)

    def _put_eviction(self, table: str, uid: str, eviction: Eviction | None) -> None:
        if old := self.evictions.get(uid):
            self.budget_index.charge(old, -1)
            if old.budget:
                self.news.budgets.add(old.budget)
        if eviction:
            self.budget_index.charge(eviction, 1)
        self._put_seating(table, uid, eviction)

    def _put_backoff(self, table: str, uid: str, backoff: Backoff | None) -> None:
        self._put_plain(table, uid, backoff)
        if backoff is None:
            self.news.budgets.add(SPARED)

    def _put_budget(self, table: str, key: str, budget: Budget | None) -> None:
        self.budget_index.change(key, self.budgets.get(key), budget)
        self._put_plain(table, key, budget)
        self.news.budgets.add(key)

    def _put_storage(self, table: str, key: str, record: object) -> None:
        _put_indexed(self.storage, table, key, record)
        self._revise(Change.STORAGE)

    def _put_devices(self, table: str, key: str, record: object) -> None:
        _put_indexed(self.devices, table, key, record)
        self._revise(Change.DEVICES)

    def _put_node(self, table: str, name: str, record: object) -> None:
        if record != getattr(self.machines, table).get(name):
            row = self._row(name)
            self.machines.put(table, name, row, record)
            self.nodes.put(name, self.machines.merged(name))
            self._release_if_unused(name, row)
            self._void_everything()

    def _put_reclaimed(self, table: str, name: str, amounts: dict[str, int] | None) -> None:
        """It changes every few seconds, so it voids nothing unless it needs a new column."""
        if not self.nodes.allocatable.keys() >= set(amounts or ()):
            self._put_node(table, name, amounts)
            return
        with self._changing(name) as row:
            self.machines.put(table, name, row, amounts)
            if node := self.machines.merged(name):
                old = self.nodes.records[name].allocatable
                if any(amount > old.get(resource, 0) for resource, amount in node.allocatable.items()):
                    self.news.freed.add(row)
                self.nodes.resize(name, node)
                self._memos.pop("capacity", None)

    def _put_load(self, table: str, name: str, load: Load | None) -> None:
        with self._changing(name) as row:
            self.machines.put(table, name, row, load)

    def _put_topology(self, _: str, name: str, topology: Topology | None) -> None:
        with self._changing(name) as row:
            self.numa.put_topology(name, row, topology)
        self._void_everything()

    def _put_numa_reports(self, _: str, name: str, reports: dict[str, Shares] | None) -> None:
        with self._changing(name) as row:
            self.numa.put_reports(name, row, reports)
            self.news.freed.add(row)

    @contextmanager
    def _changing(self, name: str) -> Iterator[int]:
        """Yield a node's row, which caches then refresh as if a pod had come or gone."""
        yield (row := self._row(name))
        self.usage.changed.extend((row,))
        self._release_if_unused(name, row)

    def _put_served(self, table: str, resource: str, served: Served | None) -> None:
        self._put_plain(table, resource, served)
        self._void_everything()

    def _put_images(self, _: str, node: str, images: dict[str, int] | None) -> None:
        self.images.put(node, images)
        self._revision += 1

    def _put_namespace(self, table: str, name: str, namespace: Namespace | None) -> None:
        self._put_plain(table, name, namespace)
        if self.queues.put_namespace(name, namespace):
            self._requeue([uid for uid in {*self.pods, *self.holds} if self._namespace_of(uid) == name])
        self._void_everything()

    def _namespace_of(self, uid: str) -> str:
        record = self.pods.get(uid) or self.seat(uid)
        return record.namespace if record else ""

    def _put_service(self, table: str, key: str, service: PodSet | None) -> None:
        namespace = key.partition("/")[0]
        if old := self.services.get(key):
            self.service_index.remove(namespace, old.selector, key)
        if service:
            self.service_index.add(namespace, service.selector, key)
            self.read_labels.add(requirement.key for requirement in service.selector)
        self._put_consulted(table, key, service)

    def _put_consulted(self, table: str, key: str, record: object) -> None:
        self._put_plain(table, key, record)
        self._revision += 1

    def _put_sync(self, _table: str, _key: str, sync: Sync | None) -> None:
        self.sync = sync

    def _put_control(self, _table: str, _key: str, control: Control | None) -> None:
        before, self.control = self.control, control or Control()
        if (names := self.control.policy.scheduler_names) != before.policy.scheduler_names:
            self.levels = Levels(names, self.nodes.allocatable, self.nodes.size)
            for row, residents in enumerate(self.usage.residents):
                for seat in filter(None, map(self.seat, residents)):
                    self.levels.change(seat, row, 1)
            self._requeue({*self.pods, *self.holds} if self.queues.is_charging else ())
        if self.control.policy != before.policy:
            self._void_everything()

    def _row(self, name: str) -> int:
        if (row := self.nodes.rows.get(name)) is None:
            row = self.nodes.claim_row(name)
            if self.nodes.size > len(self.usage.residents):
                self.usage.grow(self.nodes.size)
                self.levels.grow(self.nodes.size)
                self.machines.grow(self.nodes.size)
                self.numa.grow(self.nodes.size)
                self._void_everything()
        return row

    def _release_if_unused(self, name: str, row: int) -> None:
        if not (
            name in self.nodes.records
            or self.usage.residents[row]
            or name in self.machines
            or name in self.numa
        ):
            self.nodes.release_row(name)

    def _revise(self, change: Change) -> None:
        self._revision += 1
        self.news.changes.add(change)

    def _void_everything(self) -> None:
        self.generation += 1
        self._memos.clear()
        self.images.forget_rows()
        self.storage.forget_rows()
        self.neighbours.drop_tallies()
        self.gangs.drop_tallies()
        self._revise(Change.NODES)


def _put_indexed(part: Storage | Devices, table: str, key: str, record: object) -> None:
    records = getattr(part, table)
    if (old := records.pop(key, None)) is not None:
        part.change(key, old, -1)
    if record is not None:
        records[key] = record
        part.change(key, record, 1)


_PUT: dict[str, Callable[[Cluster, str, str, Any], None]] = {
    "shapes": Cluster._put_shape,
    "nodes": Cluster._put_node,
    "managed_nodes": Cluster._put_node,
    "topologies": Cluster._put_topology,
    "numa_reports": Cluster._put_numa_reports,
    "reclaimed": Cluster._put_reclaimed,
    "loads": Cluster._put_load,
    "served": Cluster._put_served,
    "images": Cluster._put_images,
    "namespaces": Cluster._put_namespace,
    "services": Cluster._put_service,
    "replica_sets": Cluster._put_consulted,
    "stateful_sets": Cluster._put_consulted,
    "replication_controllers": Cluster._put_consulted,
    "budgets": Cluster._put_budget,
    **dict.fromkeys(Storage.TABLES, Cluster._put_storage),
    **dict.fromkeys(Devices.TABLES, Cluster._put_devices),
    "groups": Cluster._put_group,
    "group_statuses": Cluster._put_group_status,
    "pods": Cluster._put_pod,
    "finished": Cluster._put_finished,
    "sync": Cluster._put_sync,
    "assumed": Cluster._put_promise,
    "reservations": Cluster._put_reservation,
    "bookings": Cluster._put_booking,
    "holds": Cluster._put_promise,
    "turns": Cluster._put_turn,
    "evictions": Cluster._put_eviction,
    "backoffs": Cluster._put_backoff,
    "control": Cluster._put_control,
}
