"""Which queue each pod is in, and what each queue is charged. Without a Queue object nothing is counted."""

from bayplan.cluster.accounts import Account, build_accounts
from bayplan.cluster.gangs import Gangs
from bayplan.cluster.seat import Seat
from bayplan.model.facts import Namespace, Pod
from bayplan.model.queues import DEFAULT_QUEUE, QUEUE, Queue
from bayplan.model.selectors import unpack_labels


class Queues:
    def __init__(self, gangs: Gangs) -> None:
        self.is_on = False  # The CRD is there, so the names that pods give count.
        self.is_charging = False
        self.version = 0  # Changes with the tree.
        self.accounts = build_accounts({})
        self.residents: dict[str, dict[str, int]] = {}  # By queue name: the row of each charged pod or hold.
        self._gangs = gangs
        self._of_namespace: dict[str, str] = {}
        self._charged: dict[str, str] = {}
        self._strays: dict[str, Account] = {}  # For the names that have pods and no queue.

    def name_of(self, pod: Pod) -> str:
        if not self.is_on:
            return DEFAULT_QUEUE
        if name := self._of_namespace.get(pod.namespace):
            return name
        gang = self._gangs.of(pod) if pod.gang or self._gangs.adopting else None
        return (gang and gang.group and gang.group.queue) or pod.queue or DEFAULT_QUEUE

    def account(self, name: str) -> Account:
        """Return the account to which the pods that name this queue are charged."""
        account = self.accounts.get(name) or self._strays.get(name)
        return account.own if account else Account(name, Queue())

    def of(self, pod: Pod) -> Account:
        return self.account(self.name_of(pod))

    def put_namespace(self, name: str, namespace: Namespace | None) -> bool:
        """Return whether its queue changed."""
        before = self._of_namespace.pop(name, None)
        if namespace and (queue := unpack_labels(namespace.labels).get(QUEUE)):
            self._of_namespace[name] = queue
        return before != self._of_namespace.get(name)

    def charge(self, uid: str, pod: Pod, seat: Seat, row: int) -> None:
        name = self._charged[uid] = self.name_of(pod)
        if name not in self.residents:
            self.residents[name] = {}
            if name not in self.accounts:
                self._strays[name] = Account(name, Queue())
        self.residents[name][uid] = row
        self.account(name).charge(seat.shape.requests, 1, stays=seat.stays)

    def refund(self, uid: str, seat: Seat) -> None:
        if (name := self._charged.pop(uid, None)) is not None:
            self.account(name).charge(seat.shape.requests, -1, stays=seat.stays)
            del self.residents[name][uid]
            if not self.residents[name]:
                del self.residents[name]
                self._strays.pop(name, None)

    def rebuild(self, queues: dict[str, Queue]) -> None:
        """Move what each name is charged to a new tree."""
        before = {name: self.account(name) for name in self.residents}
        self.version += 1
        self.accounts = build_accounts(queues)
        self._strays = {name: Account(name, Queue()) for name in before if name not in self.accounts}
        for name, old in before.items():
            leaving = {
                resource: amount - old.staying.get(resource, 0) for resource, amount in old.used.items()
            }
            self.account(name).charge(old.staying, 1, stays=True)
            self.account(name).charge(leaving, 1, stays=False)
