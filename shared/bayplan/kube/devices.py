"""Objects of `resource.k8s.io/v1`, reduced to their records."""

from typing import Any

import msgspec

from bayplan.kube.objects import NodeSelector, Object, Part, RawJson, Reduced, node_terms
from bayplan.model.devices import (
    Allocation,
    Ask,
    Attribute,
    Device,
    DeviceClaim,
    DeviceClass,
    DeviceDemand,
    DeviceSlice,
    Grant,
    SameAttribute,
)


class _WithSpec[Spec](Object):
    spec: Spec


class _Cel(Part):
    expression: str


class _Selector(Part):
    cel: _Cel  # A selector of some future type makes its object unreadable, rather than match everything.


class _Selecting(Part):
    selectors: list[_Selector] = []

    @property
    def expressions(self) -> tuple[str, ...]:
        return tuple(selector.cel.expression for selector in self.selectors)


def reduce_device_class(raw: RawJson) -> Reduced:
    found = msgspec.json.decode(raw, type=_WithSpec[_Selecting])
    return found.metadata.name, (DeviceClass(found.spec.expressions),)


class _Capacity(Part):
    value: str


class _Device(Part):
    name: str
    attributes: dict[str, dict[str, bool | int | str]] = {}
    capacity: dict[str, _Capacity] = {}
    taints: list[Any] = []
    consumes_counters: list[Any] = []
    binding_conditions: list[str] = []
    binds_to_node: bool = False
    allow_multiple_allocations: bool = False


class _Pool(Part):
    name: str
    generation: int = 0
    resource_slice_count: int = 0


class _SliceSpec(Part):
    driver: str
    pool: _Pool
    node_name: str = ""
    node_selector: NodeSelector | None = None
    all_nodes: bool = False
    devices: list[_Device] = []


def reduce_slice(raw: RawJson) -> Reduced:
    found = msgspec.json.decode(raw, type=_WithSpec[_SliceSpec])
    spec, pool = found.spec, found.spec.pool
    devices = tuple(_device(spec.driver, device) for device in spec.devices)
    # Nodes chosen device by device are an alpha feature. No node reaches such a slice.
    terms = None if spec.node_name or spec.all_nodes else node_terms(spec.node_selector) or ()
    record = DeviceSlice(
        spec.driver, pool.name, pool.generation, pool.resource_slice_count, devices, spec.node_name, terms
    )
    return found.metadata.name, (record,)


def _device(driver: str, device: _Device) -> Device:
    def qualified(name: str) -> str:
        return name if "/" in name else f"{driver}/{name}"

    def plain(value: dict[str, bool | int | str]) -> Attribute:
        ((kind, content),) = value.items()
        return {"version": str(content)} if kind == "version" else content

    alpha = device.taints, device.consumes_counters, device.binding_conditions
    return Device(
        device.name,
        {qualified(name): plain(value) for name, value in device.attributes.items()},
        {qualified(name): capacity.value for name, capacity in device.capacity.items()},
        unsupported=any(alpha) or device.binds_to_node or device.allow_multiple_allocations,
    )


class _Ask(_Selecting):
    name: str = ""
    device_class_name: str = ""
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False
    capacity: dict[str, Any] | None = None

    def reduce(self, name: str) -> Ask:
        count = None if self.allocation_mode == "All" else self.count
        return Ask(name, self.device_class_name, self.expressions, count, self.admin_access)


class _Request(Part):
    name: str
    exactly: _Ask | None = None
    first_available: list[_Ask] = []

    def reduce(self) -> tuple[Ask, ...]:
        if self.exactly:
            return (self.exactly.reduce(self.name),)
        return tuple(ask.reduce(f"{self.name}/{ask.name}") for ask in self.first_available)


class _Constraint(Part):
    match_attribute: str = ""
    requests: tuple[str, ...] = ()


class _Result(Part):
    request: str
    driver: str
    pool: str
    device: str
    admin_access: bool = False


class _Devices(Part):
    requests: list[_Request] = []
    constraints: list[_Constraint] = []
    results: list[_Result] = []


class _HasDevices(Part):
    devices: _Devices = msgspec.field(default_factory=_Devices)
    node_selector: NodeSelector | None = None


class _Consumer(Part):
    uid: str


class _ClaimStatus(Part):
    allocation: _HasDevices | None = None
    reserved_for: list[_Consumer] = []


class _Claim(Object):
    spec: _HasDevices
    status: _ClaimStatus = msgspec.field(default_factory=_ClaimStatus)


def reduce_device_claim(raw: RawJson) -> Reduced:
    claim = msgspec.json.decode(raw, type=_Claim)
    metadata, wanted, allocation = claim.metadata, claim.spec.devices, None
    if allocated := claim.status.allocation:
        grants = (
            Grant(r.request, (r.driver, r.pool, r.device), r.admin_access) for r in allocated.devices.results
        )
        allocation = Allocation(tuple(grants), node_terms(allocated.node_selector))
    record = DeviceClaim(
        uid=metadata.uid,
        demand=DeviceDemand(
            tuple(request.reduce() for request in wanted.requests),
            tuple(SameAttribute(each.match_attribute, each.requests) for each in wanted.constraints),
        ),
        allocation=allocation,
        reserved_for=tuple(consumer.uid for consumer in claim.status.reserved_for),
        deleting=metadata.deletion_timestamp is not None,
        owner_uid=metadata.controller.uid if metadata.controller else "",
        unsupported=_unsupported(wanted),
    )
    return metadata.key, (record,)


def _unsupported(wanted: _Devices) -> str:
    if not all(constraint.match_attribute for constraint in wanted.constraints):
        return "a constraint other than matchAttribute"
    for request in wanted.requests:
        for ask in [request.exactly] if request.exactly else request.first_available:
            if ask.capacity is not None:
                return "a request for a share of a device"
            if ask.allocation_mode not in ("ExactCount", "All"):
                return f"the allocation mode {ask.allocation_mode}"
    return ""
