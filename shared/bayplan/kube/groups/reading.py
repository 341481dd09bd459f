"""A group object of any dialect, reduced to what it asks for and what it shows."""

from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from bayplan.kube.custom import briefly, read_in_parts
from bayplan.kube.groups.dialect import Dialect
from bayplan.kube.objects import Metadata, RawJson, Reduced, unix_time
from bayplan.kube.queues.marks import head_start_of, queue_of
from bayplan.kube.wishes import (
    PREFERRED,
    PREFIX,
    REQUIRED,
    WishError,
    group_wishes,
    is_batch,
    marks_of,
    topology_keys,
)
from bayplan.model.groups import BY_OWNER, MAX_GANG_SIZE, POOL, Group, GroupStatus, Wishes, gang_key
from bayplan.model.limits import excess, node_counts

MAX_SHOWN = 1024  # Characters of any text in a status.
_COUNTS = ("pending", "scheduled", "running", "succeeded", "failed")


def reduce_group(dialect: Dialect, raw: RawJson) -> Reduced:
    found = read_in_parts(raw)
    key = gang_key(dialect.name, found.metadata.namespace, found.metadata.name)
    return key, (_group(dialect, found.metadata, found.spec), _status(dialect, found.metadata, found.status))


def _group(dialect: Dialect, metadata: Metadata, spec: Raw) -> Group:
    marks, gang = marks_of(metadata), ""
    try:
        if dialect.by_owner:
            if not metadata.controller:
                raise WishError(f"the {dialect.kind} has no controller, and so no members")
            gang = gang_key(BY_OWNER, metadata.namespace, metadata.owner)
        group = dialect.read(spec)
        group = replace(group, wishes=_combined(group, group_wishes(marks)))
    except WishError as error:
        group = Group(Wishes(size=1, problem=str(error)))
    except ValueError as error:
        problem = f"the {dialect.kind}'s spec cannot be read: {briefly(error)}"
        group = Group(Wishes(size=1, problem=problem))
    return replace(
        group,
        created=unix_time(metadata.creation_timestamp),
        batch=is_batch(marks),
        queue=queue_of(metadata) or group.queue,
        head_start=head_start_of(metadata),
        gang=gang,
    )


def _combined(group: Group, annotated: Wishes) -> Wishes:
    stated = group.wishes
    size = max(stated.size, sum(group.roles.values()), 1)
    if size > MAX_GANG_SIZE:
        raise WishError(
            f"the group needs more than {MAX_GANG_SIZE} members, which is the most a gang can have"
        )
    if too_much := excess({"roles": len(group.roles), **node_counts(group.node_terms or ())}):
        raise WishError(f"the group has {too_much}")
    return Wishes(
        size=size,
        node_class=annotated.node_class,
        required=topology_keys(REQUIRED, annotated.required + stated.required),
        preferred=topology_keys(PREFERRED, annotated.preferred + stated.preferred),
        problem=stated.problem or annotated.problem,
    )


def _status(dialect: Dialect, metadata: Metadata, raw: Raw) -> GroupStatus:
    """Field by field, since a CRD may have no schema. What cannot be read counts as absent."""
    status = _mapping(msgspec.json.decode(raw)) if dialect.view else {}
    condition = _current_condition(status) if dialect.has_conditions else {}
    counts: dict[str, Any] = {name: status[name] for name in _COUNTS if type(status.get(name)) is int}
    keys = (*metadata.labels, *(key for key in metadata.annotations if key != POOL))
    return GroupStatus(
        uid=metadata.uid,
        version=metadata.resource_version,
        phase=_text(status, "phase"),
        reason=_text(condition, "reason"),
        message=_text(condition, "message"),
        since=_text(condition, "lastTransitionTime"),
        pool=_text(metadata.annotations, POOL),
        claimed=any(key.startswith(PREFIX) for key in keys),
        **counts,
    )


def _current_condition(status: dict[str, Any]) -> dict[str, Any]:
    """Other schedulers keep one per type or phase, and overwrite them in place."""
    listed = status.get("conditions")
    conditions = map(_mapping, reversed(listed)) if isinstance(listed, list) else ()
    return max(conditions, key=lambda each: _text(each, "lastTransitionTime"), default={})


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    return value[:MAX_SHOWN] if isinstance(value, str) else ""
