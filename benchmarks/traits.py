"""What sets the workloads apart: a trait completes a group of replicas, and a setting fills the cluster."""

import math
from itertools import cycle, islice

from bayplan.model.errors import BayplanError
from bayplan.sandbox.nodes import GPU, ZONES
from benchmarks.objects import NAMESPACE, Cluster, enlarge, member, residents
from benchmarks.verification import GANG_NAME, GANG_SIZE, HOST, PREFERRED, QUEUE, REQUIRED, ZONE, Manifest
from tests.support.manifests import expression, priority_class, resource
from tests.support.queues import queue

type Group = list[Manifest]
_DRIVER = "example.com"
_DEVICES = "resource.k8s.io/v1"
_HIGH = {"priorityClassName": "high", "priority": 1000}
_SLACK = 1.5  # Scarce things are offered this many times over.
_TEAMS = 20
_MOST_NODES_IN_USE = 5000  # Creating running pods for more would take longer than the race.


def plain(group: Group, cluster: Cluster) -> None:
    pass


def different(group: Group, cluster: Cluster) -> None:
    """A serial number is in the last bytes of its memory, so no two have the same requests."""
    for pod in group:
        resources = pod["spec"]["containers"][0]["resources"]
        cpu, mib = int(resources["requests"]["cpu"][:-1]), int(resources["requests"]["memory"][:-2])
        cpu, mib = (math.ceil(amount * cluster.rng.uniform(0.5, 1.5)) for amount in (cpu, mib))
        resources["limits"] = {"memory": str(mib * 2**20 + next(cluster.numbers))}
        resources["requests"] = {"cpu": f"{cpu}m", **resources["limits"]}


def spread(group: Group, _: Cluster) -> None:
    even = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **_term(ZONE, app=_app(group))}
    _specify(group, topologySpreadConstraints=[even])


def together(group: Group, _: Cluster) -> None:
    _specify(group, affinity={"podAffinity": {REQUIRED: [_term(ZONE, app=_app(group))]}})


def apart(group: Group, _: Cluster) -> None:
    _specify(group, affinity={"podAntiAffinity": {REQUIRED: [_term(HOST, app=_app(group))]}})


def preferring(group: Group, cluster: Cluster) -> None:
    """One zone, a node without another replica, and a node with a cache."""
    wishes = {
        "nodeAffinity": {"preference": _in_zone(cluster.rng.choice(ZONES))},
        "podAntiAffinity": {"podAffinityTerm": _term(HOST, app=_app(group))},
        "podAffinity": {"podAffinityTerm": _term(HOST, role="cache")},
    }
    _specify(group, affinity={kind: {PREFERRED: [{"weight": 50, **wish}]} for kind, wish in wishes.items()})


def caches(cluster: Cluster) -> None:
    cluster.running += residents("cache", cluster.nodes[::5], 100)


def mounting(group: Group, cluster: Cluster) -> None:
    """Each pod has a claim that is bound to a CSI volume in one zone."""
    size, modes = {"storage": "1Gi"}, {"accessModes": ["ReadWriteOnce"]}
    for pod in group:
        name = pod["metadata"]["name"]
        volume = {
            "capacity": size,
            "csi": {"driver": _DRIVER, "volumeHandle": name},
            "claimRef": {"namespace": NAMESPACE, "name": name},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [_in_zone(cluster.rng.choice(ZONES))]}},
        }
        wanted = {"resources": {"requests": size}, "volumeName": name}
        claim = resource("v1", "PersistentVolumeClaim", name, NAMESPACE, spec=wanted | modes)
        claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
        cluster.objects += [resource("v1", "PersistentVolume", name, spec=volume | modes), claim]
        pod["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]


def attach_limits(cluster: Cluster) -> None:
    limit = {"count": math.ceil(_SLACK * cluster.demand / len(cluster.nodes))}
    for name in (node["metadata"]["name"] for node in cluster.nodes):
        drivers = [{"name": _DRIVER, "nodeID": name, "allocatable": limit}]
        cluster.objects.append(resource("storage.k8s.io/v1", "CSINode", name, spec={"drivers": drivers}))


def claiming(group: Group, cluster: Cluster) -> None:
    wanted = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu"}}]}}
    for pod in group:
        name = pod["metadata"]["name"]
        cluster.objects.append(resource(_DEVICES, "ResourceClaim", name, NAMESPACE, spec=wanted))
        pod["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimName": name}]


def device_slices(cluster: Cluster) -> None:
    selectors = [{"cel": {"expression": f'device.attributes["{_DRIVER}"].model == "large"'}}]
    cluster.objects.append(resource(_DEVICES, "DeviceClass", "gpu", spec={"selectors": selectors}))
    hosts = [node["metadata"]["name"] for node in cluster.nodes if _has_gpus(node)]
    if not hosts:
        raise BayplanError("none of so few nodes has GPUs")
    count = max(8, math.ceil(_SLACK * cluster.demand / len(hosts)))
    devices = [{"name": f"gpu-{i}", "attributes": {"model": {"string": "large"}}} for i in range(count)]
    for name in hosts:
        pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": _DRIVER, "nodeName": name, "pool": pool, "devices": devices}
        cluster.objects.append(resource(_DEVICES, "ResourceSlice", name, spec=spec))


def preempting(group: Group, cluster: Cluster) -> None:
    """Each pod needs the room of one victim."""
    for pod in group:
        pod["spec"]["containers"][0]["resources"] = cluster.evictable[0]["spec"]["containers"][0]["resources"]
    _specify(group, **_HIGH)


def full_nodes(cluster: Cluster) -> None:
    """Small nodes are full with at least four pods of low priority, and the rest with one of high."""
    priorities(cluster)
    small = [node for node in cluster.nodes[:_MOST_NODES_IN_USE] if not _has_gpus(node)]
    each = max(4, math.ceil(_SLACK * cluster.demand / len(small)))
    cluster.evictable = residents("low", small * each, 8000 // each)
    cluster.running += cluster.evictable
    cluster.running += residents("large", filter(_has_gpus, cluster.nodes), 32_000, **_HIGH)
    others = (node for node in cluster.nodes[_MOST_NODES_IN_USE:] if not _has_gpus(node))
    cluster.running += residents("small", others, 8000, **_HIGH)


def urgent_stream(group: Group, _: Cluster) -> None:
    if group[0]["metadata"]["labels"]["role"] == "stream":
        _specify(group, **_HIGH)


def priorities(cluster: Cluster) -> None:
    cluster.objects.append(priority_class(_HIGH["priorityClassName"], _HIGH["priority"]))


def gang(group: Group, _: Cluster) -> None:
    for pod in group:
        pod["metadata"]["annotations"] = {GANG_NAME: _app(group), GANG_SIZE: str(len(group))}


def queued(group: Group, cluster: Cluster) -> None:
    team = f"team-{cluster.rng.randrange(_TEAMS)}"
    for pod in group:
        pod["metadata"]["labels"][QUEUE] = team


def queue_tree(cluster: Cluster) -> None:
    """Half the teams have a limit that they do not reach. One more queue has twice the pods it may run."""
    cluster.objects += [queue(f"division-{index}") for index in range(4)]
    for index in range(_TEAMS):
        limit = {"limit": {"pods": cluster.demand}} if index % 2 else {}
        share = {"weight": 1 + index % 3, "guaranteed": {"pods": cluster.demand // _TEAMS // 2}}
        cluster.objects.append(queue(f"team-{index}", parent=f"division-{index % 4}", **share, **limit))
    cluster.objects.append(queue("limited", limit={"pods": 10}))
    for pod in (member("surplus", 0, index, 10, 16) for index in range(20)):
        pod["metadata"]["labels"][QUEUE] = "limited"
        cluster.objects.append(pod)


_BLEND = {plain: 40, spread: 15, apart: 10, preferring: 10, mounting: 10, together: 5, gang: 5, different: 5}


def mixed(group: Group, cluster: Cluster) -> None:
    """Full-size pods of a ReplicaSet, which brings the default spreading, with one trait by chance."""
    cluster.rng.choices(list(_BLEND), list(_BLEND.values()))[0](group, cluster)
    app = _app(group)
    containers = [{"name": "app", "image": app}]
    template = {"metadata": {"labels": {"app": app}}, "spec": {"containers": containers}}
    spec = {"replicas": len(group), "selector": {"matchLabels": {"app": app}}, "template": template}
    cluster.objects.append(resource("apps/v1", "ReplicaSet", app, NAMESPACE, spec=spec))
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": app, "controller": True}
    for pod in group:
        pod["metadata"]["ownerReferences"] = [owner]
        enlarge(pod)


def in_use(cluster: Cluster) -> None:
    hosts = cluster.rng.sample(cluster.nodes * 4, min(4 * len(cluster.nodes), _MOST_NODES_IN_USE))
    cluster.leaving = residents("old", hosts, 500)
    for pod in cluster.leaving:
        enlarge(pod)
    cluster.running += cluster.leaving
    caches(cluster)


def running(cluster: Cluster, per_node: float) -> None:
    hosts = islice(cycle(cluster.nodes), round(per_node * len(cluster.nodes)))
    cluster.running += residents("old", hosts, 100)


def _app(group: Group) -> str:
    return group[0]["metadata"]["labels"]["app"]


def _specify(group: Group, **spec: object) -> None:
    for pod in group:
        pod["spec"] |= spec


def _term(key: str, **labels: str) -> Manifest:
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels}}


def _in_zone(zone: str) -> Manifest:
    return {"matchExpressions": [expression(ZONE, "In", zone)]}


def _has_gpus(node: Manifest) -> bool:
    return GPU in node["status"]["allocatable"]
