"""A pod's resource requests, added up as kube-scheduler and the kubelet do."""

from collections.abc import Callable

from bayplan.kube.objects import Part
from bayplan.model.quantity import MAX_AMOUNT, parse_resources, to_units

# Scoring counts a container that requests nothing as this much, in thousandths.
_SCORING_DEFAULTS = {"cpu": 100, "memory": 200 * 2**20 * 1000}


class Resources(Part):
    requests: dict[str, str] = {}


class Port(Part):
    host_port: int = 0
    protocol: str = ""
    hostIP: str = ""


class Container(Part):
    name: str = ""
    image: str = ""
    resources: Resources | None = None
    ports: list[Port] = []
    restart_policy: str = ""

    @property
    def is_sidecar(self) -> bool:
        return self.restart_policy == "Always"


class ContainerStatus(Part):
    name: str = ""
    resources: Resources | None = None
    allocated_resources: dict[str, str] = {}


class Demands(Part):
    containers: list[Container] = []
    init_containers: list[Container] = []
    resources: Resources | None = None
    overhead: dict[str, str] = {}


class Resize(Part):
    """What the kubelet has granted, which differs from the spec while a pod is resized in place."""

    statuses: list[ContainerStatus] = []
    infeasible: bool = False


def pod_requests(spec: Demands, resize: Resize) -> tuple[dict[str, int], tuple[int, int]]:
    """Return what the pod needs of a node, and its cpu and memory as scoring counts them."""
    statuses = {status.name: status for status in resize.statuses}

    def requested(container: Container, resizable: bool) -> dict[str, int]:
        wanted = parse_resources(container.resources.requests) if container.resources else {}
        if not resizable or not (status := statuses.get(container.name)) or status.resources is None:
            return wanted
        granted = (parse_resources(status.resources.requests), parse_resources(status.allocated_resources))
        return _most(*granted) if resize.infeasible else _most(wanted, *granted)

    real, defaults = _total(spec, requested), _SCORING_DEFAULTS
    if spec.resources and spec.resources.requests:
        # Beside pod-level requests, a default applies only to a name that no part of the pod mentions.
        mentions = _total(
            spec, lambda container, resizable: dict.fromkeys(requested(container, resizable), 1)
        )
        defaults = {name: amount for name, amount in defaults.items() if name not in mentions}
    scored = _total(spec, lambda container, resizable: defaults | requested(container, resizable))
    # One more than any node can offer, so that a clamped request never fits.
    needs, scores = to_units(real, MAX_AMOUNT + 1), to_units(scored, MAX_AMOUNT + 1)
    return {**needs, "pods": 1}, (scores.get("cpu", 0), scores.get("memory", 0))


def _total(spec: Demands, requested: Callable[[Container, bool], dict[str, int]]) -> dict[str, int]:
    total: dict[str, int] = {}  # Of the sidecars so far, and then of the containers too.
    peak: dict[str, int] = {}
    for container in spec.init_containers:
        if container.is_sidecar:
            _add(total, requested(container, True))
        else:
            for name, amount in requested(container, False).items():
                peak[name] = max(peak.get(name, 0), total.get(name, 0) + amount)
    for container in spec.containers:
        _add(total, requested(container, True))
    total = _most(total, peak) if peak else total
    if spec.resources:
        for name, amount in parse_resources(spec.resources.requests).items():
            if name in ("cpu", "memory") or name.startswith("hugepages-"):
                total[name] = amount
    _add(total, parse_resources(spec.overhead))
    return total


def _add(total: dict[str, int], amounts: dict[str, int]) -> None:
    """A Counter would take most of the time that a new shape costs."""
    for name, amount in amounts.items():
        total[name] = total.get(name, 0) + amount


def _most(*lists: dict[str, int]) -> dict[str, int]:
    return {name: max(each.get(name, 0) for each in lists) for amounts in lists for name in amounts}
