"""The entries of the backlog."""

from collections.abc import Hashable

from msgspec import Struct
from sortedcontainers import SortedList

from bayplan.model.facts import Pod


class Ticket(Struct, frozen=True, order=True, gc=False):
    """A place in the queue. One queue's tickets sort in its order; creation times are whole seconds."""

    urgency: int  # The negated priority.
    is_new: bool  # Not the replacement of a member that a gang cannot do without.
    since: int  # When its group was created, or else the pod, less its head start.
    created: int
    name: str
    uid: str
    slot: int  # Decides which worker plans it.


class Twins:
    """Waiting pods that every rule treats alike. If the first fits nowhere, none does.

    The members of a gang that is short of its minimum are also kept as one, whatever their shapes.
    """

    __slots__ = ("asleep", "gang", "head", "key", "pod", "queue", "tickets", "untold")

    def __init__(self, key: Hashable, pod: Pod, gang: str, queue: str) -> None:
        self.queue = queue  # Empty while no queue has an account.
        self.key = key
        self.gang = gang  # Set if they are a short gang.
        self.pod = pod  # Stands for them all.
        self.tickets: SortedList[Ticket] = SortedList()
        self.untold: set[str] = set()  # Those whose reason for waiting has not been reported.
        self.asleep = False
        self.head: Ticket | None = None  # The ticket under which the backlog lists them.
