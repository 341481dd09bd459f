"""What each queue is allowed, uses and waits for, as people are shown it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from bayplan.cluster.accounts import Account, Amounts, missing_account
from bayplan.cluster.state import Cluster
from bayplan.model.base import Record
from bayplan.model.facts import Wait
from bayplan.model.queues import DEFAULT_QUEUE, Queue


class QueueView(Record, frozen=True):
    """Amounts include the queues below. They are millicores for cpu, and whole units otherwise."""

    name: str
    parent: str
    depth: int  # 0 at the top, where a queue with a missing parent or in a cycle stands too.
    weight: int
    guaranteed: Amounts
    limit: Amounts
    used: Amounts
    borrowed: Amounts
    share: float  # Its dominant share of the cluster, beyond its guarantee.
    waiting_pods: int
    waiting: Amounts
    problem: Wait | None


def view_queues(cluster: Cluster) -> list[QueueView]:
    """Each queue comes before its children. Last come those that pods name and that do not exist."""
    accounts = cluster.queues.accounts if cluster.queues.is_charging else _charged_now(cluster)
    backlogs = _backlogs(cluster)
    missing = sorted({*backlogs, *cluster.queues.residents, *accounts} - cluster.queues.accounts.keys())
    waiting = defaultdict[str, Counter[str]](Counter)
    for name, backlog in backlogs.items():
        for above in [each.name for each in accounts[name].path] if name in accounts else [name]:
            waiting[above].update(backlog)

    def view(account: Account) -> QueueView:
        return QueueView(
            name=account.name,
            parent=account.queue.parent,
            depth=len(account.path) - 1,
            weight=account.queue.weight,
            guaranteed=_tidy(account.guaranteed),
            limit=dict(account.queue.limit),
            used=_tidy(account.used),
            borrowed=_tidy(account.borrowed()),
            share=account.share(cluster.capacity()),
            waiting_pods=waiting[account.name]["pods"],
            waiting=_tidy(waiting[account.name]),
            problem=account.problem,
        )

    tops = [accounts[name] for name in sorted(cluster.queues.accounts) if len(accounts[name].path) == 1]
    absent = [accounts.get(name) or cluster.queues.account(name) for name in missing]
    return [*(view(account) for top in tops for account in _family(top)), *map(view, absent)]


def _family(account: Account) -> Iterator[Account]:
    yield account
    for child in account.children:
        if child is not account.own:
            yield from _family(child)


def _backlogs(cluster: Cluster) -> dict[str, Counter[str]]:
    """Count by shape first, so that a pod costs no arithmetic."""
    name_of, backlogs = cluster.queues.name_of, defaultdict[str, Counter[str]](Counter)
    counts = Counter(
        (name_of(pod), pod.shape) for uid, pod in cluster.unbound.items() if cluster.unplaced(uid)
    )
    for (name, shape), count in counts.items():
        for resource, amount in cluster.shapes[shape].requests.items():
            backlogs[name][resource] += count * amount
    return backlogs


def _charged_now(cluster: Cluster) -> dict[str, Account]:
    """Without a Queue object the state charges nobody."""
    accounts = {DEFAULT_QUEUE: Account(DEFAULT_QUEUE, Queue())}
    name_of, decided = cluster.queues.name_of, {*cluster.assumed, *cluster.holds, *cluster.evictions}
    counts = Counter(
        (name_of(pod), pod.shape, not pod.deleted)
        for uid, pod in cluster.pods.items()
        if pod.node and uid not in decided and cluster.is_ours(pod)
    )
    charges = [(name, cluster.shapes[shape], count, stays) for (name, shape, stays), count in counts.items()]
    for uid in decided:
        if (seat := cluster.seat(uid)) and cluster.is_ours(pod := cluster.occupant(uid)):
            charges.append((name_of(pod), seat.shape, 1, seat.stays))
    for name, shape, count, stays in charges:
        if name not in accounts:
            accounts[name] = missing_account(name)
        accounts[name].charge(shape.requests, count, stays)
    return accounts


def _tidy(amounts: Mapping[str, int]) -> Amounts:
    return {name: amount for name, amount in sorted(amounts.items()) if amount}
