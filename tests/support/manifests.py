"""Manifests that start valid, so that a test names only what matters to it."""

from bayplan.sandbox.nodes import node_manifest

ZONE = "topology.kubernetes.io/zone"
HOST = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def node(name, zone=None, labels=None, **options):
    return node_manifest(name, labels={**({ZONE: zone} if zone else {}), **(labels or {})}, **options)


def container(name="main", image="app:1", ports=(), **requests):
    amounts = {resource: str(amount) for resource, amount in requests.items() if amount is not None}
    resources = {"requests": amounts, "limits": {k: v for k, v in amounts.items() if "/" in k}}
    return {"name": name, "image": image, "resources": resources, "ports": list(ports)}


def pod(name, cpu=1, memory=None, *, requests=None, labels=None, namespace="default", metadata=None, **spec):
    """Keyword arguments that are not named here go into the spec as they are."""
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "labels": labels or {}, **(metadata or {})},
        "spec": {
            "schedulerName": "bayplan",
            "containers": [container(cpu=cpu, memory=memory, **(requests or {}))],
            **spec,
        },
    }


def pods(prefix, count, *args, **options):
    return [pod(f"{prefix}-{index:04d}", *args, **options) for index in range(count)]


def nodes(count, **options):
    return [node(f"n{index:04d}", zone=f"z{index % 3}", **options) for index in range(count)]


def resource(api_version, kind, name, namespace=None, labels=None, **body):
    metadata = {"name": name, "labels": labels or {}, **({"namespace": namespace} if namespace else {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def priority_class(name, value, **body):
    return resource("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **body)


def expression(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


def node_affinity(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


def pinned_to(name):
    return node_affinity({"matchFields": [expression("metadata.name", "In", name)]})


def term(key, extra=None, **labels):
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels}, **(extra or {})}


def repel(key, extra=None, **labels):
    return {"podAntiAffinity": {REQUIRED: [term(key, extra, **labels)]}}


def attract(key, extra=None, **labels):
    return {"podAffinity": {REQUIRED: [term(key, extra, **labels)]}}


def spread(key, extra=None, **labels):
    return [{"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **term(key, extra, **labels)}]


def plural(kind):
    name = kind.lower()
    return name[:-1] + "ies" if name.endswith("y") else name + ("es" if name.endswith("s") else "s")


def budget(name, allowed, disrupted=(), **labels):
    status = {
        "disruptionsAllowed": allowed,
        "disruptedPods": dict.fromkeys(disrupted, "2027-01-01T00:00:00Z"),
    }
    spec = {"maxUnavailable": 1, "selector": {"matchLabels": labels}}
    return resource("policy/v1", "PodDisruptionBudget", name, "default", spec=spec, status=status)
