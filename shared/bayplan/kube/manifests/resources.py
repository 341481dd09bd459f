"""The requests and limits that the API server fills in."""

import msgspec

from bayplan.kube.manifests.fields import FieldError, Fields, within
from bayplan.kube.manifests.validation import containers_of
from bayplan.kube.requests import Demands, Resize, pod_requests
from bayplan.model.admission import LimitRange
from bayplan.model.quantity import parse_milli


def complete_resources(spec: Fields, ranges: dict[str, LimitRange]) -> None:
    """In the API server's order: a container's own limit is its request before any LimitRange is asked."""
    containers = {path: each.setdefault("resources", {}) for path, each in containers_of(spec)}
    for resources in containers.values():
        resources["requests"] = resources.setdefault("limits", {}) | resources.get("requests", {})
    if spec.get("resources", {}).get("limits"):
        _complete_pod_level(spec)
    for path, resources in containers.items():
        for each in ranges.values():
            resources["limits"] = each.limits | resources["limits"]
            resources["requests"] = each.requests | resources["requests"]
        with within(f"{path}.resources"):
            _check_limits(resources)
            for key, each in ranges.items():
                _check_bounds(resources, key, each)


def _complete_pod_level(spec: Fields) -> None:
    resources = spec["resources"]
    demands = msgspec.convert(spec, Demands)
    totals, _ = pod_requests(Demands(demands.containers, demands.init_containers), Resize())
    named = {name for _, each in containers_of(spec) for name in each["resources"]["requests"]}
    summed = {
        name: f"{totals.get(name, 0)}{unit}" for name, unit in (("cpu", "m"), ("memory", "")) if name in named
    }
    resources["requests"] = resources["limits"] | summed | resources.get("requests", {})
    with within("spec.resources"):
        _check_limits(resources)


def _check_limits(resources: Fields) -> None:
    for name, limit in resources["limits"].items():
        if parse_milli(request := resources["requests"].get(name, "0")) > parse_milli(limit):
            raise FieldError(f"requests.{name}", f"{request} is above the limit of {limit}")


def _check_bounds(resources: Fields, key: str, bounds: LimitRange) -> None:
    for field, sign, word, amounts in (
        ("requests", -1, "minimum", bounds.least),
        ("limits", 1, "maximum", bounds.most),
    ):
        for name, bound in amounts.items():
            if sign * parse_milli(amount := resources[field].get(name, bound)) > sign * parse_milli(bound):
                raise FieldError(
                    f"{field}.{name}", f"{amount} is past the {word} of {bound} in LimitRange {key}"
                )
