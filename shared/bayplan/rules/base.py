"""What a rule is. A rule prepares closures once; they then answer for one row, some rows or all."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from bayplan.cluster.columns import Floats, Ints, Mask, Rows, Values
from bayplan.cluster.neighbours import Tally
from bayplan.cluster.news import Change
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod, Wait
from bayplan.model.shape import Shape


class Check(NamedTuple):
    reason: str  # Counted in the pod's message for each node that this check is the first to refuse.
    passes: Callable[[Rows], Values]
    cure: Change = Change.NODES
    evictable: bool | Callable[[], Mask] = False  # Whether, or where, evicting from the node could help.
    also: bool = False  # Counted even for nodes that the check before it refused.
    tallies: tuple[Tally, ...] = ()  # With the cure PODS: only a change in one of these cures it.
    reserve: Callable[[int], dict[str, Any]] | None = None  # What the pod takes on a row, for its assumption.
    resource: str = ""  # Set if it asks only whether the node has this much of the resource free.
    detail: Callable[[int], str] | None = None  # Why it refuses one row, where `reason` leaves that open.


def only(reason: str, allowed: Mask, cure: Change = Change.NODES) -> Check:
    """A check that is decided already."""
    return Check(reason, allowed.__getitem__, cure)


class RefusedError(Exception):
    """Raised while preparing checks: no node can take the pod, for a reason that is not about nodes."""

    def __init__(self, message: str, cure: Change = Change.NODES, reason: str = "Unschedulable") -> None:
        super().__init__(message)
        self.cure = cure
        self.reason = reason


# Weighted points for rows, each judged alone.
type LoadScore = Callable[[Rows], Values]
# Weighted points for the feasible rows, judged against each other.
type Preference = Callable[[Ints], Floats]


@dataclass(frozen=True)
class Rule:
    """The parts of one scheduling feature. Each yields nothing for a pod that does not use it.

    Shape parts may read only the row they are asked about, and must stay right until `Cluster.generation`
    changes. Pod parts may read the whole cluster, and must stay right until `Cluster.revision` changes.

    Pods with one `fit_key` share their pod parts. So of the pod these may read only `shape`, `namespace`,
    `owner`, `gang`, `queue`, `volumes`, `device_claims` and the labels that some selector reads. The name may
    be read only about a claim that is made for the pod, since no other pod has that claim.
    """

    shape_checks: Callable[[Cluster, Shape], Iterable[Check]] | None = None
    load_scores: Callable[[Cluster, Shape], Iterable[LoadScore]] | None = None
    pod_checks: Callable[[Cluster, Pod, Shape], Iterable[Check]] | None = None
    # Something that refuses the pod on all nodes alike, for as long as it gives a reason.
    gate: Callable[[Cluster, Pod, Shape], Callable[[], Wait | None] | None] | None = None
    preferences: Callable[[Cluster, Pod, Shape], Iterable[Preference]] | None = None
