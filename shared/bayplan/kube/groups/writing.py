"""The patches that make a group object show its gang's progress. No I/O."""

from typing import Any

from bayplan.kube.groups.dialect import Dialect, View
from bayplan.kube.groups.reading import MAX_SHOWN
from bayplan.kube.groups.registry import DIALECTS
from bayplan.kube.paths import namespaced
from bayplan.kube.writes import Patch
from bayplan.model.groups import POOL, GroupStatus, Progress, dialect_of
from bayplan.model.timestamps import timestamp


def patches(key: str, shown: GroupStatus, progress: Progress, now: float = 0) -> list[Patch]:
    """Return what to send, in order, for the object stored under `key`. `now` dates a new condition."""
    dialect, namespace, name = _parts(key)
    path = namespaced(f"/apis/{dialect.group}/{dialect.version}", namespace, dialect.resource, name)
    view = dialect.view(shown, progress) if dialect.view else None
    status = _status(dialect, shown, view, now) if view else {}
    found = []
    if status and dialect.has_status_subresource:
        # A custom resource's status ignores the UID in a patch. The version tells a namesake apart.
        guard = {"uid": shown.uid, "resourceVersion": shown.version}
        found.append(Patch(f"{path}/status", {"metadata": guard, "status": status}))
        status = {}
    pool = {"annotations": {POOL: progress.pool}} if progress.pool not in ("", shown.pool) else {}
    if status or pool:
        body = {"metadata": {"uid": shown.uid, **pool}, **({"status": status} if status else {})}
        found.append(Patch(path, body))
    return found


def waits_for_admission(key: str) -> bool:
    """Whether the group's pods may never be created unless its status is written first."""
    dialect = DIALECTS.get(dialect_of(key))
    return dialect is not None and dialect.admits


def reference(key: str, shown: GroupStatus) -> dict[str, str]:
    """Return what an event about the group is `regarding`."""
    dialect, namespace, name = _parts(key)
    return {
        "apiVersion": f"{dialect.group}/{dialect.version}",
        "kind": dialect.kind,
        "namespace": namespace,
        "name": name,
        "uid": shown.uid,
    }


def _parts(key: str) -> tuple[Dialect, str, str]:
    dialect, namespace, name = key.split("/", 2)
    return DIALECTS[dialect], namespace, name


def _status(dialect: Dialect, shown: GroupStatus, view: View, now: float) -> dict[str, Any]:
    """Return nothing if the object already shows `view`."""
    reason, message = view.reason[:MAX_SHOWN], view.message[:MAX_SHOWN] if view.reason else ""
    if (view.phase, reason, message) == (shown.phase, shown.reason, shown.message) and all(
        getattr(shown, name) == count for name, count in view.counts.items()
    ):
        return {}
    status: dict[str, Any] = {"phase": view.phase, **view.counts}
    if dialect.has_conditions:
        condition = {**view.condition, "status": "True", "reason": reason, "message": message}
        if shown.since and (view.phase, reason) == (shown.phase, shown.reason):
            condition["lastTransitionTime"] = shown.since
        elif now:
            condition["lastTransitionTime"] = timestamp(now)
        # A merge patch replaces the list, so it never grows.
        status["conditions"] = [condition] if reason else None
    return status
