"""A Node, reduced to its record and its images. Conditions and heartbeats are left behind."""

import msgspec

from bayplan.kube.objects import Object, Part, RawJson, Reduced
from bayplan.model.facts import Node
from bayplan.model.quantity import MAX_AMOUNT, parse_resources, to_units
from bayplan.model.shape import Taint


class _Spec(Part):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class _Image(Part):
    names: list[str] | None = None
    size_bytes: int = 0


class _Status(Part):
    allocatable: dict[str, str] = {}
    images: list[_Image] = []


class _Node(Object):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


_decode = msgspec.json.Decoder(_Node).decode


def reduce_node(raw: RawJson) -> Reduced:
    node = _decode(raw)
    record = Node(
        allocatable=to_units(parse_resources(node.status.allocatable), MAX_AMOUNT),
        labels=node.metadata.labels,
        taints=node.spec.taints,
        cordoned=node.spec.unschedulable,
    )
    images = sorted((name, image.size_bytes) for image in node.status.images for name in image.names or ())
    return node.metadata.name, (record, dict(images) or None)
