"""Gang: the pods of one group, counted by where they stand, and what they ask for together."""

from collections import Counter
from collections.abc import Set
from itertools import chain
from typing import Literal, NamedTuple

from msgspec import Struct

from bayplan.cluster.multimap import count
from bayplan.cluster.neighbours import Tally
from bayplan.cluster.nodes import POOL_KEY
from bayplan.cluster.seat import Seat
from bayplan.model.facts import Pod, Wait
from bayplan.model.groups import ALONE, BY_NAME, BY_OWNER, Finished, Group, Wishes, dialect_of, gang_name
from bayplan.model.selectors import NodeTerm

MAX_WISHES = 32
_TOO_VARIED = {Wishes(problem=f"its pods' annotations ask for it in more than {MAX_WISHES} different ways")}

type Standing = Literal["waiting", "assumed", "bound", "absent"]


def standing_of(pod: Pod, seat: Seat | None) -> Standing:
    if seat is None or seat.held:
        return "absent" if pod.gated else "waiting"
    return "absent" if seat.leaving else "bound" if pod.node else "assumed"


class Member(Struct, frozen=True, gc=False):
    gang: str
    pod: Pod
    wishes: Wishes | None
    standing: Standing
    row: int | None  # Where it is, or where room is held for it.


class Terms(NamedTuple):
    """The group's wishes and its members', taken together."""

    minimum: int = 1
    node_class: str = ""
    required: tuple[str, ...] = ()  # With a class, the first key is that of the pool.
    preferred: tuple[str, ...] = ()
    node_terms: tuple[NodeTerm, ...] | None = None
    batch: bool = False
    obstacle: Wait | None = None

    @property
    def are_about_nodes(self) -> bool:
        return bool(self.required or self.preferred) or self.node_terms is not None


class Gang:
    def __init__(self, key: str) -> None:
        self.key = key
        self.groups: dict[str, Group] = {}  # By their own keys. More than one is rare.
        self.everyone: set[str] = set()
        self.waiting: set[str] = set()
        self.placed: set[str] = set()  # Bound or assumed, and staying.
        self.live = self.bound = self.running = self.failed = 0
        self.waiting_kinds = Counter[tuple[str, str]]()  # By owner and shape.
        self.placed_roles = Counter[str]()
        self.succeeded = Counter[str]()  # By role.
        self.created = Counter[int]()
        self.schedulers = Counter[str]()
        self.rows = Counter[int]()
        self.tallies: dict[str, Tally] = {}
        self.terms = Terms()
        self._wishes = Counter[Wishes]()
        self._settled_wishes: set[Wishes] = set()
        self._owners = Counter[str]()
        self._finished_owners = Counter[str]()
        self._finished = Counter[Finished]()
        self._credit: Counter[str] | None = None
        self.settle_terms()

    @property
    def name(self) -> str:
        return gang_name(self.key)

    @property
    def group(self) -> Group | None:
        return self.groups[min(self.groups)] if self.groups else None

    @property
    def is_empty(self) -> bool:
        return not (self.live or self.groups or self.failed or self.succeeded)

    @property
    def has_new_wishes(self) -> bool:
        return self._stated != self._settled_wishes

    @property
    def _stated(self) -> Set[Wishes]:
        return self._wishes.keys() if len(self._wishes) <= MAX_WISHES else _TOO_VARIED

    @property
    def credit(self) -> Counter[str]:
        """The members of this run that have succeeded, by role. Earlier runs may have had the same name.

        A run is the pods of the controllers that have live ones, and whatever ended after the first began.
        """
        owners = self._owners
        if not (self.succeeded and self.live) or all(
            each and each in owners for each in self._finished_owners
        ):
            return self.succeeded
        if self._credit is None:
            ours = {each for each in self._finished if each.owner and each.owner in owners}
            began = min(chain(self.created, (each.created for each in ours)))
            self._credit = Counter()
            for each, pods in self._finished.items():
                if each.succeeded and (each in ours or each.ended >= began):
                    self._credit[each.role] += pods
        return self._credit

    def surplus(self) -> tuple[int, dict[str, int]]:
        """Return how far it is above its minimum, in all and for each role. Below is negative."""
        credit, roles = self.credit, self.group.roles if self.group else {}
        by_role = {role: self.placed_roles[role] + credit[role] - least for role, least in roles.items()}
        return len(self.placed) + credit.total() - self.terms.minimum, by_role

    @property
    def missing(self) -> int:
        """How many members must be placed together."""
        total, by_role = self.surplus()
        return max(-total, -sum(spare for spare in by_role.values() if spare < 0))

    @property
    def is_short(self) -> bool:
        """While it is, no member is placed singly."""
        return self.terms.obstacle is not None or self.missing > 0

    def change_pod(self, member: Member, sign: int) -> None:
        pod = member.pod
        self._credit = None
        self.live += sign
        self.running += sign * pod.running
        count(self.created, pod.created, sign)
        count(self.schedulers, pod.scheduler, sign)
        count(self._owners, pod.owner, sign)
        if member.wishes:
            count(self._wishes, member.wishes, sign)

    def change_standing(self, uid: str, member: Member, sign: int) -> None:
        (self.everyone.add if sign > 0 else self.everyone.remove)(uid)
        # One that is only about to be evicted still ties the gang to its domain: that may be refused.
        if member.row is not None and not (member.pod.deleted or member.pod.gated):
            count(self.rows, member.row, sign)
            for tally in self.tallies.values():
                tally.add(member.row, sign, held=False)
        if member.standing == "absent":
            return
        members = self.waiting if member.standing == "waiting" else self.placed
        (members.add if sign > 0 else members.remove)(uid)
        if members is self.placed:
            self.bound += sign * (member.standing == "bound")
            count(self.placed_roles, member.pod.role, sign)
        else:
            count(self.waiting_kinds, (member.pod.owner, member.pod.shape), sign)

    def change_finished(self, finished: Finished, sign: int) -> None:
        count(self.schedulers, finished.scheduler, sign)
        self._credit = None
        count(self._finished, finished, sign)
        count(self._finished_owners, finished.owner, sign)
        if finished.succeeded:
            count(self.succeeded, finished.role, sign)
        else:
            self.failed += sign

    def settle_terms(self) -> None:
        group, self._settled_wishes = self.group, set(self._stated)
        wishes = [*([group.wishes] if group else []), *sorted(self._stated, key=repr)]
        size = group.wishes.size if group else max((each.size for each in wishes), default=0)
        classes = sorted({each.node_class for each in wishes} - {""})
        required = sorted({key for each in wishes for key in each.required})
        self.terms = Terms(
            minimum=max(size, 1),
            node_class=classes[0] if classes else "",
            required=(*([POOL_KEY] if classes else []), *required),
            preferred=next((each.preferred for each in wishes if each.preferred), ()),
            node_terms=group.node_terms if group else None,
            batch=size > 0 if group is None or group.batch is None else group.batch,
            obstacle=self._obstacle(wishes, size, classes),
        )

    def _obstacle(self, wishes: list[Wishes], size: int, classes: list[str]) -> Wait | None:
        dialect, problems = dialect_of(self.key), [each.problem for each in wishes if each.problem]
        if not self.groups and dialect not in (BY_NAME, BY_OWNER, ALONE):
            return Wait("WaitingForGroup", f"the {dialect} group {self.name} does not exist.")
        if len(classes) > 1:
            problems.append(f"it asks for the node classes {classes[0]} and {classes[1]} at once")
        if dialect == BY_NAME and not size:
            problems.append("none of its pods has the annotation bayplan.dev/gang-size")
        return Wait("InvalidGroup", f"gang {self.name}: {problems[0].rstrip('.')}.") if problems else None
