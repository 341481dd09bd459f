"""A pod that has ended, reduced to what its gang still counts."""

from datetime import datetime

import msgspec

from bayplan.kube.membership import membership_of
from bayplan.kube.objects import Object, Part, RawJson, unix_time
from bayplan.model.groups import BY_OWNER, Finished, gang_key

ENDED = ("Succeeded", "Failed")


class _Terminated(Part):
    finished_at: datetime | None = None


class _State(Part):
    terminated: _Terminated | None = None


class _Container(Part):
    state: _State | None = None


class _Condition(Part):
    last_transition_time: datetime | None = None


class _Status(Part):
    phase: str
    start_time: datetime | None = None
    conditions: list[_Condition] = []
    container_statuses: list[_Container] = []
    init_container_statuses: list[_Container] = []


class _Spec(Part):
    scheduler_name: str = "default-scheduler"


class _Pod(Object):
    spec: _Spec
    status: _Status


_decode = msgspec.json.Decoder(_Pod).decode


def reduce_finished(raw: RawJson) -> Finished | None:
    """Any pod of a controller is kept, because a SchedulingSpec can make a gang of those."""
    pod = _decode(raw)
    metadata, member = pod.metadata, membership_of(pod.metadata)
    if not (member.gang or metadata.controller):
        return None
    return Finished(
        gang=member.gang or gang_key(BY_OWNER, metadata.namespace, metadata.owner),
        owner=metadata.owner,
        ended=_ended(pod),
        created=unix_time(metadata.creation_timestamp),
        succeeded=pod.status.phase == "Succeeded",
        role=member.role,
        scheduler=pod.spec.scheduler_name,
    )


def _ended(pod: _Pod) -> int:
    """Never the clock: the audit must arrive at the same record."""
    status = pod.status
    states = [each.state for each in status.container_statuses + status.init_container_statuses]
    ends = [state.terminated.finished_at for state in states if state and state.terminated]
    # A pod that its kubelet refused, or whose node was lost, has no container that ended.
    signs = [each.last_transition_time for each in status.conditions]
    signs += [status.start_time, pod.metadata.creation_timestamp]
    return max(map(unix_time, ends), default=0) or max(map(unix_time, signs))
