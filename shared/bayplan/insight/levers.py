"""Levers: the changes that might let waiting pods run. They are only guesses, which `remedies` tries."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from math import gcd
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.cluster.gang import Gang
from bayplan.cluster.state import Cluster
from bayplan.insight.answers import Edit
from bayplan.insight.drafts import OUR_SCHEDULER, Draft, belongs_to_node, successor_of
from bayplan.insight.misfits import Misfit
from bayplan.insight.overview import waiting_pods
from bayplan.insight.reservation_views import reservations_on
from bayplan.model.facts import Pod
from bayplan.model.groups import Group, Wishes, dialect_of
from bayplan.model.queues import shown_amount
from bayplan.model.reservations import PREFIX
from bayplan.model.wording import counted, listed
from bayplan.planning.clearance import Clearer
from bayplan.planning.fit import Fits
from bayplan.rules.spread import HOSTNAME

MAX_NEW_NODES = 4096
_FEW = 3  # Nodes to try, where a change concerns one.


class Lever(NamedTuple):
    """`pull` makes the change at a level from 1 to `levels`. Higher levels change more."""

    pull: Callable[[Draft, int], Edit]
    levels: int = 1
    is_last: bool = False  # It builds on the other changes.


def prerequisites(cluster: Cluster, uids: list[str]) -> Iterator[Lever]:
    """Yield what keeps these pods from being tried on any node."""
    pods = [cluster.pods[uid] for uid in uids]
    if gated := [uid for uid in uids if cluster.pods[uid].gated]:
        yield Lever(partial(_ungate, gated))
    if foreign := [uid for uid in uids if not cluster.is_ours(cluster.pods[uid])]:
        yield Lever(partial(_adopt, foreign))
    for name in sorted({cluster.queues.name_of(pod) for pod in pods}):
        yield from _queue_levers(cluster, name, [pod for pod in pods if cluster.queues.name_of(pod) == name])


def completing(gang: Gang, uids: list[str]) -> Iterator[Lever]:
    if gang.terms.obstacle and gang.terms.obstacle.reason == "WaitingForGroup":
        yield Lever(partial(_create_group, gang, len(uids)))
    elif gang.missing > len(uids) or any(spare < 0 for spare in gang.surplus()[1].values()):
        yield Lever(partial(_add_members, gang, uids), is_last=True)


def _ungate(uids: list[str], draft: Draft, _: int) -> Edit:
    draft.changes.pods |= {draft.uid_of(uid): replace(draft.pod(uid), gated=False) for uid in uids}
    names = [draft.pod(uid).full_name for uid in uids]
    return Edit("ungate", f"remove the scheduling gates of {listed(names)}", pods=names)


def _adopt(uids: list[str], draft: Draft, _: int) -> Edit:
    draft.recreate(uids, scheduler=OUR_SCHEDULER)
    names = [draft.pod(uid).full_name for uid in uids]
    return Edit("scheduler", f"set schedulerName to {OUR_SCHEDULER}", OUR_SCHEDULER, pods=names)


def _create_group(gang: Gang, size: int, draft: Draft, _: int) -> Edit:
    draft.changes.groups[gang.key] = Group(Wishes(size=size))
    words = f"create the {dialect_of(gang.key)} group {gang.name} with a minimum of {size}"
    return Edit("create-group", words, gang.name, size)


def _add_members(gang: Gang, uids: list[str], draft: Draft, _: int) -> Edit:
    there = Counter(draft.pod(uid).role for uid in uids)
    roles = list((Counter({role: -spare for role, spare in gang.surplus()[1].items()}) - there).elements())
    like, number = draft.pod(uids[0]), max(gang.missing - len(uids), len(roles))
    for index in range(number):
        role = roles[index] if index < len(roles) else like.role
        member = replace(successor_of(like, draft.now), name=f"{like.name}-{index}", role=role)
        draft.changes.pods[f"{gang.key}+{index}"] = member
    of_roles = f", for the roles {listed(sorted(set(roles)))}" if roles else ""
    words = f"create {counted(number, 'more member')} like {like.full_name}{of_roles}"
    return Edit("add-members", words, like.full_name, number)


def _queue_levers(cluster: Cluster, name: str, pods: list[Pod]) -> Iterator[Lever]:
    def create(draft: Draft, _: int) -> Edit:
        draft.changes.queue_specs[name] = draft.queue(name)
        return Edit("create-queue", f"create the queue {name}", name)

    def admit(draft: Draft, _: int) -> Edit:
        draft.changes.queue_specs[name] = replace(draft.queue(name), namespaces=admitted | {namespace})
        return Edit(
            "admit",
            f"add {namespace} to the namespaces of queue {name}",
            name,
            values={"namespace": namespace},
        )

    namespace, account = pods[0].namespace, cluster.queues.account(name)
    if name not in cluster.queues.accounts:
        yield Lever(create)
    admitted = frozenset({namespace}) if account.namespaces is None else account.namespaces
    if namespace not in admitted:
        yield Lever(admit)
    gang = cluster.gangs.of(pods[0])
    own = [cluster.shapes[pod.shape].requests for pod in pods]
    own += [gang.group.resources] if gang and gang.group else []
    for each in account.limited:
        asked = own + [
            cluster.shapes[pod.shape].requests
            for _, pod in waiting_pods(cluster)
            if each in cluster.queues.of(pod).limited
        ]
        for resource, limit in each.queue.limit.items():
            used, amounts = each.used.get(resource, 0), [requests.get(resource, 0) for requests in asked]
            if any(amounts[: len(own)]) and (most := used + sum(amounts)) > limit:
                step = gcd(*amounts)  # Whichever pods go first, their sum is a multiple of it.
                limits = range(limit + 1 + (used - limit - 1) % step, most + step, step)
                yield Lever(partial(_raise_limit, each.name, resource, limits), len(limits))


def _raise_limit(name: str, resource: str, amounts: range, draft: Draft, level: int) -> Edit:
    queue, shown = draft.queue(name), shown_amount(resource, amounts[level - 1])
    draft.changes.queue_specs[name] = replace(queue, limit=queue.limit | {resource: amounts[level - 1]})
    return Edit(
        "limit", f"raise the {resource} limit of queue {name} to {shown}", name, values={resource: shown}
    )


def uncordoning(misfit: Misfit) -> Iterator[Lever]:
    nodes = misfit.cluster.nodes
    names = [nodes.names[row] for row in misfit.nearest(nodes.cordoned)]

    def pull(draft: Draft, level: int) -> Edit:
        for name in names[:level]:
            draft.uncordon(name)
        return Edit("uncordon", f"uncordon {listed(names[:level])}", ",".join(names[:level]))

    if names:
        yield Lever(pull, len(names))


def releasing(misfit: Misfit) -> Iterator[Lever]:
    cluster = misfit.cluster
    keys = reservations_on(cluster, misfit.fit.local.possible) if misfit.fit.local else []

    def pull(draft: Draft, level: int) -> Edit:
        for key in keys[:level]:
            draft.changes.bookings[key] = None
            draft.changes.holds |= dict.fromkeys(cluster.held[key])
        names = [key.removeprefix(PREFIX) for key in keys[:level]]
        return Edit("release", f"delete the reservation{'s' * (level > 1)} {listed(names)}", ",".join(names))

    if keys:
        yield Lever(pull, len(keys))


def freeing(fits: Fits, misfit: Misfit, now: float) -> Iterator[Lever]:
    """Yield the fewest pods to remove from each of the nearest nodes, fewest first."""
    cluster, clearer, found = fits.cluster, Clearer(fits, misfit.pod, now), []

    def pull(uids: list[str], node: str, draft: Draft, _: int) -> Edit:
        names = sorted(draft.pod(uid).full_name for uid in uids)
        draft.changes.pods |= dict.fromkeys(uids)
        return Edit("free", f"remove {listed(names)} from {node}", node, pods=names)

    for row in misfit.nearest(misfit.fit.local.possible)[:_FEW] if misfit.fit.local else ():
        residents = [u for u in cluster.usage.residents[row] if u in cluster.pods and cluster.pods[u].node]
        if victims := clearer.fewest_of(row, [u for u in residents if not belongs_to_node(cluster.pods[u])]):
            found.append((len(victims), Lever(partial(pull, victims, cluster.nodes.names[row]))))
    yield from (lever for _, lever in sorted(found, key=lambda each: each[0]))


def adding_nodes(misfit: Misfit) -> Iterator[Lever]:
    """Yield more nodes of each of the nearest few kinds."""

    def pull(like: str, draft: Draft, level: int) -> Edit:
        draft.add_nodes(like, level)
        return Edit("add-nodes", f"add {counted(level, 'node')} like {like}", like, level)

    nodes, kinds = misfit.cluster.nodes, dict[object, str]()
    for row in misfit.nearest(misfit.fit.local.possible)[:200] if misfit.fit.local else ():
        node = nodes.records[nodes.names[row]]
        kinds.setdefault(repr((node.labels | {HOSTNAME: ""}, node.allocatable)), nodes.names[row])
    # With a node for every pod that wants one, more cannot help.
    most = min(len(misfit.cluster.unbound) + len(misfit.cluster.holds) + 1, MAX_NEW_NODES)
    yield from (Lever(partial(pull, name), most) for name in list(kinds.values())[:_FEW])
