"""Accounts: the queues as a checked tree, each with what it and those below it use."""

from collections import Counter
from collections.abc import Mapping

from bayplan.model.facts import Wait
from bayplan.model.queues import DEFAULT_QUEUE, MAX_DEPTH, Queue, shown_amount

type Amounts = dict[str, int]


class Account:
    """The pods of a queue that has children compete with those through a hidden child, `own`."""

    def __init__(self, name: str, queue: Queue) -> None:
        self.name = name
        self.queue = queue
        self.children: list[Account] = []
        self.parent: Account | None = None
        self.own = self
        self.path: tuple[Account, ...] = (self,)  # From here to the top.
        self.limited: tuple[Account, ...] = ()  # Those on the path that have a limit.
        self.guaranteed = dict(queue.guaranteed)  # Of a resource that it does not name, its children's sum.
        self.namespaces = queue.namespaces
        self.problem: Wait | None = None  # Why its pods wait, whatever the room.
        self.used: Amounts = {}  # By live and assumed pods, and by holds.
        self._passing: Amounts = {}  # The part of that which belongs to leaving pods and turns.
        self.version = 0

    @property
    def staying(self) -> Amounts:
        passing = self._passing
        return (
            {name: amount - passing.get(name, 0) for name, amount in self.used.items()}
            if passing
            else self.used
        )

    def charge(self, requests: Mapping[str, int], sign: int, stays: bool) -> None:
        for account in self.path:
            account.version += 1
            used = account.used
            for name, amount in requests.items():
                used[name] = used.get(name, 0) + sign * amount
            if not stays:
                passing = Counter(account._passing)
                passing.update({name: sign * amount for name, amount in requests.items()})
                account._passing = {name: amount for name, amount in passing.items() if amount}

    def borrowed(self) -> Amounts:
        beyond = {name: amount - self.guaranteed.get(name, 0) for name, amount in self.used.items()}
        return {name: amount for name, amount in beyond.items() if amount > 0}

    def share(self, capacity: Mapping[str, int], more: Mapping[str, int] | None = None) -> float:
        """Return the dominant share of the cluster that it holds beyond its guarantee, unweighted."""
        most, guaranteed, held = 0.0, self.guaranteed, self.staying
        if more:
            held = held | {name: amount + held.get(name, 0) for name, amount in more.items()}
        for name, amount in held.items():
            if (total := capacity.get(name)) and (share := (amount - guaranteed.get(name, 0)) / total) > most:
                most = share
        return most


def missing_account(name: str) -> Account:
    """For a queue that pods name and that does not exist."""
    account = Account(name, Queue())
    account.problem = Wait("WaitingForQueue", f"queue {name} does not exist.")
    return account


def build_accounts(queues: Mapping[str, Queue]) -> dict[str, Account]:
    """A queue whose parent is missing, or that is in a cycle, stands at the top with a problem."""
    accounts = {
        name: Account(name, queue) for name, queue in ({DEFAULT_QUEUE: Queue()} | dict(queues)).items()
    }
    for name, account in sorted(accounts.items()):
        if cause := _flaw(accounts, name):
            account.problem = Wait("InvalidQueue", f"queue {name} {cause}.")
        if account.queue.parent and not _is_detached(accounts, name):
            accounts[account.queue.parent].children.append(account)
    below = {child for account in accounts.values() for child in account.children}
    for account in accounts.values():
        if account not in below:
            _sum_guarantees(account)
            _hand_down(account)
    return accounts


def _ancestors(accounts: Mapping[str, Account], name: str) -> list[str]:
    """Stop at a missing one, at the queue itself, or past the greatest depth."""
    chain: list[str] = []
    parent = accounts[name].queue.parent
    while parent and len(chain) < MAX_DEPTH:
        chain.append(parent)
        parent = accounts[parent].queue.parent if parent in accounts and parent != name else ""
    return chain


def _is_detached(accounts: Mapping[str, Account], name: str) -> bool:
    chain = _ancestors(accounts, name)
    return chain[0] not in accounts or name in chain or len(chain) >= MAX_DEPTH


def _flaw(accounts: Mapping[str, Account], name: str) -> str:
    queue, chain = accounts[name].queue, _ancestors(accounts, name)
    if queue.problem:
        return f"cannot be read: {queue.problem}"
    if chain and chain[0] not in accounts:
        return f"has the parent {chain[0]}, which does not exist"
    if name in chain:
        return f"is its own ancestor: {' > '.join([name, *chain])}"
    if len(chain) >= MAX_DEPTH:
        return f"is below a cycle, or more than {MAX_DEPTH} levels deep"
    return ""


def _sum_guarantees(account: Account) -> None:
    promised = Counter[str]()
    for child in account.children:
        _sum_guarantees(child)
        promised.update(child.guaranteed)
    for name, amount in sorted(promised.items()):
        if amount > (own := account.guaranteed.setdefault(name, amount)) and not account.problem:
            amounts = f"{shown_amount(name, own)} of {name}, and its children {shown_amount(name, amount)}"
            account.problem = Wait("InvalidQueue", f"queue {account.name} is guaranteed {amounts}.")
    if account.children:
        account.own = Account(account.name, Queue(guaranteed=dict(Counter(account.guaranteed) - promised)))
        account.children.append(account.own)


def _hand_down(account: Account) -> None:
    account.guaranteed = {name: amount for name, amount in account.guaranteed.items() if amount > 0}
    account.limited = tuple(each for each in account.path if each.queue.limit)
    for child in account.children:
        child.parent = account
        child.path = (child, *account.path)
        child.problem = child.problem or account.problem
        if child.namespaces is None:
            child.namespaces = account.namespaces
        _hand_down(child)
