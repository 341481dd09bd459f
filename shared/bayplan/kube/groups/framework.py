"""FrameworkController's Framework, all of whose tasks are one gang. The status is its controller's."""

from collections import Counter

import msgspec

from bayplan.kube.groups.dialect import Dialect
from bayplan.kube.objects import Part, RawJson
from bayplan.model.groups import Group, Wishes


class _TaskRole(Part):
    name: str
    task_number: int = 0


class _Spec(Part):
    task_roles: list[_TaskRole] | None = None


def _read(raw: RawJson) -> Group:
    roles: Counter[str] = Counter()
    for role in msgspec.json.decode(raw, type=_Spec).task_roles or ():
        if role.task_number > 0:
            roles[role.name] += role.task_number
    return Group(Wishes(size=roles.total()), roles=dict(sorted(roles.items())))


DIALECT = Dialect(
    "framework",
    "frameworkcontroller.microsoft.com",
    "v1",
    "Framework",
    _read,
    pod_keys=("FC_FRAMEWORK_NAME",),
    role_key="FC_TASKROLE_NAME",
)
