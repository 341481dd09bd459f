"""The gang and the queue that a pod belongs to, by its labels and annotations."""

from collections.abc import Mapping
from typing import NamedTuple

from bayplan.kube.groups import DIALECTS
from bayplan.kube.objects import Metadata
from bayplan.kube.queues.marks import HEAD_START, VOLCANO_QUEUE, head_start_of, queue_of_pod
from bayplan.kube.wishes import (
    GANG_SIZE,
    PREFERRED,
    REQUIRED,
    WORKLOAD_TYPE,
    is_batch,
    marks_of,
    pod_wishes,
)
from bayplan.model.groups import ALONE, BY_NAME, BY_OWNER, NODE_CLASS, Wishes, gang_key
from bayplan.model.queues import QUEUE

GANG_NAME = "bayplan.dev/gang-name"
_MAX_NAME = 253  # That of an object.

_GROUP_KEYS = {key: dialect for dialect in DIALECTS.values() for key in dialect.pod_keys}
_GANG_KEYS = frozenset({*_GROUP_KEYS, GANG_NAME, GANG_SIZE, NODE_CLASS, REQUIRED, PREFERRED, WORKLOAD_TYPE})
_KEYS = _GANG_KEYS | {QUEUE, VOLCANO_QUEUE, HEAD_START}


class Membership(NamedTuple):
    gang: str = ""
    role: str = ""
    wishes: Wishes | None = None
    batch: bool | None = None
    queue: str = ""
    head_start: int = 0


PLAIN = Membership()


def membership_of(metadata: Metadata) -> Membership:
    if _KEYS.isdisjoint(metadata.labels) and _KEYS.isdisjoint(metadata.annotations):
        return PLAIN
    queue, head_start, marks = queue_of_pod(metadata), head_start_of(metadata), marks_of(metadata)
    if _GANG_KEYS.isdisjoint(marks):
        return Membership(queue=queue, head_start=head_start)
    wishes, batch = pod_wishes(marks), is_batch(marks)
    for key, dialect in _GROUP_KEYS.items():
        if key in marks and (name := _name(marks, key)):
            gang = gang_key(dialect.name, metadata.namespace, name)
            return Membership(gang, _name(marks, dialect.role_key), wishes, batch, queue, head_start)
    gang = ""
    if name := _name(marks, GANG_NAME):
        gang = gang_key(BY_NAME, metadata.namespace, name)
        if name != marks[GANG_NAME].strip():
            wishes = Wishes(problem=f"{GANG_NAME} is longer than {_MAX_NAME} characters")
    elif wishes and metadata.controller:
        gang = gang_key(BY_OWNER, metadata.namespace, metadata.owner)
    elif wishes:
        gang = gang_key(ALONE, metadata.namespace, metadata.name)
        if wishes.size > 1:
            wishes = Wishes(problem=f"{GANG_SIZE} needs {GANG_NAME} on a pod that has no controller")
    return Membership(gang, "", wishes, batch, queue, head_start)


def _name(marks: Mapping[str, str], key: str) -> str:
    return marks.get(key, "").strip()[:_MAX_NAME]
