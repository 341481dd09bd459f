"""Seat: everything about a pod that matters to the node it occupies."""

from msgspec import Struct

from bayplan.model.decisions import Assumption, Hold
from bayplan.model.facts import ClaimReference, Pod
from bayplan.model.shape import Shape

NO_NEEDS = Shape({}, (0, 0))


class Seat(Struct, frozen=True, gc=False):
    """Derived from the pod and the decisions on it. A change that leaves the seat equal costs nothing."""

    node: str
    shape: Shape
    namespace: str
    labels: str
    priority: int
    volumes: tuple[ClaimReference, ...]
    scheduler: str
    may_be_batch: bool
    terminating: bool
    leaving: bool = False  # Terminating, or about to be evicted.
    ending: bool = False  # Leaving, or sure to end by itself.
    promised_volumes: tuple[tuple[str, str], ...] = ()
    numa: tuple[int, ...] = ()
    held: bool = False  # The pod is not there yet; the room is only set aside.
    unit: str = ""  # For which it is held, unless that is a lone pod's nomination.
    is_turn: bool = False

    @property
    def stays(self) -> bool:
        return not (self.leaving or self.is_turn)


def taken_seat(pod: Pod, shape: Shape, assumption: Assumption | None, is_evicted: bool) -> Seat:
    """The seat of a pod that is bound, or else assumed."""
    node, volumes = (assumption.node, assumption.volumes) if assumption and not pod.node else (pod.node, ())
    numa = assumption.numa if assumption and not pod.node else pod.numa
    terminating = pod.deleted > 0
    leaving = terminating or is_evicted
    may_be_batch = bool(pod.gang) if pod.batch is None else pod.batch
    traits = (pod.namespace, pod.labels, pod.priority, pod.volumes, pod.scheduler, may_be_batch, terminating)
    return Seat(node, shape, *traits, leaving, leaving or pod.mortal, volumes, numa)


def held_seat(pod: Pod, shape: Shape, hold: Hold) -> Seat:
    traits = (pod.namespace, pod.labels, pod.priority, pod.volumes, pod.scheduler, False, False)
    return Seat(
        hold.node,
        shape,
        *traits,
        promised_volumes=hold.volumes,
        numa=hold.numa,
        held=True,
        unit=hold.unit,
        is_turn=hold.purpose == "turn",
    )
