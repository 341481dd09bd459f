"""Plans, which workers propose, and decisions, which only the binder writes."""

from typing import Literal

from bayplan.model.base import Record
from bayplan.model.devices import Allocation
from bayplan.model.facts import Wait
from bayplan.model.selectors import Selector


class Placement(Record, frozen=True, array_like=True):
    uid: str
    node: str
    action: Literal["bind", "hold", "release"] = "bind"  # Holding evicts whoever must make room.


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


class Assumption(Record, frozen=True):
    """A pod that is being bound. It counts only while the pod exists unbound.

    Its devices stay taken for as long as the record lasts, since their claim may be written already.
    """

    node: str
    volumes: tuple[tuple[str, str], ...] = ()  # Each waiting claim and its volume, or "" to provision one.
    devices: tuple[tuple[str, Allocation], ...] = ()


class Hold(Assumption, frozen=True):
    """Room, volumes and devices set aside for a pod. It counts only while the pod waits."""


class Eviction(Record, frozen=True):
    """A pod that must go, until it and its budget show that it is going."""

    claimant: str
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
    preemption: bool = True


class Control(Record, frozen=True):
    """The binder's standing orders. Their presence says that its decisions in this epoch are complete."""

    binder: str = ""
    term: int = 0  # The Lease's transition count.
    attachment: str = ""  # Changes whenever the binder reloads, and so may have lost plans.
    workers: tuple[str, ...] = ()  # The first is the lead.
    policy: Policy = Policy()
    busy_at: int | None = None  # Enough binds of this priority are queued: plan only higher ones.
