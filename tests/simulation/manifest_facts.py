"""What the checker reads in a manifest, with none of Bayplan's code. Only CPU is scarce, in whole cores."""

QUEUE = "bayplan.dev/queue"
_GROUP = "scheduling.x-k8s.io/pod-group"


def name(manifest):
    return manifest["metadata"]["name"]


def uid(manifest):
    return manifest["metadata"]["uid"]


def label(manifest, key):
    return manifest["metadata"]["labels"].get(key)


def annotation(manifest, key):
    return manifest["metadata"].get("annotations", {}).get(f"bayplan.dev/{key}")


def cpu(pod):
    return int(pod["spec"]["containers"][0]["resources"]["requests"]["cpu"])


def capacity(node):
    return int(node["status"]["allocatable"]["cpu"])


def node_name(pod):
    return pod["spec"].get("nodeName")


def nominated(pod):
    return None if node_name(pod) else pod["status"].get("nominatedNodeName")


def has_ended(pod):
    return pod["status"]["phase"] == "Succeeded"


def is_leaving(pod):
    return "deletionTimestamp" in pod["metadata"]


def condition(pod, kind):
    return next((each for each in pod["status"].get("conditions", ()) if each["type"] == kind), {})


def gang(pod):
    by_controller = annotation(pod, "gang-size") and pod["metadata"]["ownerReferences"][0]["name"]
    return label(pod, _GROUP) or by_controller


def gang_size(objects, pod):
    size = annotation(pod, "gang-size") or objects["podgroups"][gang(pod)]["spec"]["minMember"]
    return int(size)


def is_batch(pod):
    return bool(gang(pod)) or annotation(pod, "workload-type") == "batch"


def matches(term, pod):
    return term["labelSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()


def queue_path(objects, pod):
    """Its queue and those above."""
    path, queue = [], label(pod, QUEUE)
    while queue:
        path.append(objects["queues"][queue])
        queue = path[-1]["spec"].get("parent")
    return path
