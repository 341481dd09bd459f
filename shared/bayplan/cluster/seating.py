"""Seating: what a change to a pod, or to a decision on it, does to its node, its gang and its queue.

Every process runs this for every pod, so a call added here shows in the throughput.
"""

from collections.abc import Iterable

from bayplan.cluster.crowd import loads_of, takes_only_resources
from bayplan.cluster.gang import Member, standing_of
from bayplan.cluster.news import Change
from bayplan.cluster.node_records import claim_row, release_if_unused
from bayplan.cluster.seat import Seat
from bayplan.cluster.tables import Tables
from bayplan.model.decisions import Assumption, Eviction, Hold
from bayplan.model.errors import BrokenRecordsError
from bayplan.model.facts import Pod

MIN_CROWD = 200


def put_pod(cluster: Tables, table: str, uid: str, pod: Pod | None) -> None:
    if pod is not None:
        if pod.shape not in cluster.shapes:
            raise BrokenRecordsError(f"pod {pod.full_name} has the unknown shape {pod.shape}")
        pod.intern_strings()
    if cluster.owned:
        cluster.owned.replace(uid, pod)
    if pod and not pod.node:
        cluster.unbound[uid] = pod
    else:
        cluster.unbound.pop(uid, None)
    if uid not in cluster.heirs:
        _put_seating(cluster, table, uid, pod)
        return
    heirs = {key: cluster.holds[key] for key in cluster.heirs[uid]}
    for key in heirs:
        _put_seating(cluster, "holds", key, None)
    _put_seating(cluster, table, uid, pod)
    for key, hold in heirs.items():
        _put_seating(cluster, "holds", key, hold)


def put_crowd(cluster: Tables, records: dict[str, Pod | None]) -> list[tuple[str, Pod | None]]:
    """Put the new, running pods that take nothing but resources. Return the other records."""
    row_of, residents, adopting = cluster.nodes.rows, cluster.usage.residents, cluster.gangs.adopting
    named = {pod.shape for pod in records.values() if pod} & cluster.shapes.keys()
    offered = cluster.nodes.allocatable.keys()
    shapes = {key: shape for key in named if takes_only_resources(shape := cluster.shapes[key], offered)}
    crowd = {
        uid: pod
        for uid, pod in records.items()
        if pod
        and pod.node in row_of
        and pod.shape in shapes
        and not (pod.gang or pod.deleted or pod.volumes or (adopting and cluster.gangs.key_of(pod)))
    }
    for table in (cluster.pods, cluster.assumed, cluster.holds, cluster.evictions, cluster.heirs):
        for uid in table.keys() & crowd.keys():
            del crowd[uid]
    if len(crowd) < MIN_CROWD:
        return list(records.items())
    for uid, pod in crowd.items() if cluster.owned else ():
        cluster.owned.replace(uid, pod)
    cluster.pods.update(crowd)
    pods = list(crowd.values())
    for pod in () if cluster.is_brief else pods:
        pod.intern_strings()
    rows = [row_of[pod.node] for pod in pods]
    for uid, row in zip(crowd, rows, strict=True):
        residents[row].add(uid)
    for load in loads_of(pods, rows, shapes):
        cluster.usage.add_crowd(load)
        cluster.levels.add_crowd(load)
    cluster.neighbours.add_crowd(pods, shapes)
    if not cluster.is_brief:
        cluster.neighbours.sort_in()
    for uid, pod in crowd.items() if cluster.queues.is_charging else ():
        if cluster.is_ours(pod):
            cluster.queues.charge(uid, pod, shapes[pod.shape], row_of[pod.node], stays=True)
    cluster.news.pods_moved = True
    return [each for each in records.items() if each[0] not in crowd]


def put_promise(cluster: Tables, table: str, uid: str, promise: Assumption | None) -> None:
    for record, sign in ((getattr(cluster, table).get(uid), -1), (promise, 1)):
        if record and record.devices:
            cluster.devices.promise(record.devices, sign)
            cluster.revise(Change.DEVICES)
        if isinstance(record, Hold) and record.after:
            cluster.heirs.change(record.after, uid, sign)
    _put_seating(cluster, table, uid, promise)


def put_eviction(cluster: Tables, table: str, uid: str, eviction: Eviction | None) -> None:
    if old := cluster.evictions.get(uid):
        cluster.budget_index.charge(old, -1)
        cluster.news.claimants.add(old.claimant)
        if old.budget:
            cluster.news.budgets.add(old.budget)
        if seat := cluster.seat(uid):  # The hold that it was for may yield from now on.
            cluster.news.freed.add(cluster.nodes.rows[seat.node])
    if eviction:
        cluster.budget_index.charge(eviction, 1)
    _put_seating(cluster, table, uid, eviction)


def follow_member(cluster: Tables, uid: str, seat: Seat | None) -> None:
    member, pod = None, cluster.pods.get(uid)
    if pod and (key := cluster.gangs.key_of(pod)):
        row = cluster.nodes.rows[seat.node] if seat else None
        member = Member(key, pod, cluster.shapes[pod.shape].wishes, standing_of(pod, seat), row)
        cluster.news.gangs.add(key)
    if old := cluster.gangs.members.get(uid):
        cluster.news.gangs.add(old.gang)
    cluster.gangs.put_member(uid, member)


def requeue(cluster: Tables, uids: Iterable[str]) -> None:
    """The queue of these pods or holds may have changed, though they have not."""
    cluster.own_revision += 1
    for uid in uids:
        cluster.news.regrouped.add(uid)
        if seat := cluster.seat(uid):
            cluster.queues.refund(uid, seat)
            cluster.news.freed.add(cluster.nodes.rows[seat.node])
            _charge(cluster, uid, seat)


def _put_seating(cluster: Tables, table: str, uid: str, record: object) -> None:
    before = cluster.seat(uid)
    cluster.put_plain(table, uid, record)
    after = cluster.seat(uid)
    if before != after:
        if before:
            _occupy(cluster, uid, before, -1)
            if before.leaving and (eviction := cluster.evictions.get(uid)):
                cluster.news.claimants.add(eviction.claimant)
        if after:
            _occupy(cluster, uid, after, 1)
        cluster.news.pods_moved = True
    elif after and table == "pods" and cluster.queues.is_charging:
        # The seat is the same, but its labels or its gang may name another queue.
        cluster.queues.refund(uid, after)
        _charge(cluster, uid, after)
    if uid in cluster.gangs.members or ((pod := cluster.pods.get(uid)) and cluster.gangs.key_of(pod)):
        follow_member(cluster, uid, after)


def _occupy(cluster: Tables, uid: str, seat: Seat, sign: int) -> None:
    row, shape = claim_row(cluster, seat.node), seat.shape
    cluster.usage.change(uid, row, seat, sign)
    cluster.levels.change(seat, row, sign)
    cluster.neighbours.change(seat, row, shape, sign)
    if shape.numa or uid in cluster.numa.numa_reports.get(seat.node, ()):
        cluster.numa.change(uid, row, seat, sign)
    if seat.volumes or shape.disks:
        cluster.storage.change_seat(seat, shape, sign)
        cluster.revise(Change.STORAGE)
    if sign < 0:
        cluster.queues.refund(uid, seat)
    elif cluster.queues.is_charging:
        _charge(cluster, uid, seat)
    if seat.unit:
        _index_hold(cluster, seat.unit, uid, row, sign)
    if sign < 0:
        cluster.news.freed.add(row)
        release_if_unused(cluster, seat.node, row)


def _charge(cluster: Tables, uid: str, seat: Seat) -> None:
    if seat.held and cluster.holds[uid].after in cluster.pods:
        return
    if cluster.queues.is_charging and seat.scheduler in cluster.control.policy.scheduler_names:
        cluster.queues.charge(
            uid, cluster.occupant(uid), seat.shape, cluster.nodes.rows[seat.node], seat.stays
        )


def _index_hold(cluster: Tables, unit: str, uid: str, row: int, sign: int) -> None:
    cluster.news.gangs.add(unit)
    cluster.booking_index.version += unit in cluster.bookings
    if sign > 0:
        cluster.held.setdefault(unit, {})[uid] = row
        if unit in cluster.bookings:
            cluster.news.freed.add(row)  # For the pods that it selects.
        return
    del cluster.held[unit][uid]
    if not cluster.held[unit]:
        del cluster.held[unit]
        cluster.news.changes.add(Change.TURNS)
