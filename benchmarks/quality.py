"""How good the placements are, from the API server's objects alone."""

from collections import Counter
from collections.abc import Iterator
from statistics import fmean, pstdev

from msgspec import Struct

from benchmarks.verification import PREFERRED, Objects, allocatable, by_name, matches, terms, usage


class Quality(Struct):
    pods: int
    nodes_used: int
    cpu_mean: float  # Of the share of each node's CPU that is requested.
    cpu_deviation: float
    preferences_met: float | None


def judge(nodes: Objects, pods: Objects) -> Quality:
    bound = [pod for pod in pods if "nodeName" in pod["spec"]]
    used, met = usage(bound), list(_preferences(nodes, bound))
    shares = [used[name]["cpu"] / allocatable(node)["cpu"] for name, node in by_name(nodes).items()]
    in_use = sum(share > 0 for share in shares)
    return Quality(len(bound), in_use, fmean(shares), pstdev(shares), fmean(met) if met else None)


def _preferences(nodes: Objects, pods: Objects) -> Iterator[bool]:
    """Whether each preferred term is met. Those about pods select one label, and count by node."""
    hosts = by_name(nodes)
    present = Counter(
        (p["spec"]["nodeName"], label) for p in pods for label in p["metadata"]["labels"].items()
    )
    for pod in pods:
        node = pod["spec"]["nodeName"]
        yield from (
            matches(hosts[node], each["preference"]) for each in terms(pod, "nodeAffinity", PREFERRED)
        )
        for kind, wants_company in (("podAffinity", True), ("podAntiAffinity", False)):
            for each in terms(pod, kind, PREFERRED):
                (label,) = each["podAffinityTerm"]["labelSelector"]["matchLabels"].items()
                others = present[node, label] - (label in pod["metadata"]["labels"].items())
                yield (others > 0) == wants_company
