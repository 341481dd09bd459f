"""Random nodes, and the selectors and tolerations that refer to them."""

from tests.support.manifests import HOST, PREFERRED, REQUIRED, ZONE, expression, node

NAMES = [f"n{index}" for index in range(6)]
ZONES = ["z0", "z1", "z2"]
REGION = "topology.kubernetes.io/region"
OLD_ZONE = "failure-domain.beta.kubernetes.io/zone"
GPU = "example.com/gpu"
HUGE_PAGES = "hugepages-2Mi"
IMAGE_MEGABYTES = {"app:1": 900, "app:2": 10, "tool:latest": 400, "example.com:5000/big:latest": 3000}

_LABELS = {
    ZONE: ZONES,
    "rack": ["r0", "r1", ""],
    "disk": ["ssd", "hdd"],
    "cores": ["4", "8", "016", "1_0", "many"],
}
_TAINT_KEYS = ["team", "spot", "repair"]
_EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]


def own_resource(name):
    """Only that node offers it, so asking for it aims a pod without touching the pod's other rules."""
    return f"aim.example.com/{name}"


def random_node(dice, name, size=1):
    labels = dice.subset(0.85, {key: dice.choice(values) for key, values in _LABELS.items()})
    if ZONE in labels:
        labels |= dice.subset(0.4, {REGION: dice.pick("east", "west"), OLD_ZONE: dice.choice(ZONES)})
    taints = [
        {"key": key, "effect": effect, **dice.maybe(0.7, value=dice.pick("a", "b"))}
        for key in _TAINT_KEYS
        for effect in _EFFECTS
        if dice.chance(0.2 if effect == "PreferNoSchedule" else 0.02)
    ]
    offers = dice.subset(0.7, {GPU: dice.pick(1, 2, 4), HUGE_PAGES: dice.pick("8Mi", "16Mi")})
    manifest = node(
        name,
        cpu=f"{dice.pick(3000, 4000, 5500, 8000) * size}m",
        memory=f"{dice.pick(4, 6, 16) * size}{dice.pick('Gi', 'G')}",
        pods=dice.pick(3, 110, 110, 110, 110) * size,
        labels=labels,
        extended={own_resource(name): 1, **offers},
        taints=taints,
        unschedulable=dice.chance(0.07),
    )
    manifest["status"]["images"] = [
        {"names": [image], "sizeBytes": megabytes * 10**6}
        for image, megabytes in dice.subset(0.4, IMAGE_MEGABYTES).items()
    ]
    return manifest


def toleration(dice):
    if dice.chance(0.25):
        return {"operator": "Exists", **dice.maybe(0.5, effect=dice.choice(_EFFECTS))}
    key = dice.pick(*_TAINT_KEYS, "node.kubernetes.io/unschedulable")
    test = dice.pick(
        {"operator": "Exists"}, {"operator": "Equal", "value": "a"}, {"value": "b"}, {"operator": "Equal"}
    )
    return {"key": key, **test, **dice.maybe(0.4, effect=dice.choice(_EFFECTS))}


def node_labels(dice):
    return {key: dice.choice(_LABELS[key]) for key in dice.some(_LABELS, 1, dice.pick(1, 1, 2))}


def label_requirement(dice, bounds=("4", "8", "9", "16")):
    operator = dice.pick("In", "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
    if operator in ("Gt", "Lt"):
        return expression("cores", operator, dice.choice(bounds))
    key, values = dice.pick(*_LABELS.items(), (HOST, NAMES))
    return expression(key, operator, *(dice.some(values) if operator in ("In", "NotIn") else ()))


def _name_requirement(dice):
    return expression("metadata.name", dice.pick("In", "In", "NotIn"), dice.pick(*NAMES, "gone"))


def node_term(dice, names=0.2):
    """Rarely it is empty, or has a bound that is no number."""
    term = {}
    if dice.chance(names):
        term["matchFields"] = dice.times(lambda: _name_requirement(dice))
    if dice.chance(0.3 if term else 0.95):
        term["matchExpressions"] = dice.times(lambda: label_requirement(dice, ("4", "8", "9", "16", "x")))
    return term


def required_nodes(dice):
    names = dice.pick(0.2, 0.2, 1)
    return {REQUIRED: {"nodeSelectorTerms": dice.times(lambda: node_term(dice, names), 1, 3)}}


def preferred_nodes(dice):
    def preference():
        labels, names = [label_requirement(dice)], [_name_requirement(dice)]
        term = dice.pick({"matchExpressions": labels}, {"matchExpressions": labels}, {"matchFields": names})
        return {"weight": dice.randint(1, 100), "preference": term}

    return {PREFERRED: dice.times(preference, 1, 3)}
