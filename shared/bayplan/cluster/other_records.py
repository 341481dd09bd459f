"""What the records of groups, reservations, queues and the rest do to the indexes, caches and news."""

from bayplan.cluster.devices import Devices
from bayplan.cluster.levels import Levels
from bayplan.cluster.news import SPARED, Change
from bayplan.cluster.read_labels import keys_read_by
from bayplan.cluster.seating import follow_member, requeue
from bayplan.cluster.storage import Storage
from bayplan.cluster.tables import Tables
from bayplan.model.decisions import Backoff, Booking, Control, Turn
from bayplan.model.facts import Budget, Namespace, PodSet, Sync
from bayplan.model.groups import Finished, Group, GroupStatus
from bayplan.model.queues import Served
from bayplan.model.shape import Shape


def put_shape(cluster: Tables, table: str, key: str, shape: Shape) -> None:
    cluster.read_labels.add(keys_read_by(shape))
    cluster.put_plain(table, key, shape)


def put_group(cluster: Tables, table: str, key: str, group: Group | None) -> None:
    old = cluster.groups.get(key)
    cluster.put_plain(table, key, group)
    for record, sign in ((old, -1), (group, 1)):
        if record:
            cluster.gangs.change_group(key, record, sign)
            cluster.news.gangs.add(record.gang or key)
    for adopted in {each.gang for each in (old, group) if each and each.gang}:
        for uid in cluster.owned.by(*adopted.split("/", 2)[1:]):
            follow_member(cluster, uid, cluster.seat(uid))
            requeue(cluster, [uid])
    if cluster.queues.is_on and (old.queue if old else "") != (group.queue if group else ""):
        gang = cluster.gangs[(group.gang if group else old and old.gang) or key]
        requeue(cluster, [*gang.everyone, *cluster.held.get(gang.key, ())])


def put_group_status(cluster: Tables, table: str, key: str, status: GroupStatus | None) -> None:
    cluster.put_plain(table, key, status)
    if group := cluster.groups.get(key):
        cluster.news.gangs.add(group.gang or key)


def put_finished(cluster: Tables, table: str, uid: str, finished: Finished | None) -> None:
    for record, sign in ((cluster.finished.get(uid), -1), (finished, 1)):
        if record:
            cluster.gangs.change_finished(record, sign)
            cluster.news.gangs.add(record.gang)
    cluster.put_plain(table, uid, finished)


def put_turn(cluster: Tables, table: str, unit: str, turn: Turn | None) -> None:
    old = cluster.turns.get(unit)
    cluster.put_plain(table, unit, turn)
    if turn and (not old or turn.starts > old.starts or turn.rank < old.rank):
        cluster.news.freed.update(cluster.held.get(unit, {}).values())  # More pods may borrow its room.


def put_booking(cluster: Tables, table: str, key: str, booking: Booking | None) -> None:
    old = cluster.bookings.get(key)
    cluster.booking_index.change(key, old, booking)
    if booking and not (old and old.selector == booking.selector):
        cluster.read_labels.add(requirement.key for requirement in booking.selector)
        cluster.news.freed.update(cluster.held.get(key, {}).values())  # Other pods may use its slots.
    put_reservation(cluster, table, key, booking)


def put_reservation(cluster: Tables, table: str, unit: str, record: object) -> None:
    cluster.put_plain(table, unit, record)
    cluster.news.gangs.add(unit)
    cluster.booking_index.version += 1


def put_backoff(cluster: Tables, table: str, uid: str, backoff: Backoff | None) -> None:
    cluster.put_plain(table, uid, backoff)
    if backoff is None:
        cluster.news.budgets.add(SPARED)


def put_budget(cluster: Tables, table: str, key: str, budget: Budget | None) -> None:
    cluster.budget_index.change(key, cluster.budgets.get(key), budget)
    cluster.put_plain(table, key, budget)
    cluster.news.budgets.add(key)


def put_storage(cluster: Tables, table: str, key: str, record: object) -> None:
    _put_indexed(cluster.storage, table, key, record)
    cluster.revise(Change.STORAGE)


def put_devices(cluster: Tables, table: str, key: str, record: object) -> None:
    _put_indexed(cluster.devices, table, key, record)
    cluster.revise(Change.DEVICES)


def put_served(cluster: Tables, table: str, resource: str, served: Served | None) -> None:
    cluster.put_plain(table, resource, served)
    cluster.void_everything()


def put_namespace(cluster: Tables, table: str, name: str, namespace: Namespace | None) -> None:
    cluster.put_plain(table, name, namespace)
    if cluster.queues.put_namespace(name, namespace):
        uids = {*cluster.pods, *cluster.holds}
        requeue(cluster, [uid for uid in uids if _namespace_of(cluster, uid) == name])
    cluster.void_everything()


def put_service(cluster: Tables, table: str, key: str, service: PodSet | None) -> None:
    namespace = key.partition("/")[0]
    if old := cluster.services.get(key):
        cluster.service_index.remove(namespace, old.selector, key)
    if service:
        cluster.service_index.add(namespace, service.selector, key)
        cluster.read_labels.add(requirement.key for requirement in service.selector)
    put_consulted(cluster, table, key, service)


def put_consulted(cluster: Tables, table: str, key: str, record: object) -> None:
    cluster.put_plain(table, key, record)
    cluster.own_revision += 1


def put_sync(cluster: Tables, _table: str, _key: str, sync: Sync | None) -> None:
    cluster.sync = sync


def put_control(cluster: Tables, _table: str, _key: str, control: Control | None) -> None:
    before, cluster.control = cluster.control, control or Control()
    if (names := cluster.control.policy.scheduler_names) != before.policy.scheduler_names:
        cluster.levels = Levels(names, cluster.nodes.allocatable, cluster.nodes.size)
        for row, residents in enumerate(cluster.usage.residents):
            for seat in filter(None, map(cluster.seat, residents)):
                cluster.levels.change(seat, row, 1)
        requeue(cluster, {*cluster.pods, *cluster.holds} if cluster.queues.is_charging else ())
    if cluster.control.policy != before.policy:
        cluster.void_everything()


def rebuild_queues(cluster: Tables) -> None:
    queues, admissions = cluster.queues, cluster.queues.admissions
    switches = (bool(cluster.queue_specs) or "queues" in cluster.served, bool(cluster.queue_specs))
    queues.rebuild(cluster.queue_specs)
    if switches != (queues.is_on, queues.is_charging) or admissions != queues.admissions:
        queues.is_on, queues.is_charging = switches
        requeue(cluster, {*cluster.pods, *cluster.holds})
    cluster.revise(Change.NODES)


def _namespace_of(cluster: Tables, uid: str) -> str:
    record = cluster.pods.get(uid) or cluster.seat(uid)
    return record.namespace if record else ""


def _put_indexed(part: Storage | Devices, table: str, key: str, record: object) -> None:
    records = getattr(part, table)
    if (old := records.pop(key, None)) is not None:
        part.change(key, old, -1)
    if record is not None:
        records[key] = record
        part.change(key, record, 1)
