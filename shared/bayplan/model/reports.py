"""What services leave in Redis for people to read. No decision depends on it."""

from typing import Literal

from msgspec import Struct

from bayplan.model.base import Record
from bayplan.model.decisions import Policy

NOT_TRIED = "NotTriedYet"
HOME = "home"  # This cluster, among its peers.


class AuditReport(Struct):
    time: int
    drifted: int
    examples: list[str]


class Capacity(Struct):
    """Millicores for cpu, whole units otherwise."""

    total: int
    unallocated: int


class Overview(Struct):
    is_listed: bool
    partitions: dict[str, int]  # The nodes of each worker on the roster. The first is the lead.
    nodes: int
    capacity: dict[str, Capacity]
    bound: int
    assumed: int
    waiting: dict[str, int]  # By the reason on the pod.
    waiting_since: int  # The Unix time at which the oldest that is not gated was created, or 0.
    holds: dict[str, int]  # By purpose.
    evictions: int


class Outcome(Record, frozen=True):
    """What Bayplan did to a pod."""

    action: Literal["bound", "evicted"]
    uid: str
    time: int
    node: str
    worker: str = ""  # Whose plan it was.
    beneficiary: str = ""  # Of an eviction, in words.


def history_key(action: str, pod: str) -> str:
    """`pod` is `namespace/name`. Each action has its own key, since a name may be used again at once."""
    return f"{action}/{pod}"


def history_keys(pod: str) -> list[str]:
    return [history_key("bound", pod), history_key("evicted", pod)]


class Disagreement(Record, frozen=True):
    time: int
    pod: str
    kind: Literal["refuses", "places"]  # Bayplan refuses the node it got, or places a pod that got none.
    node: str
    reason: str = ""


class ShadowReport(Struct):
    since: int
    policy: Policy
    compared: int = 0
    disagreements: int = 0
    latest: list[Disagreement] = []


class OverflowCluster(Struct):
    name: str
    time: int
    id: str
    problem: str  # Why it takes no Job now.
    # Only home counts Jobs.
    assigned: dict[str, int] = {}  # The unfinished ones, by the ID of their cluster.
    waiting: int = 0


class OverflowJob(Struct):
    subject: str
    state: str
    summary: str
    cluster: str
    cluster_id: str
    problems: dict[str, str]  # By cluster.


class Installation(Struct):
    """The processes at one Redis."""

    epoch: str = ""
    position: int = 0
    ingester: str | None = None
    binder: str | None = None
    lags: dict[str, int] = {}  # How many log entries each worker was behind at its last heartbeat.
    audit: AuditReport | None = None
    shadow: ShadowReport | None = None
    overflow: list[OverflowCluster] = []


def problems_of(installation: Installation, overview: Overview) -> list[str]:
    """Return what keeps Bayplan from scheduling, or from shadowing."""
    problems = {
        "no ingester is active": not installation.ingester,
        "the first list is not complete": not overview.is_listed,
        "no binder is active": not (installation.binder or installation.shadow),
        "no worker is on the roster": not (overview.partitions or installation.shadow),
    }
    return [problem for problem, holds in problems.items() if holds]
