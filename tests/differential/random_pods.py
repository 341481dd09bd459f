"""Random pods: requests, ports, and rules about nodes and other pods."""

from tests.differential import random_nodes
from tests.differential.random_nodes import GPU, HUGE_PAGES, IMAGE_MEGABYTES
from tests.support.manifests import HOST, PREFERRED, REQUIRED, ZONE, expression, pod, resource

SCHEDULER = "default-scheduler"
NAMESPACES = {
    "shop": {"team": "a", "resource.kubernetes.io/admin-access": "true"},
    "bank": {"team": "a"},
    "lab": {"team": "b"},
}
HOME = "shop"  # Most pods live here, and all claims.
APPS = ["web", "db", "cache"]
# These outlast a cluster: no controller finishes deleting a namespace, and admission caches the class.
FIXTURES = [
    *(resource("v1", "Namespace", name, labels=labels) for name, labels in NAMESPACES.items()),
    resource(
        "node.k8s.io/v1",
        "RuntimeClass",
        "heavy",
        handler="heavy",
        overhead={"podFixed": {"cpu": "250m", "memory": "512Mi"}},
    ),
]

_LABELS = {"app": APPS, "track": ["old", "new"]}
_KEYS = [HOST, ZONE, ZONE, "rack"]
_MILLICORES = [0, 1, 100, 250, 250, 500, 500, 750, 1000, 2000]
_MEBIBYTES = [0, 64, 256, 512, 512, 1024, 2048]


def _amounts(dice):
    cpu, memory = dice.choice(_MILLICORES), dice.choice(_MEBIBYTES)
    return dice.subset(0.7, {"cpu": f"{cpu}m", "memory": dice.pick(f"{memory}Mi", f"{memory}e6")})


def _container(dice, name, ports):
    requests = _amounts(dice) | dice.subset(0.05, {"ephemeral-storage": "60Gi"})
    limits = dice.subset(0.06, {GPU: dice.pick("0", "1", "2"), **({HUGE_PAGES: "6Mi"} if requests else {})})
    if not {"cpu", "memory"} & set(requests):
        limits.pop(HUGE_PAGES, None)
    image = dice.choice(list(IMAGE_MEGABYTES)).removesuffix(":latest")
    container = {"name": name, "image": image, "resources": {"requests": requests, "limits": limits}}
    if ports and dice.chance(0.7):
        address = dice.maybe(0.5, hostIP=dice.pick("0.0.0.0", "10.0.0.1", "10.0.0.2", "::"))
        protocol = dice.maybe(0.3, protocol=dice.pick("TCP", "UDP"))
        container["ports"] = [{"containerPort": 80, "hostPort": ports.pop(), **address, **protocol}]
    return container


def _demands(dice):
    ports = dice.some([80, 443]) if dice.chance(0.25) else []
    inits = [
        _container(dice, f"init{index}", ports) | dice.maybe(0.4, restartPolicy="Always")
        for index in range(dice.pick(0, 0, 0, 1, 2, 3))
    ]
    containers = [_container(dice, f"main{index}", ports) for index in range(dice.pick(1, 1, 2))]
    spec = {"containers": containers, "initContainers": inits, **dice.maybe(0.15, runtimeClassName="heavy")}
    if dice.chance(0.15):
        spec["resources"] = _pod_level(dice, [each["resources"] for each in inits + containers])
    return spec


def _pod_level(dice, parts):
    """It may not be below what the containers ask for together."""

    def total(name, *suffixes):
        texts = [part["requests"].get(name, "0") for part in parts]
        return sum(int(text.removesuffix(suffixes[0]).removesuffix(suffixes[-1])) for text in texts)

    cpu = f"{total('cpu', 'm') + dice.choice(_MILLICORES)}m"
    memory = f"{total('memory', 'Mi', 'e6') + dice.choice(_MEBIBYTES)}Mi"
    resources = {"requests": dict(dice.some([("cpu", cpu), ("memory", memory)]))}
    if dice.chance(0.15):
        resources["limits"] = {HUGE_PAGES: f"{6 * sum(HUGE_PAGES in part['limits'] for part in parts) + 4}Mi"}
    return resources


def _selector(dice):
    key = dice.pick("app", "app", "track")
    operator = dice.pick("In", "In", "NotIn", "Exists", "DoesNotExist")
    values = dice.some(_LABELS[key]) if operator in ("In", "NotIn") else ()
    by_label = {"matchLabels": {"app": dice.choice(APPS)}}
    by_expression = {"matchExpressions": [expression(key, operator, *values)]}
    return dice.choices([by_label, by_expression, by_label | by_expression, {}, None], [10, 4, 2, 1, 1])[0]


def _selection(dice, *key_lists):
    """A selector, and perhaps keys to narrow it by the pod's own labels."""
    selector = _selector(dice)
    may_narrow = selector is not None and "track" not in str(selector)
    return {
        "labelSelector": selector,
        **dice.maybe(0.25 * may_narrow, **{dice.choice(key_lists): ["track"]}),
    }


def _pod_term(dice):
    # Never a purely negative one: kube-scheduler 1.34 lets a pending pod's reach into every namespace.
    not_a = [expression("team", "Exists"), expression("team", "NotIn", "a")]
    reach = dice.pick({}, {"matchLabels": {"team": "a"}}, {"matchExpressions": not_a})
    return {
        "topologyKey": dice.choice(_KEYS),
        **_selection(dice, "matchLabelKeys", "mismatchLabelKeys"),
        **dice.maybe(0.2, namespaces=dice.some(NAMESPACES)),
        **dice.maybe(0.25, namespaceSelector=reach),
    }


def _pod_terms(dice, required, preferred):
    def weighted():
        return {"weight": dice.randint(1, 100), "podAffinityTerm": _pod_term(dice)}

    return {
        **dice.subset(required, {REQUIRED: dice.times(lambda: _pod_term(dice), 1, dice.pick(1, 2))}),
        **dice.subset(preferred, {PREFERRED: dice.times(weighted)}),
    }


def _spreads(dice, hard):
    def constraint(key):
        is_hard = dice.chance(hard)
        return {
            "topologyKey": key,
            "maxSkew": dice.pick(1, 1, 1, 2, 3),
            "whenUnsatisfiable": "DoNotSchedule" if is_hard else "ScheduleAnyway",
            **_selection(dice, "matchLabelKeys"),
            **dice.maybe(0.3 * is_hard, minDomains=dice.randint(1, 7)),
            **dice.maybe(0.4, nodeAffinityPolicy=dice.pick("Honor", "Ignore")),
            **dice.maybe(0.4, nodeTaintsPolicy=dice.pick("Honor", "Ignore")),
        }

    return [constraint(key) for key in dice.some([HOST, ZONE, "rack"])]


def random_pod(dice, name, *, hard, soft, namespace=None):
    """`hard` and `soft` are the chances of each kind of rule that filters, and of each that scores."""
    for_nodes = random_nodes.required_nodes(dice) if dice.chance(hard) else {}
    for_nodes |= random_nodes.preferred_nodes(dice) if dice.chance(soft) else {}
    affinity = {
        "nodeAffinity": for_nodes,
        "podAffinity": _pod_terms(dice, hard, soft / 2),
        "podAntiAffinity": _pod_terms(dice, hard, soft / 2),
    }
    return pod(
        name,
        namespace=namespace or dice.pick(HOME, HOME, HOME, *NAMESPACES),
        labels=dice.subset(0.85, {key: dice.choice(values) for key, values in _LABELS.items()}),
        schedulerName=SCHEDULER,
        affinity=affinity,
        tolerations=dice.times(lambda: random_nodes.toleration(dice), 0, 3),
        **_demands(dice),
        **dice.maybe(hard / 2, nodeSelector=random_nodes.node_labels(dice)),
        **dice.maybe(2 * hard + soft / 2, topologySpreadConstraints=_spreads(dice, hard / (hard + soft / 4))),
    )


def random_resident(dice, name, node):
    """A bound pod, which may be terminating, finished or in the middle of a resize."""
    manifest = random_pod(dice, name, hard=0.1, soft=0.3)
    spec = manifest["spec"]
    spec["nodeName"] = node
    if dice.chance(0.15):
        manifest["metadata"]["deletionTimestamp"] = "now"
    if dice.chance(0.07):
        manifest["status"] = {"phase": dice.pick("Succeeded", "Failed")}
    elif dice.chance(0.35):
        pending = {
            "type": "PodResizePending",
            "status": "True",
            "reason": dice.pick("Infeasible", "Deferred"),
        }
        manifest["status"] = {
            "containerStatuses": [_resized(dice, each) for each in spec["containers"]],
            "initContainerStatuses": [_resized(dice, each) for each in spec["initContainers"]],
            **dice.maybe(0.6, conditions=[pending]),
        }
    return manifest


def _resized(dice, container):
    return {
        "name": container["name"],
        **dice.maybe(0.8, resources={"requests": _amounts(dice)}),
        **dice.maybe(0.6, allocatedResources=_amounts(dice)),
    }
