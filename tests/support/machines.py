"""CustomNodeResources, NMNodes, the pods that use them, and their CRDs."""

from tests.support.crds import install, real_or, small_crd
from tests.support.manifests import HOST, PREFERRED, expression, node, pod, resource
from tests.support.world import timestamp

# Spelled out, not taken from the code under test.
CNR = ("node.katalyst.kubewharf.io/v1alpha1", "CustomNodeResource")
NM_NODE = ("node.godel.kubewharf.io/v1alpha1", "NMNode")
QOS = "katalyst.kubewharf.io/qos_level"
MEMORY_ENHANCEMENT = "katalyst.kubewharf.io/memory_enhancement"
MICRO_TOPOLOGY = "godel.bytedance.com/micro-topology"
LAUNCHER = "godel.bytedance.com/pod-launcher"
RECLAIMED_CPU = "resource.katalyst.kubewharf.io/reclaimed_millicpu"
SMALL = {"cpu": "4", "memory": "16Gi"}


def cnr(name, *sockets, reported=None, reclaimed=None, load=None, policy="None"):
    """Each socket lists what its NUMA nodes offer. `reported` has each pod's requests by NUMA node.

    `load` is cpu, memory and the time of the measurement.
    """
    zones, numa_id = [], 0
    for socket, offers in enumerate(sockets):
        zones.append({"type": "Socket", "name": str(socket), "children": []})
        for offer in offers:
            allocations = [
                {"consumer": f"default/{uid}/{uid}", "requests": shares[numa_id]}
                for uid, shares in (reported or {}).items()
                if numa_id in shares
            ]
            zone = {"type": "Numa", "name": str(numa_id), "resources": {"allocatable": offer}}
            zones[-1]["children"].append(zone | {"allocations": allocations})
            numa_id += 1
    status = {"topologyPolicy": policy, "topologyZone": zones}
    if reclaimed is not None:
        status["resources"] = {"allocatable": {RECLAIMED_CPU: reclaimed}}
    if load:
        usage = {"genericUsage": {"cpu": load[0], "memory": load[1]}}
        status["nodeMetricStatus"] = {"updateTime": timestamp(load[2]), "nodeMetric": usage}
    return resource(*CNR, name, status=status)


def machine(name, sockets=2, per_socket=2, offer=SMALL, labels=None, **options):
    """A Node and its CNR. The Node is so roomy that only the NUMA nodes refuse a pod."""
    roomy = node(name, labels=labels, cpu=256, memory="1Ti", extended={"nvidia.com/gpu": 8})
    return [roomy, cnr(name, *[[offer] * per_socket] * sockets, **options)]


def marked(manifest, annotations):
    metadata = manifest["metadata"]
    return manifest | {"metadata": metadata | {"annotations": metadata.get("annotations", {}) | annotations}}


def numa_bound(manifest, exclusive=True):
    enhancement = f'{{"numa_binding": "true", "numa_exclusive": "{str(exclusive).lower()}"}}'
    return marked(manifest, {QOS: "dedicated_cores", MEMORY_ENHANCEMENT: enhancement})


def whole(name, cpu=1, *args, on=None, **options):
    """An exclusive pod. `on` is the annotation of its binding to the node `a`."""
    return _bound_to(on, numa_bound(pod(name, cpu, *args, **options)))


def part(name, cpu=1, *args, on=None, **options):
    """The same, but not exclusive."""
    return _bound_to(on, numa_bound(pod(name, cpu, *args, **options), exclusive=False))


def _bound_to(annotation, manifest):
    if annotation is None:
        return manifest
    return marked(manifest | {"spec": manifest["spec"] | {"nodeName": "a"}}, {MICRO_TOPOLOGY: annotation})


def contested():
    """Machines of one NUMA node each, and pods that all prefer the one named `prize`.

    With fewer machines, the lead worker would place every pod.
    """
    names = ["prize", *(f"spare-{index}" for index in range(124))]
    liking = {"weight": 100, "preference": {"matchExpressions": [expression(HOST, "In", "prize")]}}
    racers = [
        whole(f"racer-{index}", affinity={"nodeAffinity": {PREFERRED: [liking]}}) for index in range(20)
    ]
    return [each for name in names for each in machine(name, 1, 1)], racers


def reclaiming(name, millicpu, **options):
    return marked(pod(name, None, requests={RECLAIMED_CPU: millicpu}, **options), {QOS: "reclaimed_cores"})


def nm_node(name, cpu=8, capacity=None, *, labels=None, taints=(), ready="True"):
    status = {
        "resourceAllocatable": {"cpu": cpu, "memory": "32Gi"},
        "resourceCapacity": {"cpu": capacity or cpu, "memory": "32Gi"},
        "nodeCondition": [{"type": "Ready", "status": ready}],
    }
    return resource(*NM_NODE, name, labels=labels, spec={"taints": list(taints)}, status=status)


def managed(manifest):
    return marked(manifest, {LAUNCHER: "node-manager"})


def install_machine_crds(api):
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    small = (small_crd(*each, anything, has_status=each is CNR, scope="Cluster") for each in (CNR, NM_NODE))
    install(api, *map(real_or, small))
