"""Plans, which workers propose, and decisions, which only the binder writes."""

from collections.abc import Callable
from typing import Literal

from bayplan.model.base import Record
from bayplan.model.devices import Allocation
from bayplan.model.facts import Pod, Wait
from bayplan.model.reservations import Claimant, Phase, Replaced
from bayplan.model.selectors import Selector
from bayplan.model.shape import Shape

# Puts a decision into the cluster state at once: table, key, record.
type Decide = Callable[[str, str, object], None]


class Placement(Record, frozen=True, array_like=True):
    """What to do about one unit.

    To hold is to evict whoever must make room on the node. A review gives the unit a turn, releases what it
    holds or, for a gang, evicts. The binder works out both from its own state.
    """

    uid: str
    node: str
    action: Literal["bind", "hold", "review"] = "bind"
    others: tuple[tuple[str, str], ...] = ()  # The rest of a gang, each with its node.


class Report(Record, frozen=True):
    wait: Wait
    uids: list[str]


class Plan(Record, frozen=True):
    """One cycle's result. Placements are in queue order."""

    worker: str
    number: int
    epoch: str
    position: int  # For whoever debugs. The binder is always past it.
    placements: list[Placement] = []
    reports: list[Report] = []
    follows: bool = False  # It was planned on top of the last, and counts only if all of that did.


class Assumption(Record, frozen=True):
    """A pod that is being bound. It counts only while the pod exists unbound.

    Its devices stay taken for as long as the record lasts, since their claim may be written already.
    """

    node: str
    volumes: tuple[tuple[str, str], ...] = ()  # Each waiting claim and its volume, or "" to provision one.
    devices: tuple[tuple[str, Allocation], ...] = ()
    numa: tuple[int, ...] = ()  # The ids of its NUMA nodes.


class StandIn(Record, frozen=True):
    """A part of a group's `minResources` that none of its pods asks for yet."""

    pod: Pod
    shape: Shape


type Purpose = Literal["nomination", "turn", "growth", "reservation"]


class Hold(Assumption, frozen=True):
    """Room, volumes and devices set aside for a pod. It counts only while the pod waits."""

    unit: str = ""  # What it is held for as a whole. Left out for a lone pod's nomination.
    purpose: Purpose = "nomination"
    stand_in: StandIn | None = None  # Takes the place of a pod that does not exist.
    until: int = 0  # Unix time, for growth.
    after: str = ""  # A pod whose quota a slot shares while that exists, and on one node its room too.


class Turn(Record, frozen=True):
    """A starving unit's claim on the room that others free. Times are Unix times."""

    rank: tuple[int, bool]  # Its priority, and whether it is partly bound. It yields to a higher rank.
    until: int
    rests_until: int  # After it has lapsed, the unit gets no other before this.
    starts: int = 0  # When the deadlines of the pods in its way are over. Pods that end by then may run.


class Booking(Record, frozen=True):
    """A reservation as the binder keeps it. Its slots are the holds of which it is the unit."""

    stand_in: StandIn
    selector: Selector
    count: int
    until: int
    uid: str = ""  # Of its object. Kept room has none at first.
    node: str = ""  # Set if the slots must be there.
    replaces: Replaced | None = None
    used: int = 0
    claimant: Claimant | None = None
    phase: Phase = "Pending"
    message: str = ""

    @property
    def is_open(self) -> bool:
        return self.phase in ("Pending", "Reserved")

    @property
    def left(self) -> int:
        return max(self.count - self.used, 0)


class Eviction(Record, frozen=True):
    """A pod that must go, until it and its budget show that it is going."""

    claimant: str  # A unit.
    name: str
    budget: str = ""


class Backoff(Record, frozen=True):
    """A pod that sits out for a while after the API server refused to bind or to evict it."""

    error: str


class Verdict(Record, frozen=True):
    """The binder's answer to a worker's latest plan."""

    number: int
    accepted: int
    refusal: str = ""


class Policy(Record, frozen=True):
    """The settings that decisions read. They travel in the log, so that every process uses the same."""

    scheduler_names: frozenset[str] = frozenset({"bayplan"})
    node_selector: Selector = ()
    pack: bool = False
    pack_gpus: bool = True
    load_aware: bool = False
    preemption: bool = True
    hold_after: int = 300  # Seconds, like the next two.
    max_hold: int = 6 * 3600
    rollback_after: int = 300
    max_slots: int = 1024  # Reserved in one namespace.
    max_reservation: int = 86_400  # Seconds, like the next.
    max_keep_room: int = 600


class Control(Record, frozen=True):
    """The binder's standing orders. Their presence says that its decisions in this epoch are complete."""

    binder: str = ""
    term: int = 0  # The Lease's transition count.
    attachment: str = ""  # Changes whenever the binder reloads, and so may have lost plans.
    workers: tuple[str, ...] = ()  # The first is the lead.
    policy: Policy = Policy()
    busy_at: int | None = None  # Enough binds of this priority are queued: plan only higher ones.
