"""The mistakes in a pod template that would make a plan wrong. The API server refuses them too."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from bayplan.kube.manifests.fields import FieldError, Fields, within
from bayplan.kube.manifests.records import check_amounts, reduce_readable_pod
from bayplan.kube.objects import Part
from bayplan.kube.wishes import LABEL_VALUE

_SPEC_FIELDS = (
    *("containers", "initContainers", "resources", "nodeSelector", "affinity", "tolerations", "volumes"),
    *("topologySpreadConstraints", "priorityClassName", "runtimeClassName", "schedulerName", "hostNetwork"),
)
_LIKENESS = 0.88  # No other field of the API is this close to one of those.


class _Resources(Part, forbid_unknown_fields=True):
    requests: dict[str, str] = {}
    limits: dict[str, str] = {}
    claims: list[Any] = []


class _Port(Part):
    container_port: int = 0


class _Container(Part):
    ports: list[_Port] = []


class _Ephemeral(Part):
    volume_claim_template: Fields


class _Volume(Part):
    name: str
    ephemeral: _Ephemeral | None = None


class _DeviceClaim(Part):
    resource_claim_template_name: str = ""


class _Toleration(Part):
    operator: Literal["", "Equal", "Exists"] = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""


class _Expression(Part):
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]


class _Spec(Part):
    """What the reducer does not read, or takes on trust."""

    containers: Annotated[list[_Container], Meta(min_length=1)]
    init_containers: list[_Container] = []
    volumes: list[_Volume] = []
    resource_claims: list[_DeviceClaim] = []
    tolerations: list[_Toleration] = []
    overhead: dict[str, str] = {}
    host_network: bool = False
    priority_class_name: str = ""
    runtime_class_name: str = ""


class _Template(Part):
    spec: _Spec


def containers_of(spec: Fields) -> Iterator[tuple[str, Fields]]:
    for field in ("initContainers", "containers"):
        for index, container in enumerate(spec.get(field, ())):
            yield f"spec.{field}[{index}]", container


def check_template(template: Fields) -> None:
    """Afterwards, every field that admission reads has its proper type."""
    msgspec.convert(template, _Template)
    spec = template["spec"]
    with within("spec.overhead"):
        check_amounts(spec.get("overhead", {}))
    for path, holder in (("spec", spec), *containers_of(spec)):
        with within(path):
            check_keys(holder, _SPEC_FIELDS if holder is spec else ("resources", "ports"))
            with within("resources"):
                _check_resources(holder.get("resources", {}))
    reduce_readable_pod(msgspec.json.encode({"metadata": template.get("metadata", {}), "spec": spec}))
    for field in ("affinity", "topologySpreadConstraints"):
        _check_operators(f"spec.{field}", spec.get(field))
    for key, value in template.get("metadata", {}).get("labels", {}).items():
        if value and not LABEL_VALUE.fullmatch(value):
            raise FieldError(f"metadata.labels.{key}", "must be at most 63 letters, digits, -, _ and .")


def _check_operators(path: str, value: object) -> None:
    if isinstance(value, list):
        for index, each in enumerate(value):
            _check_operators(f"{path}[{index}]", each)
    elif isinstance(value, dict) and "operator" in value and not path.endswith("matchLabels"):
        with within(path):
            msgspec.convert(value, _Expression)
    elif isinstance(value, dict):
        for key, each in value.items():
            _check_operators(f"{path}.{key}", each)


def check_keys(holder: Fields, known: Collection[str]) -> None:
    """Refuse a field that is misspelt or wrongly indented, where ignoring it would change the plan."""
    spellings = {name.lower(): name for name in known}
    for key in sorted(holder.keys() - known):
        if key in ("requests", "limits"):
            raise FieldError(key, "belongs under resources")
        if key in _SPEC_FIELDS:
            raise FieldError(key, "belongs in the pod's spec")
        if close := get_close_matches(key.lower(), spellings, 1, _LIKENESS):
            raise FieldError(key, f"is not a field; did you mean {spellings[close[0]]}?")


def _check_resources(fields: object) -> None:
    resources = msgspec.convert(fields, _Resources)
    for field, amounts in (("limits", resources.limits), ("requests", resources.requests)):
        with within(field):
            check_amounts(amounts)
            for name in amounts:
                if not (
                    name in ("cpu", "memory", "ephemeral-storage") or "/" in name or "hugepages-" in name
                ):
                    raise FieldError(
                        name, "is not cpu, memory, ephemeral-storage, hugepages-* or domain/name"
                    )
