"""Shape: the requests and constraints that many pods have in common."""

from hashlib import blake2b
from typing import Literal

import msgspec

from bayplan.model.base import Record
from bayplan.model.groups import Wishes
from bayplan.model.machines import NumaBinding
from bayplan.model.selectors import NodeTerm, Selector


class Taint(Record, frozen=True):
    key: str
    effect: str
    value: str = ""

    def __str__(self) -> str:
        return f"{self.key}{f'={self.value}' if self.value else ''}:{self.effect}"


class Toleration(Record, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def covers(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value))
        )


class HostPort(Record, frozen=True):
    port: int
    protocol: str = "TCP"
    ip: str = "0.0.0.0"


class Disk(Record, frozen=True):
    """A disk that a pod names directly. On one node, an exclusive use rules out any other."""

    driver: str
    handle: str
    use: Literal["any", "read", "exclusive"] = "any"


class PodTerm(Record, frozen=True):
    """An inter-pod affinity term. It reaches the listed namespaces and those that its selector picks."""

    kind: Literal["attract", "repel", "prefer"]
    topology_key: str
    selector: Selector
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector | None = None
    weight: int = 0  # Of a preference. Negative for anti-affinity.


class Spread(Record, frozen=True):
    topology_key: str
    max_skew: int
    selector: Selector
    required: bool = False
    min_domains: int = 1
    honor_affinity: bool = True
    honor_taints: bool = False
    match_label_keys: tuple[str, ...] = ()


class Shape(Record, frozen=True):
    requests: dict[str, int]  # Millicores for cpu, whole units otherwise. Includes one of `pods`.
    scored: tuple[int, int]  # Cpu and memory as scoring counts them: a missing request has a default.
    node_selector: Selector = ()
    node_terms: tuple[NodeTerm, ...] | None = None  # Any one must match.
    node_preferences: tuple[tuple[int, NodeTerm], ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    disks: tuple[Disk, ...] = ()
    pod_terms: tuple[PodTerm, ...] = ()
    spreads: tuple[Spread, ...] = ()
    images: tuple[str, ...] = ()
    wishes: Wishes | None = None
    numa: NumaBinding | None = None
    node_manager: bool = False  # One starts it, in place of the kubelet.
    unsupported: str = ""  # A constraint that Bayplan cannot evaluate.
    unreadable: bool = False  # Nothing is known of the pod, not even its requests.


def shape_id(shape: Shape) -> str:
    """Name a shape by its content, so that every ingester agrees."""
    return blake2b(msgspec.json.encode(shape), digest_size=12).hexdigest()
