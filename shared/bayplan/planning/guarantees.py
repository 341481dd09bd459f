"""Guarantees: whose pods a claimant may take, between queues.

A claimant is entitled where it would be protected once it runs, so what it takes cannot be taken back.
"""

from collections import Counter
from collections.abc import Iterable, Mapping

from bayplan.cluster.accounts import Account
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod

Demands = dict[Account, Counter[str]]
_NOTHING = Counter[str]()


def demands_of(cluster: Cluster, pods: Iterable[Pod]) -> Demands:
    """Return what these pods ask of each account."""
    demands: Demands = {}
    for (name, shape), count in Counter((cluster.queues.name_of(pod), pod.shape) for pod in pods).items():
        asked = {resource: amount * count for resource, amount in cluster.shapes[shape].requests.items()}
        demands.setdefault(cluster.queues.account(name), Counter()).update(asked)
    return demands


def entitled(account: Account, requests: Mapping[str, int]) -> frozenset[Account]:
    """Return the accounts on its path whose guarantee covers these requests."""
    return frozenset(each for each in account.path if _is_within(each, requests, requests))


def _deciding(account: Account, requests: Mapping[str, int]) -> list[str]:
    """Return the resources by which such a pod is within the guarantee or not. With none, it is not.

    Cpu and memory ride along with GPUs and their like. GPUs do not ride along with a guarantee of cpu.
    """
    if extended := [name for name in requests if "/" in name]:
        return extended if all(name in account.guaranteed for name in extended) else []
    return [name for name in requests if name in account.guaranteed]


def _is_within(account: Account, requests: Mapping[str, int], change: Mapping[str, int]) -> bool:
    names, staying = _deciding(account, requests), account.staying
    return bool(names) and all(staying.get(n, 0) + change.get(n, 0) <= account.guaranteed[n] for n in names)


class Claim:
    """One claimant's standing towards the other queues."""

    def __init__(self, account: Account, entitled: frozenset[Account]) -> None:
        self.account = account
        self.entitled = entitled
        self._taken: dict[Account, Counter[str]] = {}

    def apart(self, other: Account) -> tuple[bool, tuple[Account, ...]]:
        """Return whether this is a reclaim, and the other's accounts below the one that the two share."""
        theirs = tuple(each for each in other.path if each not in self.account.path)
        ours = [each for each in self.account.path if each not in other.path]
        # A queue that was deleted or broken by mistake must not lose its pods for that.
        return bool(ours) and ours[-1] in self.entitled and not other.problem, theirs

    def allows(
        self, other: Account, requests: Mapping[str, int], *, is_lower: bool, is_counted: bool = True
    ) -> bool:
        """Whether it may take these requests from that account, after what it has taken so far.

        A reclaim takes from whoever is above a guarantee, even across it. Priority never cuts into one.
        """
        is_reclaim, theirs = self.apart(other)
        if not (is_reclaim or is_lower):
            return False
        for each in theirs:
            taken = self._taken.get(each, _NOTHING)
            before = {name: (0 if is_counted else amount) - taken[name] for name, amount in requests.items()}
            if _is_within(each, requests, before):
                return False
            names, staying = () if is_reclaim else _deciding(each, requests), each.staying
            if names and all(staying.get(n, 0) + before[n] - requests[n] < each.guaranteed[n] for n in names):
                return False
        return True

    def take(self, other: Account, requests: Mapping[str, int]) -> None:
        for each in other.path:
            self._taken.setdefault(each, Counter()).update(requests)

    def give_back(self) -> None:
        self._taken.clear()
