"""The permissions that each service needs, and a check that names any it lacks."""

from collections.abc import Iterable
from typing import NamedTuple

from bayplan.kube.client import KubeClient
from bayplan.kube.groups import DIALECTS
from bayplan.kube.kinds import KINDS, MOVEMENTS, QUEUES, RESERVATIONS
from bayplan.model.config import Config
from bayplan.model.errors import BayplanError
from bayplan.model.wording import listed

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_CLAIMED = (("", "persistentvolumes"), ("", "persistentvolumeclaims"), ("resource.k8s.io", "resourceclaims"))


class Permission(NamedTuple):
    verb: str
    group: str
    resource: str
    subresource: str = ""
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        what = ".".join(filter(None, (self.resource, self.group)))
        what = "/".join(filter(None, (what, self.subresource)))
        return f"{self.verb} {what}" + (f" {self.namespace}/{self.name}" if self.name else "")


_OVERFLOW = (
    *(Permission(verb, "batch", "jobs") for verb in ("list", "watch", "get", "create", "patch", "delete")),
    Permission("patch", "batch", "jobs", "status"),
    Permission("get", "", "namespaces", name="kube-system"),
    Permission("get", "resource.k8s.io", "resourceclaimtemplates"),
    Permission("create", "events.k8s.io", "events"),
)


def permissions(service: str, config: Config) -> list[Permission]:
    lease = ("coordination.k8s.io", "leases", "", config.lease_namespace, config.lease_name)
    return {
        "ingester": [Permission(verb, k.group, k.resource) for k in KINDS for verb in ("list", "watch")],
        "scheduler": [],
        "shadow": [],
        "binder": [
            Permission("create", "", "pods", "binding"),
            Permission("create", "", "pods", "eviction"),
            Permission("patch", "", "pods", "status"),
            *(Permission(verb, *claimed) for claimed in _CLAIMED for verb in ("get", "patch")),
            Permission("patch", "resource.k8s.io", "resourceclaims", "status"),
            Permission("patch", "resource.k8s.io", "resourceclaims", "binding"),  # Checked from 1.36 on.
            Permission("get", "resource.k8s.io", "deviceclasses"),
            Permission("get", "batch", "jobs"),
            *(Permission("patch", each.group, each.resource) for each in DIALECTS.values()),
            *(
                Permission("patch", each.group, each.resource, "status")
                for each in DIALECTS.values()
                if each.has_status_subresource
            ),
            Permission("patch", QUEUES.group, QUEUES.resource, "status"),
            *(Permission(verb, RESERVATIONS.group, RESERVATIONS.resource) for verb in ("create", "delete")),
            Permission("patch", RESERVATIONS.group, RESERVATIONS.resource, "status"),
            Permission("create", "events.k8s.io", "events"),
            *(Permission(verb, *lease) for verb in ("get", "create", "update")),
        ],
        "jobs": [
            *(Permission("list", kind.group, kind.resource) for kind in KINDS),
            Permission("get", "", "pods"),
            Permission("create", "", "pods", "eviction"),
            Permission("get", "batch", "jobs"),
            *(
                Permission(verb, RESERVATIONS.group, RESERVATIONS.resource)
                for verb in ("get", "create", "delete")
            ),
            Permission("patch", MOVEMENTS.group, MOVEMENTS.resource, "status"),
            *(_OVERFLOW if config.peers else ()),
        ],
    }[service]


async def require(client: KubeClient, needed: Iterable[Permission]) -> None:
    async def allowed(permission: Permission) -> bool:
        reply = await client.call("POST", _REVIEWS, {"spec": {"resourceAttributes": permission._asdict()}})
        return bool(reply.json()["status"]["allowed"])

    if await allowed(Permission("*", "*", "*")):
        return
    # One at a time, on one connection: a TLS handshake costs more than all of them.
    if missing := [str(each) for each in dict.fromkeys(needed) if not await allowed(each)]:
        raise BayplanError(f"missing permission to {listed(missing, 4)}; k8s/ has the roles")
