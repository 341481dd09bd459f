"""What the API server's defaults and built-in admission plugins do to a new pod."""

from collections.abc import Iterator

import msgspec

from bayplan.kube.manifests.fields import FieldError, Fields, within
from bayplan.kube.manifests.resources import complete_resources
from bayplan.kube.manifests.surroundings import Surroundings
from bayplan.kube.manifests.validation import containers_of
from bayplan.kube.objects import Part
from bayplan.kube.wishes import quoted
from bayplan.model.admission import PriorityClass
from bayplan.model.shape import Taint, Toleration

LOST_NODE = tuple(Taint(f"node.kubernetes.io/{key}", "NoExecute") for key in ("not-ready", "unreachable"))

_SYSTEM_CLASSES = {
    "system-cluster-critical": PriorityClass(2_000_000_000),
    "system-node-critical": PriorityClass(2_000_001_000),
}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class _LabelKeys(Part):
    match_label_keys: list[str] = []
    mismatch_label_keys: list[str] = []


def admit(spec: Fields, namespace: str, around: Surroundings) -> None:
    """Complete a template's spec in all the ways that are the same for each of its pods."""
    ranges = around.all("limit_ranges")
    complete_resources(spec, {key: ranges[key] for key in sorted(ranges) if key.startswith(f"{namespace}/")})
    for _, container in containers_of(spec):
        for unread in ("env", "command", "args"):  # They can be long, and each pod is encoded.
            container.pop(unread, None)
        for port in container.get("ports", ()) if spec.get("hostNetwork") else ():
            port["hostPort"] = port.get("hostPort") or port.get("containerPort", 0)
    _set_priority(spec, around)
    tolerations = spec.setdefault("tolerations", [])
    for taint in LOST_NODE:
        if not any(
            each.get("key", "") in ("", taint.key) and each.get("effect", "") in ("", taint.effect)
            for each in tolerations
        ):
            tolerate(spec, Toleration(taint.key, "Exists", effect=taint.effect))
    if name := spec.get("runtimeClassName"):
        _set_runtime(spec, name, around)


def tolerate(spec: Fields, toleration: Toleration) -> None:
    if toleration not in msgspec.convert(spec.setdefault("tolerations", []), list[Toleration]):
        spec["tolerations"].append(msgspec.to_builtins(toleration))


def with_label_keys(spec: Fields, labels: dict[str, str]) -> Fields:
    """Return the spec with one pod's values of `matchLabelKeys` and `mismatchLabelKeys` in its selectors."""
    choosing = {key: spec[key] for key in ("affinity", "topologySpreadConstraints") if key in spec}
    if b"atchLabelKeys" not in (encoded := msgspec.json.encode(choosing)):
        return spec
    spec = spec | msgspec.json.decode(encoded, type=Fields)
    for path, term in _terms(spec):
        with within(path):
            keys = msgspec.convert(term, _LabelKeys)
        if "labelSelector" in term:
            term["labelSelector"].setdefault("matchExpressions", []).extend(
                {"key": key, "operator": operator, "values": [labels[key]]}
                for operator, names in (("In", keys.match_label_keys), ("NotIn", keys.mismatch_label_keys))
                for key in names
                if key in labels
            )
    return spec


def _terms(spec: Fields) -> Iterator[tuple[str, Fields]]:
    for index, constraint in enumerate(spec.get("topologySpreadConstraints", ())):
        yield f"spec.topologySpreadConstraints[{index}]", constraint
    for field in ("podAffinity", "podAntiAffinity"):
        affinity = spec.get("affinity", {}).get(field, {})
        for index, term in enumerate(affinity.get(REQUIRED, ())):
            yield f"spec.affinity.{field}.{REQUIRED}[{index}]", term
        for index, term in enumerate(affinity.get(_PREFERRED, ())):
            yield f"spec.affinity.{field}.{_PREFERRED}[{index}].podAffinityTerm", term["podAffinityTerm"]


def _set_priority(spec: Fields, around: Surroundings) -> None:
    classes = {**_SYSTEM_CLASSES, **around.all("priority_classes")}
    if not (name := spec.get("priorityClassName")):
        defaults = (each for each in classes.values() if each.is_default)
        found = min(defaults, key=lambda each: each.value, default=PriorityClass(0))
    elif name in classes:
        found = classes[name]
    else:
        raise _unknown("priorityClassName", "PriorityClass", name)
    if spec.setdefault("priority", found.value) != found.value:
        raise FieldError("spec.priority", f"must be left to priorityClassName, which makes it {found.value}")
    if found.never_preempts:
        spec["preemptionPolicy"] = "Never"


def _set_runtime(spec: Fields, name: str, around: Surroundings) -> None:
    if not (found := around.all("runtime_classes").get(name)):
        raise _unknown("runtimeClassName", "RuntimeClass", name)
    spec["overhead"] = found.overhead
    for key, value in found.node_selector.items():
        if spec.setdefault("nodeSelector", {}).setdefault(key, value) != value:
            raise FieldError(f"spec.nodeSelector.{key}", f"conflicts with RuntimeClass {name}")
    for toleration in found.tolerations:
        tolerate(spec, toleration)


def _unknown(field: str, kind: str, name: str) -> FieldError:
    return FieldError(f"spec.{field}", f"neither the cluster nor the files have the {kind} {quoted(name)}")
