"""Queues: a pod's queue must exist, be sound and admit its namespace. No limit on its path may be passed."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from bayplan.cluster.accounts import Account
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod, Wait
from bayplan.model.queues import shown_amount
from bayplan.model.shape import Shape
from bayplan.rules.base import Check, RefusedError, Rule

# Not `Unschedulable`: an autoscaler would buy nodes that cannot help.
OVER_QUOTA = "OverQuota"


def shortfalls(account: Account, requests: Mapping[str, int]) -> list[tuple[Account, str, int]]:
    """Return each account and resource whose limit these requests would pass, and by how much."""
    found = []
    for each in account.limited:
        for name, limit in each.queue.limit.items():
            amount = requests.get(name, 0)
            if amount > 0 and (excess := each.used.get(name, 0) + amount - limit) > 0:
                found.append((each, name, excess))
    return found


def quota_wait(account: Account, resource: str, ending: str) -> Wait:
    used, limit = (
        shown_amount(resource, each.get(resource, 0)) for each in (account.used, account.queue.limit)
    )
    return Wait(
        OVER_QUOTA,
        f"queue {account.name} is short of {resource}: it uses {used} of its limit {limit}, {ending}.",
    )


def over_quota(account: Account, requests: Mapping[str, int]) -> Wait | None:
    for each, name, _ in shortfalls(account, requests):
        return quota_wait(each, name, f"and this needs {shown_amount(name, requests[name])}")
    return None


def _checks(cluster: Cluster, pod: Pod, _: Shape) -> Iterable[Check]:
    if cluster.queues.is_on:
        name = cluster.queues.name_of(pod)
        account = cluster.queues.account(name)
        if account.problem:
            raise RefusedError(account.problem.message.rstrip("."), reason=account.problem.reason)
        if account.namespaces is not None and pod.namespace not in account.namespaces:
            raise RefusedError(
                f"queue {name} does not admit the namespace {pod.namespace}", reason="NotAllowedInQueue"
            )
    return ()


def _gate(cluster: Cluster, pod: Pod, shape: Shape) -> Callable[[], Wait | None] | None:
    account = cluster.queues.of(pod)
    return partial(over_quota, account, shape.requests) if account.limited else None


RULE = Rule(pod_checks=_checks, gate=_gate)
