"""Stand-ins: the part of a group's `minResources` that its pods do not ask for yet, cut to the size of a pod.

They are placed with the gang, and their room is then held for the members that come later.
"""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from bayplan.cluster.gang import Gang
from bayplan.model.decisions import StandIn
from bayplan.model.facts import Pod
from bayplan.model.shape import Shape, Toleration
from bayplan.planning.fit import Fits

MAX_STAND_INS = 1024
_USUAL_SIZE = {"cpu": 1000, "memory": 2**30}  # Where no member shows one.


def stand_ins_for(fits: Fits, gang: Gang, members: dict[str, Pod]) -> dict[str, StandIn]:
    """`members` are those that are or will be placed."""
    cluster = fits.cluster
    if not (gang.group and gang.group.resources):
        return {}
    asked = [cluster.shapes[pod.shape].requests for pod in members.values()]
    used = Counter[str]()
    for requests in asked:
        used.update(requests)
    if not (lacking := Counter(gang.group.resources) - used):
        return {}
    known = asked + [
        cluster.shapes[shape].requests for shape in {cluster.pods[uid].shape for uid in gang.waiting}
    ]
    count = min(max(-(-lacking[name] // _size(name, known)) for name in lacking), MAX_STAND_INS)
    later = [cluster.pods[uid] for uid in gang.waiting if uid not in members]
    like = min(later or members.values(), key=lambda pod: (pod.created, pod.name))
    template = _template(fits, like, lacking)
    pod = Pod(like.namespace, "", "", like.scheduler, priority=like.priority, gang=gang.key, queue=like.queue)
    pod.batch, pod.never_preempts = like.batch, like.never_preempts
    made: dict[tuple[int, ...], StandIn] = {}
    stand_ins = {}
    for index in range(count):
        amounts = tuple(_share(total, index, count) for total in lacking.values())
        if amounts not in made:
            shape = with_requests(template, dict(zip(lacking, amounts, strict=True)))
            made[amounts] = StandIn(replace(pod, shape=cluster.shapes.lend(shape)), shape)
        stand_ins[f"{gang.key}#{index}"] = made[amounts]
    return stand_ins


def with_requests(shape: Shape, requests: dict[str, int]) -> Shape:
    requests = {name: amount for name, amount in sorted(requests.items()) if amount > 0}
    return replace(shape, requests=requests, scored=(requests.get("cpu", 0), requests.get("memory", 0)))


def _size(name: str, asked: Iterable[dict[str, int]]) -> int:
    unknown = _USUAL_SIZE.get(name, 1 if "/" in name else 2**30)
    return max(requests.get(name, 0) for requests in asked) or unknown


def _share(total: int, index: int, count: int) -> int:
    """Fine-grained amounts are rounded down, so that the stand-ins come out alike."""
    return total // count if total >= 100 * count else total * (index + 1) // count - total * index // count


def _template(fits: Fits, like: Pod, lacking: dict[str, int]) -> Shape:
    """They keep to one member's nodes, unless those could never hold them, as a driver's may not."""
    cluster = fits.cluster
    shape, local = cluster.shapes[like.shape], fits.of(like).local
    offered, bare = cluster.nodes.allocatable, Shape({}, (0, 0), node_manager=shape.node_manager)
    if local and all(
        offered.read(name)[local.possible].sum(dtype=float) >= amount + shape.requests.get(name, 0)
        for name, amount in lacking.items()
    ):
        return replace(
            bare,
            node_selector=shape.node_selector,
            node_terms=shape.node_terms,
            tolerations=shape.tolerations,
        )
    return replace(bare, tolerations=(*shape.tolerations, *_tolerating(fits)))


def _tolerating(fits: Fits) -> Iterable[Toleration]:
    """Any taint but those by which Kubernetes marks a node as unfit."""
    keys = {taint.key for taints in fits.cluster.nodes.taints.code_of for taint in taints}
    return (Toleration(key, "Exists") for key in sorted(keys) if "kubernetes.io/" not in key)
