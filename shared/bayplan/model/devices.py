"""Facts about dynamically allocated devices. Drivers' opaque configuration stays in the API server."""

from typing import Literal

from bayplan.model.base import Record
from bayplan.model.selectors import NodeTerm

MAX_DEVICES_PER_CLAIM = 32
MAX_PODS_PER_CLAIM = 256

type DeviceId = tuple[str, str, str]  # Driver, pool and name.
# A version is wrapped, to tell it from a string.
type Attribute = bool | int | str | dict[Literal["version"], str]


class Device(Record, frozen=True):
    """Attributes and capacities are keyed by `domain/name`."""

    name: str
    attributes: dict[str, Attribute] = {}
    capacity: dict[str, str] = {}
    unsupported: bool = False  # It has taints, counters or other alpha features, and is never allocated.


class DeviceSlice(Record, frozen=True):
    driver: str
    pool: str
    generation: int
    slices_in_pool: int
    devices: tuple[Device, ...] = ()
    node: str = ""  # The one node that reaches it. Otherwise the terms say which do, and None means all.
    node_terms: tuple[NodeTerm, ...] | None = None


class DeviceClass(Record, frozen=True):
    selectors: tuple[str, ...] = ()


class Ask(Record, frozen=True):
    """One way to satisfy a request."""

    name: str  # `request`, or `request/alternative`.
    device_class: str
    selectors: tuple[str, ...] = ()
    count: int | None = 1  # None asks for all that match.
    admin: bool = False


class SameAttribute(Record, frozen=True):
    attribute: str
    requests: tuple[str, ...] = ()  # Empty means all.


class DeviceDemand(Record, frozen=True):
    requests: tuple[tuple[Ask, ...], ...] = ()  # Each request's alternatives, best first.
    constraints: tuple[SameAttribute, ...] = ()


class Grant(Record, frozen=True):
    request: str
    device: DeviceId
    admin: bool = False


class Allocation(Record, frozen=True):
    grants: tuple[Grant, ...] = ()
    node_terms: tuple[NodeTerm, ...] | None = None


class DeviceClaim(Record, frozen=True):
    uid: str
    demand: DeviceDemand = DeviceDemand()
    allocation: Allocation | None = None
    reserved_for: tuple[str, ...] = ()
    deleting: bool = False
    owner_uid: str = ""
    unsupported: str = ""
