"""Judge placements from the API server's objects alone, sharing no arithmetic with Bayplan."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from kubernetes.utils.quantity import parse_quantity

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


def requests(pod: Manifest) -> Counter[str]:
    """In thousandths. The workloads have no init containers and no overhead."""
    total = _thousandths({"pods": "1"})
    for container in pod["spec"]["containers"]:
        total.update(_thousandths(container["resources"].get("requests", {})))
    return total


def allocatable(node: Manifest) -> Counter[str]:
    return _thousandths(node["status"]["allocatable"])


def _thousandths(quantities: dict[str, str]) -> Counter[str]:
    return Counter({name: int(parse_quantity(text) * Decimal(1000)) for name, text in quantities.items()})
