"""Writes that give a pod's claims their volumes and devices.

Each reads the object afresh and patches it under its resourceVersion, so it can be repeated at any time.
"""

import time
from collections.abc import Awaitable, Callable
from typing import Any

from bayplan.kube.client import Reply
from bayplan.kube.devices import reduce_device_claim
from bayplan.kube.paths import named, namespaced
from bayplan.kube.storage import SELECTED_NODE
from bayplan.kube.writes import WRITE_TIMEOUT
from bayplan.model.devices import Allocation
from bayplan.model.errors import BayplanError
from bayplan.model.selectors import NodeTerm, Selector

# Makes a request, as a merge patch if it has a body, and raises `ApiError` unless it succeeds.
type Call = Callable[[str, str, object], Awaitable[Reply]]

_FINALIZER = "resource.kubernetes.io/delete-protection"
_DEVICES = "/apis/resource.k8s.io/v1"
_CLASS_SECONDS = 0.5


class ClaimLostError(BayplanError):
    """What was chosen for a claim can no longer be had."""


class ClassConfigs:
    """A device class's opaque config never enters the log, so it is read here, once for a burst of claims."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._known: dict[str, tuple[float, Any]] = {}  # By name, with the time until which it serves.

    async def of(self, name: str) -> Any:
        now = time.monotonic()
        self._known = {key: each for key, each in self._known.items() if now < each[0]}
        if name not in self._known:
            reply = await self._call("GET", named(f"{_DEVICES}/deviceclasses", name), None)
            self._known[name] = (now + _CLASS_SECONDS, reply.json()["spec"].get("config", ()))
        return self._known[name][1]


def _namespaced(root: str, resource: str, key: str) -> str:
    namespace, _, name = key.partition("/")
    return namespaced(root, namespace, resource, name)


async def _patch(call: Call, path: str, seen: Any, **changes: Any) -> Any:
    metadata = changes.pop("metadata", {}) | {"resourceVersion": seen["metadata"]["resourceVersion"]}
    return (await call("PATCH", f"{path}?timeout={WRITE_TIMEOUT}s", {"metadata": metadata, **changes})).json()


async def claim_volume(call: Call, claim: str, claim_uid: str, volume: str, *, again: bool) -> None:
    """Point the volume at the claim. The volume controller then binds the two."""
    path = named("/api/v1/persistentvolumes", volume)
    seen = (await call("GET", path, None)).json()
    namespace, _, name = claim.partition("/")
    reference = seen["spec"].get("claimRef") or {}
    if reference.get("uid") == claim_uid:
        return
    is_named = (reference.get("namespace"), reference.get("name")) == (namespace, name)
    is_meant = is_named and not reference.get("uid")
    if again or (reference and not is_meant):
        raise ClaimLostError(f"persistentvolume {volume} is no longer there for {claim}")
    ours = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "namespace": namespace,
        "name": name,
        "uid": claim_uid,
    }
    annotations = {} if is_meant else {"pv.kubernetes.io/bound-by-controller": "yes"}
    await _patch(call, path, seen, metadata={"annotations": annotations}, spec={"claimRef": ours})


async def order_volume(call: Call, claim: str, node: str, *, again: bool) -> None:
    """Tell the provisioner which node the claim's volume is for. It removes the mark if it gives up."""
    path = _namespaced("/api/v1", "persistentvolumeclaims", claim)
    seen = (await call("GET", path, None)).json()
    selected = seen["metadata"].get("annotations", {}).get(SELECTED_NODE)
    if selected == node or seen["spec"].get("volumeName"):
        return
    if again or selected:
        raise ClaimLostError(f"provisioning failed for persistentvolumeclaim {claim} on {node}")
    await _patch(call, path, seen, metadata={"annotations": {SELECTED_NODE: node}})


async def reserve_devices(
    call: Call, configs: ClassConfigs, claim: str, claim_uid: str, allocation: Allocation, pod: Any
) -> None:
    """Allocate the claim unless it is, and reserve it for `pod`, a `reservedFor` entry."""
    path = _namespaced(_DEVICES, "resourceclaims", claim)
    reply = await call("GET", path, None)
    seen, (record,) = reply.json(), reduce_device_claim(reply.body)[1]
    if record.uid != claim_uid or record.deleting or record.allocation not in (None, allocation):
        raise ClaimLostError(f"resourceclaim {claim} was deleted or allocated by someone else")
    if record.allocation and pod["uid"] in record.reserved_for:
        return
    status = {"reservedFor": [*seen.get("status", {}).get("reservedFor", ()), pod]}
    if not record.allocation:
        classes = {ask.name: ask.device_class for asks in record.demand.requests for ask in asks}
        status |= {"allocation": await _allocation_result(configs, seen, classes, allocation)}
        if _FINALIZER not in (finalizers := seen["metadata"].get("finalizers", [])):
            seen = await _patch(call, path, seen, metadata={"finalizers": [*finalizers, _FINALIZER]})
    await _patch(call, f"{path}/status", seen, status=status)


async def release_devices(call: Call, claim: str, pod_uid: str) -> None:
    """Take back the pod's reservation, and the allocation too if nobody else has one."""
    path = _namespaced(_DEVICES, "resourceclaims", claim)
    seen = (await call("GET", path, None)).json()
    if "allocation" in (status := seen.get("status", {})):
        others = [each for each in status.get("reservedFor", ()) if each["uid"] != pod_uid]
        cleared = (
            {"reservedFor": others} if others else dict.fromkeys(("reservedFor", "allocation", "devices"))
        )
        await _patch(call, f"{path}/status", seen, status=cleared)


async def _allocation_result(
    configs: ClassConfigs, claim: Any, classes: dict[str, str], allocation: Allocation
) -> Any:
    granted = list(dict.fromkeys(grant.request for grant in allocation.grants))
    config = []
    for name in dict.fromkeys(classes[request] for request in granted):
        requests = [request for request in granted if classes[request] == name]
        config += [each | {"source": "FromClass", "requests": requests} for each in await configs.of(name)]
    chosen = {*granted, *(request.partition("/")[0] for request in granted)}
    config += [
        each | {"source": "FromClaim"}
        for each in claim["spec"].get("devices", {}).get("config", ())
        if not each.get("requests") or chosen.intersection(each["requests"])
    ]
    results = [
        dict(zip(("driver", "pool", "device"), grant.device, strict=True), request=grant.request)
        | ({"adminAccess": True} if grant.admin else {})
        for grant in allocation.grants
    ]
    result = {"devices": {"results": results, "config": config}}
    if allocation.node_terms is None:
        return result
    return result | {"nodeSelector": {"nodeSelectorTerms": list(map(_term, allocation.node_terms))}}


def _term(term: NodeTerm) -> Any:
    def expressions(selector: Selector) -> Any:
        return [{"key": each.key, "operator": each.operator, "values": each.values} for each in selector]

    return {"matchExpressions": expressions(term.labels), "matchFields": expressions(term.names)}
