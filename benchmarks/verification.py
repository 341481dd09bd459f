"""Judge placements from the API server's objects alone, sharing no arithmetic with Bayplan.

A check names the resources that it reads as its parameters, and yields one line per fault. It knows
only the forms of constraint that the workloads use: a required term selects the pod's own app.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cache
from typing import Any

from kubernetes.utils.quantity import parse_quantity

ZONE = "topology.kubernetes.io/zone"
HOST = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
GANG_NAME, GANG_SIZE, QUEUE = "bayplan.dev/gang-name", "bayplan.dev/gang-size", "bayplan.dev/queue"

type Manifest = dict[str, Any]
type Objects = Sequence[Manifest]


def unplaced(listed: Mapping[str, Objects], expected: Sequence[str]) -> list[str]:
    """`listed` holds objects by resource, and `expected` names the pods that must be bound."""
    pods = by_name(listed["pods"])
    gone = [f"pod {name} is gone" for name in expected if name not in pods]
    return gone or list(all_bound(listed["nodes"], [pods[name] for name in expected]))


def violations(listed: Mapping[str, Objects]) -> list[str]:
    bound = {**listed, "pods": [pod for pod in listed["pods"] if "nodeName" in pod["spec"]]}
    return [fault for check in _CHECKS for fault in check(**bound)]


def all_bound(nodes: Objects, pods: Objects) -> Iterator[str]:
    names = by_name(nodes)
    for pod in pods:
        if (node := pod["spec"].get("nodeName")) not in names:
            fault = f"is bound to {node}, which does not exist" if node else "is not bound"
            yield f"pod {pod['metadata']['name']} {fault}"


def none_overcommitted(nodes: Objects, pods: Objects, **_: Objects) -> Iterator[str]:
    used = usage(pods)
    for node in nodes:
        name, room = node["metadata"]["name"], allocatable(node)
        for resource, amount in used[name].items():
            if amount > room[resource]:
                yield f"node {name} is overcommitted on {resource}"


def even_over_zones(nodes: Objects, pods: Objects, **_: Objects) -> Iterator[str]:
    zones = sorted({node["metadata"]["labels"][ZONE] for node in nodes})
    spreading = (pod for pod in pods if "topologySpreadConstraints" in pod["spec"])
    for app, counts in _domains(nodes, spreading, ZONE).items():
        if max(spread := [counts[zone] for zone in zones]) - min(spread) > 1:
            yield f"{app} is spread {spread} over the zones"


def in_one_zone(nodes: Objects, pods: Objects, **_: Objects) -> Iterator[str]:
    domains = _domains(nodes, (pod for pod in pods if terms(pod, "podAffinity", REQUIRED)), ZONE)
    yield from (f"{app} is in {len(counts)} zones" for app, counts in domains.items() if len(counts) > 1)


def one_per_node(nodes: Objects, pods: Objects, **_: Objects) -> Iterator[str]:
    repelling = (pod for pod in pods if terms(pod, "podAntiAffinity", REQUIRED))
    for app, counts in _domains(nodes, repelling, HOST).items():
        yield from (f"{app} has {count} pods on {node}" for node, count in counts.items() if count > 1)


def gangs_whole(pods: Objects, **_: Objects) -> Iterator[str]:
    marks = (pod["metadata"].get("annotations", {}) for pod in pods)
    bound = Counter((each[GANG_NAME], int(each[GANG_SIZE])) for each in marks if GANG_NAME in each)
    yield from (
        f"gang {name} has {count} of {size} pods" for (name, size), count in bound.items() if count != size
    )


def volumes_attachable(
    nodes: Objects,
    pods: Objects,
    persistentvolumeclaims: Objects = (),
    persistentvolumes: Objects = (),
    csinodes: Objects = (),
    **_: Objects,
) -> Iterator[str]:
    hosts, claims, volumes = by_name(nodes), by_name(persistentvolumeclaims), by_name(persistentvolumes)
    attached = Counter[str]()
    for spec in (pod["spec"] for pod in pods):
        for claim in filter(None, (each.get("persistentVolumeClaim") for each in spec.get("volumes", ()))):
            name, node = claims[claim["claimName"]]["spec"]["volumeName"], spec["nodeName"]
            attached[node] += 1
            reach = volumes[name]["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"]
            if not any(matches(hosts[node], term) for term in reach):
                yield f"volume {name} is out of the reach of {node}"
    for node, drivers in by_name(csinodes).items():
        if attached[node] > drivers["spec"]["drivers"][0]["allocatable"]["count"]:
            yield f"node {node} is over its attach limit"


def devices_exclusive(
    pods: Objects, resourceclaims: Objects = (), resourceslices: Objects = (), **_: Objects
) -> Iterator[str]:
    claims, pools = by_name(resourceclaims), [each["spec"] for each in resourceslices]
    hosts = {f"{p['pool']['name']}/{each['name']}": p["nodeName"] for p in pools for each in p["devices"]}
    owners: dict[str, str] = {}
    for pod in pods:
        for name in (each["resourceClaimName"] for each in pod["spec"].get("resourceClaims", ())):
            status = claims[name].get("status", {})
            if pod["metadata"]["uid"] not in (user["uid"] for user in status.get("reservedFor", ())):
                yield f"claim {name} is not reserved for its pod"
                continue
            (result,) = status["allocation"]["devices"]["results"]
            if hosts.get(device := f"{result['pool']}/{result['device']}") != pod["spec"]["nodeName"]:
                yield f"claim {name} has {device}, which is not on its pod's node"
            if (owner := owners.setdefault(device, name)) != name:
                yield f"claims {owner} and {name} both have {device}"


def within_limits(pods: Objects, queues: Objects = (), **_: Objects) -> Iterator[str]:
    counts = Counter(pod["metadata"]["labels"].get(QUEUE) for pod in pods)
    for name, queue in by_name(queues).items():
        if "limit" in queue["spec"] and counts[name] > int(queue["spec"]["limit"]["pods"]):
            yield f"queue {name} is over its limit"


_CHECKS = (
    none_overcommitted,
    even_over_zones,
    in_one_zone,
    one_per_node,
    gangs_whole,
    volumes_attachable,
    devices_exclusive,
    within_limits,
)


def by_name(objects: Iterable[Manifest]) -> dict[str, Manifest]:
    return {each["metadata"]["name"]: each for each in objects}


def terms(pod: Manifest, kind: str, strength: str) -> Objects:
    return pod["spec"].get("affinity", {}).get(kind, {}).get(strength, ())


def matches(node: Manifest, term: Manifest) -> bool:
    """The workloads use no operator but `In`."""
    return all(node["metadata"]["labels"][each["key"]] in each["values"] for each in term["matchExpressions"])


def usage(pods: Objects) -> defaultdict[str, Counter[str]]:
    used: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for pod in pods:
        used[pod["spec"].get("nodeName")].update(requests(pod))
    return used


def requests(pod: Manifest) -> Counter[str]:
    """In thousandths. The workloads have no init containers and no overhead."""
    total = thousandths({"pods": "1"})
    for container in pod["spec"]["containers"]:
        total.update(thousandths(container["resources"].get("requests", {})))
    return total


def allocatable(node: Manifest) -> Counter[str]:
    return thousandths(node["status"]["allocatable"])


def thousandths(quantities: dict[str, str]) -> Counter[str]:
    return Counter({name: _parse(text) for name, text in quantities.items()})


@cache
def _parse(text: str) -> int:
    return int(parse_quantity(text) * Decimal(1000))


def _domains(nodes: Objects, pods: Iterable[Manifest], key: str) -> dict[str, Counter[str]]:
    """Each app's pods, counted by that label of their nodes."""
    hosts, counts = by_name(nodes), defaultdict[str, Counter[str]](Counter)
    for pod in pods:
        domain = hosts[pod["spec"]["nodeName"]]["metadata"]["labels"][key]
        counts[pod["metadata"]["labels"]["app"]][domain] += 1
    return counts
