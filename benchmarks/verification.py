"""Judge placements from the API server's objects alone, sharing no arithmetic with Bayplan."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from kubernetes.utils.quantity import parse_quantity

ZONE = "topology.kubernetes.io/zone"

Manifest = dict[str, Any]
Check = Callable[[Sequence[Manifest], Sequence[Manifest]], Iterator[str]]
"""Takes the nodes and the pods, and yields one line per fault."""


def all_bound(nodes: Sequence[Manifest], pods: Sequence[Manifest]) -> Iterator[str]:
    names = {node["metadata"]["name"] for node in nodes}
    for pod in pods:
        if (node := pod["spec"].get("nodeName")) not in names:
            fault = f"is bound to {node}, which does not exist" if node else "is not bound"
            yield f"pod {pod['metadata']['name']} {fault}"


def none_overcommitted(nodes: Sequence[Manifest], pods: Sequence[Manifest]) -> Iterator[str]:
    used: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for pod in pods:
        used[pod["spec"].get("nodeName")].update(requests(pod))
    for node in nodes:
        name, room = node["metadata"]["name"], allocatable(node)
        for resource, amount in used[name].items():
            if amount > room[resource]:
                yield f"node {name} is overcommitted on {resource}"


def even_over_zones(nodes: Sequence[Manifest], pods: Sequence[Manifest]) -> Iterator[str]:
    zone_of = {node["metadata"]["name"]: node["metadata"]["labels"][ZONE] for node in nodes}
    counts = Counter(
        (pod["metadata"]["labels"]["app"], zone_of.get(pod["spec"].get("nodeName"))) for pod in pods
    )
    zones = set(zone_of.values())
    for app in {app for app, _ in counts}:
        if max(spread := [counts[app, zone] for zone in zones]) - min(spread) > 1:
            yield f"{app} is spread {spread} over the zones"


def one_per_node(_: Sequence[Manifest], pods: Sequence[Manifest]) -> Iterator[str]:
    counts = Counter((pod["metadata"]["labels"]["app"], pod["spec"].get("nodeName")) for pod in pods)
    yield from (f"{app} has {count} pods on {node}" for (app, node), count in counts.items() if count > 1)


def gangs_whole(_: Sequence[Manifest], pods: Sequence[Manifest]) -> Iterator[str]:
    marks = (pod["metadata"]["annotations"] for pod in pods if pod["spec"].get("nodeName"))
    bound = Counter((each["bayplan.dev/gang-name"], int(each["bayplan.dev/gang-size"])) for each in marks)
    yield from (
        f"gang {name} has {count} of {size} pods" for (name, size), count in bound.items() if count != size
    )


def requests(pod: Manifest) -> Counter[str]:
    """In thousandths. The workloads have no init containers and no overhead."""
    total = thousandths({"pods": "1"})
    for container in pod["spec"]["containers"]:
        total.update(thousandths(container["resources"].get("requests", {})))
    return total


def allocatable(node: Manifest) -> Counter[str]:
    return thousandths(node["status"]["allocatable"])


def thousandths(quantities: dict[str, str]) -> Counter[str]:
    return Counter({name: int(parse_quantity(text) * Decimal(1000)) for name, text in quantities.items()})
