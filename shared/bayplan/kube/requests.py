"""A pod's resource requests, added up as kube-scheduler and the kubelet do."""

from collections import Counter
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


def _total(spec: Demands, requested: Callable[[Container, bool], dict[str, int]]) -> Counter[str]:
    total: Counter[str] = Counter()  # Of the sidecars so far, and then of the containers too.
    peak: Counter[str] = Counter()
    for container in spec.init_containers:
        for name, amount in requested(container, container.is_sidecar).items():
            if container.is_sidecar:
                total[name] += amount
            else:
                peak[name] = max(peak[name], total[name] + amount)
    for container in spec.containers:
        total.update(requested(container, True))
    total |= peak
    if spec.resources:
        for name, amount in parse_resources(spec.resources.requests).items():
            if name in ("cpu", "memory") or name.startswith("hugepages-"):
                total[name] = amount
    return total + Counter(parse_resources(spec.overhead))


def _most(*lists: dict[str, int]) -> dict[str, int]:
    return {name: max(each.get(name, 0) for each in lists) for amounts in lists for name in amounts}
