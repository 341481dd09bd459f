"""Which queue each pod is in, and what each queue is charged. Without a Queue object nothing is counted."""

from bayplan.cluster.accounts import Account, build_accounts, missing_account
from bayplan.cluster.gangs import Gangs
from bayplan.cluster.seat import Seat
from bayplan.model.facts import Namespace, Pod
from bayplan.model.queues import DEFAULT_QUEUE, QUEUE, Queue
from bayplan.model.selectors import unpack_labels
from bayplan.model.shape import Shape


class Queues:
    def __init__(self, gangs: Gangs) -> None:
        self.is_on = False  # The CRD is there, so the names that pods give count.
        self.is_charging = False
        self.version = 0  # Changes with the tree.
        self.accounts = build_accounts({})
        self.residents: dict[str, dict[str, int]] = {}  # By queue name: the row of each charged pod or hold.
        self.admissions: dict[str, frozenset[str]] = {}  # Of the queues that do not admit all namespaces.
        self._gangs = gangs
        self._of_namespace: dict[str, str] = {}
        self._charged: dict[str, str] = {}
        self._tabs: dict[str, Account] = {}  # Of each name in `residents`, whether its queue exists or not.

    def name_of(self, pod: Pod) -> str:
        if not self.is_on:
            return DEFAULT_QUEUE
        if name := self._of_namespace.get(pod.namespace):
            return name
        gang = self._gangs.of(pod) if pod.gang or self._gangs.adopting else None
        return (gang and gang.group and gang.group.queue) or pod.queue or DEFAULT_QUEUE

    def account(self, name: str) -> Account:
        """Return the account to which the pods that name this queue are charged."""
        return (self.accounts.get(name) or self._tabs.get(name) or missing_account(name)).own

    def of(self, pod: Pod) -> Account:
        return self.account(self.name_of(pod))

    def is_charged(self, uid: str) -> bool:
        return uid in self._charged

    def charged(self, uid: str) -> Account:
        return self.account(self._charged.get(uid, DEFAULT_QUEUE))

    def put_namespace(self, name: str, namespace: Namespace | None) -> bool:
        """Return whether its queue changed."""
        before = self._of_namespace.pop(name, None)
        if namespace and (queue := unpack_labels(namespace.labels).get(QUEUE)):
            self._of_namespace[name] = queue
        return before != self._of_namespace.get(name)

    def charge(self, uid: str, pod: Pod, shape: Shape, row: int, stays: bool) -> None:
        """A pod that was relabelled, or bound by hand, cannot use up a queue that would not admit it."""
        if (name := self.name_of(pod)) in self.admissions and pod.namespace not in self.admissions[name]:
            name = DEFAULT_QUEUE
        self._charged[uid] = name
        if (residents := self.residents.get(name)) is None:
            residents = self.residents[name] = {}
            self._tabs[name] = self.account(name)
        residents[uid] = row
        self._tabs[name].charge(shape.requests, 1, stays)

    def refund(self, uid: str, seat: Seat) -> None:
        if (name := self._charged.pop(uid, None)) is not None:
            self._tabs[name].charge(seat.shape.requests, -1, seat.stays)
            residents = self.residents[name]
            del residents[uid]
            if not residents:
                del self.residents[name], self._tabs[name]

    def rebuild(self, queues: dict[str, Queue]) -> None:
        """Move what each name is charged to a new tree."""
        before, self._tabs = self._tabs, {}
        self.version += 1
        self.accounts = build_accounts(queues)
        self.admissions = {
            name: each.namespaces for name, each in self.accounts.items() if each.namespaces is not None
        }
        for name, old in before.items():
            account, staying = self._tabs.setdefault(name, self.account(name)), old.staying
            account.charge(staying, 1, stays=True)
            account.charge({key: amount - staying[key] for key, amount in old.used.items()}, 1, stays=False)
