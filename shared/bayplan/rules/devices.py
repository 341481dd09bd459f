"""Dynamic resource allocation: allocated claims tie a pod to nodes, and the others need free devices.

The chosen devices are part of the pod's assumption, so no other claim is offered them.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bayplan.cluster.columns import Ints, Rows, Values
from bayplan.cluster.devices import SHARED
from bayplan.cluster.news import Change
from bayplan.cluster.state import Cluster
from bayplan.model.devices import MAX_PODS_PER_CLAIM, Allocation, DeviceClaim, DeviceDemand
from bayplan.model.facts import ClaimReference, Pod
from bayplan.model.limits import excess
from bayplan.model.shape import Shape
from bayplan.rules.base import Check, RefusedError, Rule
from bayplan.rules.device_cel import SelectorError, compile_selector
from bayplan.rules.device_search import MAX_STEPS, DeviceSearch, TooCostlyError
from bayplan.rules.node_affinity import nodes_matching

ALLOCATED_ELSEWHERE = "resourceclaim not available on the node"
_UNKNOWN, _FITS, _TOO_FEW, _SELECTOR_FAILED, _TOO_COSTLY = range(5)
_MAX_STEPS_IN_ALL = 10 * MAX_STEPS  # Then the other nodes get only the ordinary steps.


def _refused(message: str, reason: str = "Unschedulable") -> RefusedError:
    return RefusedError(message, Change.DEVICES, reason)


def _claim(cluster: Cluster, pod: Pod, reference: ClaimReference) -> DeviceClaim:
    devices, key = cluster.devices, f"{pod.namespace}/{reference.name}"
    if not reference.name:
        raise _refused(f'pod "{pod.full_name}": ResourceClaim not created yet')
    if not (claim := devices.device_claims.get(key)):
        raise _refused(f'could not find ResourceClaim "{key}"')
    if claim.deleting:
        raise _refused(f'resourceclaim "{reference.name}" is being deleted')
    if reference.made_for and claim.owner_uid != reference.made_for:
        raise _refused(f"ResourceClaim {key} was not created for pod {pod.full_name} (pod is not owner)")
    if len(claim.reserved_for) + sum(devices.promises.of(key).values()) >= MAX_PODS_PER_CLAIM:
        raise _refused("resourceclaim in use")
    return claim


def _validate(cluster: Cluster, key: str, claim: DeviceClaim) -> None:
    if claim.unsupported:
        raise _refused(
            f"Bayplan cannot evaluate ResourceClaim {key}: {claim.unsupported}", "UnsupportedConstraint"
        )
    for ask in (ask for asks in claim.demand.requests for ask in asks):
        if not (device_class := cluster.devices.device_classes.get(ask.device_class)):
            raise _refused(f"request {ask.name}: device class {ask.device_class} does not exist")
        try:
            for expression in (*device_class.selectors, *ask.selectors):
                compile_selector(expression)
        except SelectorError as error:
            message = f"Bayplan cannot evaluate a selector of ResourceClaim {key}: {error}"
            raise _refused(message, "UnsupportedConstraint") from None


def idle_claims(cluster: Cluster, uid: str, pod: Pod) -> list[str]:
    """Return the pod's allocated claims that no other pod has reserved or been promised."""
    keys = (f"{pod.namespace}/{reference.name}" for reference in pod.device_claims)
    claims = {
        key: cluster.devices.device_claims.get(key) for key in keys if key not in cluster.devices.promises
    }
    return [
        key
        for key, claim in claims.items()
        if claim and claim.allocation and {uid} >= set(claim.reserved_for)
    ]


def _checks(cluster: Cluster, pod: Pod, _: Shape) -> Iterator[Check]:
    if not pod.device_claims:
        return
    claims = {f"{pod.namespace}/{each.name}": _claim(cluster, pod, each) for each in pod.device_claims}
    allocated = {key: allocation for key in claims if (allocation := cluster.devices.allocation(key))}
    pending = [key for key in claims if key not in allocated]
    demands = tuple(claims[key].demand for key in pending)
    asks = [ask for demand in demands for asks in demand.requests for ask in asks]
    selectors = {selector for ask in asks for selector in ask.selectors}
    if too_much := excess({"device requests": len(asks), "device selectors": len(selectors)}):
        raise _refused(f"Bayplan cannot evaluate {too_much}", "UnsupportedConstraint")
    for key in pending:
        _validate(cluster, key, claims[key])
    outlook = cluster.memo(("devices", demands), lambda: _Outlook(cluster, demands))
    near = cluster.nodes.present
    for allocation in allocated.values():
        near = near & nodes_matching(cluster, allocation.node_terms)

    def reserve(row: int) -> dict[str, Any]:
        found = outlook.allocations(row) if pending else []
        return {"devices": (*allocated.items(), *zip(pending, found or (), strict=True))}

    if pending:
        reason = "node(s) had a device on which a CEL selector failed"
        yield Check(reason, lambda rows: outlook.at(rows) != _SELECTOR_FAILED, Change.DEVICES)
        reason = "node(s) needed a longer search for devices than Bayplan's limit"
        yield Check(reason, lambda rows: outlook.at(rows) != _TOO_COSTLY, Change.DEVICES)
        yield Check("cannot allocate all claims", lambda rows: outlook.at(rows) != _TOO_FEW, Change.DEVICES)
    yield Check(ALLOCATED_ELSEWHERE, near.__getitem__, Change.DEVICES, reserve=reserve)


def _outcome(search: DeviceSearch, steps: int) -> int:
    try:
        return _TOO_FEW if search.run(steps) is None else _FITS
    except SelectorError:
        return _SELECTOR_FAILED
    except TooCostlyError:
        return _TOO_COSTLY


class _Outlook:
    """How the search for one set of demands ends on each node. Only nodes that changed are searched again."""

    def __init__(self, cluster: Cluster, demands: tuple[DeviceDemand, ...]) -> None:
        self._cluster = cluster
        self._devices = cluster.devices
        self._demands = demands
        self._outcomes = np.full(cluster.nodes.size, _UNKNOWN, np.int8)
        self._clock = self._devices.changed.clock

    def at(self, rows: Rows) -> Values:
        changed, self._clock = self._devices.changed.since(self._clock), self._devices.changed.clock
        if changed is None or SHARED in changed:
            self._outcomes[:] = _UNKNOWN
        elif changed:
            self._outcomes[self._cluster.nodes.named(changed)] = _UNKNOWN
        if (self._outcomes[rows] == _UNKNOWN).any():
            asked: Ints = np.atleast_1d(np.arange(len(self._outcomes))[rows])
            alike: dict[tuple[str, ...], int] = {}
            left = _MAX_STEPS_IN_ALL
            for row in asked[self._outcomes[asked] == _UNKNOWN].tolist():
                if (slices := self._slices(row)) not in alike:
                    search = self._search(slices)
                    alike[slices] = _outcome(search, min(left, MAX_STEPS))
                    left = max(left - max(search.steps, 0), 0)
                self._outcomes[row] = alike[slices]
        return self._outcomes[rows]

    def allocations(self, row: int) -> list[Allocation] | None:
        """For a row that fits. It may take more steps than it did, if verdicts of selectors are forgotten."""
        return self._search(self._slices(row)).run(math.inf)

    def _search(self, slices: tuple[str, ...]) -> DeviceSearch:
        return DeviceSearch(
            self._devices, [self._devices.device_slices[key] for key in slices], self._demands
        )

    def _slices(self, row: int) -> tuple[str, ...]:
        """A node's own devices come first, which leaves shared ones for nodes that have none."""
        devices, name = self._devices, self._cluster.nodes.names[row]
        shared = (
            key
            for key in devices.slices_on.of(SHARED)
            if nodes_matching(self._cluster, devices.device_slices[key].node_terms)[row]
        )
        return (*sorted(devices.slices_on.of(name) if name else ()), *sorted(shared))


RULE = Rule(pod_checks=_checks)
