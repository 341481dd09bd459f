"""Levers on the waiting pods themselves: fewer constraints, less asked for, a higher priority."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from msgspec.structs import replace

from bayplan.cluster.gang import Gang
from bayplan.cluster.nodes import POOL_KEY
from bayplan.cluster.state import Cluster
from bayplan.insight.answers import Edit
from bayplan.insight.drafts import Draft
from bayplan.insight.levers import Lever
from bayplan.insight.misfits import Misfit
from bayplan.model.groups import Wishes
from bayplan.model.queues import shown_amount
from bayplan.model.shape import Shape, Taint, Toleration
from bayplan.planning.stand_ins import with_requests
from bayplan.rules.taints import facing, untolerated_of

_MAX_TAINTS = 6
_MAX_PRIORITY = 10**9  # Of a class that users may define.
_STEPS = 16  # In which a gang's requests are lowered.


def _reshaping(uids: list[str], edit: Edit, change: Callable[[Shape], Shape]) -> Lever:
    def pull(draft: Draft, _: int) -> Edit:
        draft.reshape(uids, change)
        return replace(edit, pods=[draft.pod(uid).full_name for uid in uids])

    return Lever(pull)


def relaxations(misfit: Misfit, uids: list[str], shapes: set[str]) -> Iterator[Lever]:
    """Yield one lever for each constraint of these pods."""
    cluster = misfit.cluster
    own = [cluster.shapes[key] for key in shapes]
    for taint in _taints_in_the_way(misfit):
        edit = Edit("tolerate", f"tolerate the taint {taint}", taint.key)
        yield _reshaping(uids, edit, partial(_tolerating, taint.key))
    drops: dict[str, Callable[[Shape], Shape]] = {
        f"nodeSelector {key}": partial(_without_label, key)
        for key in sorted({each.key for shape in own for each in shape.node_selector})
    }
    drops |= {
        "required nodeAffinity": lambda shape: replace(shape, node_terms=None),
        "required podAffinity": partial(_without_terms, "attract"),
        "required podAntiAffinity": partial(_without_terms, "repel"),
        "hard topologySpreadConstraints": lambda s: replace(
            s, spreads=tuple(e for e in s.spreads if not e.required)
        ),
        "hostPorts": lambda shape: replace(shape, host_ports=()),
    }
    for field, change in drops.items():
        if any(change(shape) != shape for shape in own):
            yield _reshaping(uids, Edit("drop", f"drop its {field}", field), change)
    if gang := cluster.gangs.of(misfit.pod):
        if set(gang.terms.required) - {POOL_KEY}:
            yield _rewishing(gang, uids, "topology-required", lambda wishes: replace(wishes, required=()))
        if gang.terms.node_class:
            yield _rewishing(gang, uids, "node-class", lambda wishes: replace(wishes, node_class=""))
    if misfit.fit.local:
        yield from _fitting_a_node(misfit, uids)


def _taints_in_the_way(misfit: Misfit) -> list[Taint]:
    """Those by which Kubernetes marks a node as unfit are left out."""
    shape = misfit.cluster.shapes[misfit.pod.shape]
    column = facing(misfit.cluster, shape)
    codes = dict.fromkeys(column.codes[misfit.nearest()].tolist())
    taints = {
        taint.key: taint
        for code in reversed(codes)
        for taint in untolerated_of(column.values[code] or (), shape)
        if not taint.key.startswith("node.kubernetes.io/")
    }
    return list(taints.values())[-_MAX_TAINTS:]


def _tolerating(key: str, shape: Shape) -> Shape:
    return replace(shape, tolerations=(*shape.tolerations, Toleration(key, "Exists")))


def _without_label(key: str, shape: Shape) -> Shape:
    return replace(shape, node_selector=tuple(each for each in shape.node_selector if each.key != key))


def _without_terms(kind: str, shape: Shape) -> Shape:
    return replace(shape, pod_terms=tuple(term for term in shape.pod_terms if term.kind != kind))


def _rewish(gang: Gang, uids: list[str], change: Callable[[Wishes], Wishes], draft: Draft) -> list[str]:
    """Change the gang's group, and its pods if they have wishes of their own. Return the changed pods."""
    for key, group in gang.groups.items():
        group = draft.changes.groups.get(key) or group
        draft.changes.groups[key] = replace(group, wishes=change(group.wishes))
    wishing = [uid for uid in uids if (wishes := draft.shape(uid).wishes) and change(wishes) != wishes]
    draft.reshape(wishing, lambda shape: replace(shape, wishes=shape.wishes and change(shape.wishes)))
    return [draft.pod(uid).full_name for uid in wishing]


def _rewishing(gang: Gang, uids: list[str], key: str, change: Callable[[Wishes], Wishes]) -> Lever:
    field = f"bayplan.dev/{key}"
    return Lever(
        lambda draft, _: Edit("drop", f"drop its {field}", field, pods=_rewish(gang, uids, change, draft))
    )


def smaller_gang(gang: Gang, uids: list[str]) -> Iterator[Lever]:
    def pull(draft: Draft, level: int) -> Edit:
        size = gang.terms.minimum - level
        pods = _rewish(gang, uids, lambda wishes: replace(wishes, size=min(wishes.size, size)), draft)
        return Edit("gang-size", f"lower the gang's minimum to {size}", gang.name, size, pods=pods)

    if gang.terms.minimum > 1 and not (gang.group and gang.group.roles):
        yield Lever(pull, gang.terms.minimum - 1)


def _requesting(uids: list[str], levels: list[dict[str, int]]) -> Lever:
    return Lever(lambda draft, level: _request(uids, levels[level - 1], draft), len(levels))


def _request(uids: list[str], amounts: dict[str, int], draft: Draft) -> Edit:
    """No pod asks for more than these amounts afterwards."""

    def lowered(requests: dict[str, int]) -> dict[str, int]:
        return {name: min(amount, amounts.get(name, amount)) for name, amount in requests.items()}

    large = [uid for uid in uids if lowered(requests := draft.shape(uid).requests) != requests]
    draft.reshape(large, lambda shape: with_requests(shape, lowered(shape.requests)))
    shown = {name: shown_amount(name, amount) for name, amount in amounts.items()}
    words = " and ".join(f"{amount} of {name}" for name, amount in shown.items())
    each = " per pod" * (len(uids) > 1)
    return Edit(
        "request", f"request {words}{each}", values=shown, pods=[draft.pod(u).full_name for u in large]
    )


def _rounded(resource: str, amount: int) -> int:
    return amount - amount % 2**20 if "/" not in resource and resource != "cpu" and amount > 2**20 else amount


def _fitting_a_node(misfit: Misfit, uids: list[str]) -> Iterator[Lever]:
    """For pods that are larger than any node."""
    offered = misfit.cluster.nodes.allocatable
    parts = np.min([offered.read(name) / amount for name, amount in misfit.requests.items()], axis=0)
    for row in misfit.nearest(parts == parts.max())[:1] if 0 < parts.max(initial=0) < 1 else ():
        sizes = {name: _rounded(name, int(offered.read(name)[row])) for name in misfit.requests}
        yield _requesting(
            uids, [{name: size for name, size in sizes.items() if size < misfit.requests[name]}]
        )


def shrinking(misfit: Misfit, uids: list[str]) -> Iterator[Lever]:
    """A lone pod asks for what the nearest node has free. A gang's members ask for less and less."""
    roomy = misfit.lacking_only_room.copy()
    for free in misfit.free.values() if len(uids) == 1 else ():
        roomy &= free > 0
    for row in misfit.nearest(roomy)[:1]:
        short = [name for name in misfit.short_on(row) if name != "pods"]
        if len(uids) == 1:
            levels = [{name: int(misfit.free[name][row]) for name in short}]
        else:
            parts = range(_STEPS - 1, 0, -1)
            levels = [{name: misfit.requests[name] * part // _STEPS for name in short} for part in parts]
        levels = [{n: _rounded(n, each[n]) for n in each} for each in levels if each and all(each.values())]
        if levels:
            yield _requesting(uids, levels)


def promoting(cluster: Cluster, uids: list[str]) -> Iterator[Lever]:
    own = min(cluster.pods[uid].priority for uid in uids)
    levels = sorted({priority for priority, _ in cluster.levels if own <= priority < _MAX_PRIORITY})

    def pull(draft: Draft, level: int) -> Edit:
        draft.recreate(uids, priority=levels[level - 1] + 1)
        names = [draft.pod(uid).full_name for uid in uids]
        return Edit(
            "priority",
            f"give it a priority above {levels[level - 1]}",
            count=levels[level - 1] + 1,
            pods=names,
        )

    if levels:
        yield Lever(pull, len(levels))
