"""PriorityClasses, RuntimeClasses and LimitRanges, reduced to their records."""

import msgspec

from bayplan.kube.objects import Object, Part, RawJson, Reduced
from bayplan.model.admission import LimitRange, PriorityClass, RuntimeClass
from bayplan.model.quantity import parse_resources
from bayplan.model.shape import Toleration


class _PriorityClass(Object):
    value: int = 0
    global_default: bool = False
    preemption_policy: str = ""


def reduce_priority_class(raw: RawJson) -> Reduced:
    found = msgspec.json.decode(raw, type=_PriorityClass)
    record = PriorityClass(found.value, found.global_default, found.preemption_policy == "Never")
    return found.metadata.name, (record,)


class _Overhead(Part):
    pod_fixed: dict[str, str] = {}


class _Scheduling(Part):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class _RuntimeClass(Object):
    overhead: _Overhead = msgspec.field(default_factory=_Overhead)
    scheduling: _Scheduling = msgspec.field(default_factory=_Scheduling)


def reduce_runtime_class(raw: RawJson) -> Reduced:
    found = msgspec.json.decode(raw, type=_RuntimeClass)
    overhead, scheduling = _checked(found.overhead.pod_fixed), found.scheduling
    return found.metadata.name, (RuntimeClass(overhead, scheduling.node_selector, scheduling.tolerations),)


class _Limit(Part):
    type: str
    min: dict[str, str] = {}
    max: dict[str, str] = {}
    default: dict[str, str] = {}
    default_request: dict[str, str] = {}


class _Limits(Part):
    limits: list[_Limit] | None = None


class _LimitRange(Object):
    spec: _Limits = msgspec.field(default_factory=_Limits)


def reduce_limit_range(raw: RawJson) -> Reduced:
    """The defaults fall back as the API server has them do, so a manifest reads like the stored object."""
    found = msgspec.json.decode(raw, type=_LimitRange)
    for each in found.spec.limits or ():
        if each.type == "Container":
            limits = each.max | each.default
            amounts = (each.min | limits | each.default_request, limits, each.min, each.max)
            return found.metadata.key, (LimitRange(*map(_checked, amounts)),)
    return found.metadata.key, (None,)


def _checked(amounts: dict[str, str]) -> dict[str, str]:
    return {name: amounts[name] for name in sorted(parse_resources(amounts))}
