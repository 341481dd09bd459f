"""Of the pods that lack nodes, only as many say so as their quota would admit. The rest name the quota.

An autoscaler buys nodes for every pod that says `Unschedulable`.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from bayplan.cluster.accounts import Account
from bayplan.model.facts import Wait
from bayplan.planning.tickets import Twins
from bayplan.rules.queue import quota_wait


class Asking(NamedTuple):
    account: Account
    requests: Mapping[str, int]  # Of each lone pod, or of a whole gang.


class Split(NamedTuple):
    within: frozenset[str]
    beyond: Wait  # What the others say.


def allot(waiting: Iterable[tuple[Twins, Asking]]) -> dict[Twins, Split]:
    """They come in queue order. Those that are wholly within their quota are left out."""
    promised, splits = Counter[tuple[Account, str]](), {}
    for twins, (account, requests) in waiting:
        units, short = 1 if twins.gang else len(twins.tickets), None
        limits = [(each, name) for each in account.limited for name in each.queue.limit if requests.get(name)]
        for each, name in limits:
            room = each.queue.limit[name] - each.used.get(name, 0) - promised[each, name]
            if room // requests[name] < units:
                units, short = max(room // requests[name], 0), (each, name)
        promised.update({(each, name): units * requests[name] for each, name in limits})
        if short:
            ending = "and work ahead of this waits for the rest" if promised[short] else "and this needs more"
            within = frozenset(ticket.uid for ticket in twins.tickets.islice(stop=units))
            splits[twins] = Split(within, quota_wait(*short, ending))
    return splits
