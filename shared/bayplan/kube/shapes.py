"""A pod's spec, reduced to its shape."""

from collections.abc import Iterator
from typing import Literal

from msgspec import field

from bayplan.kube.machines.marks import Needs
from bayplan.kube.objects import (
    LabelSelector,
    NodeSelector,
    NodeSelectorTerm,
    Part,
    label_selector,
    node_term,
    node_terms,
)
from bayplan.kube.requests import Demands, Resize, pod_requests
from bayplan.model.groups import Wishes
from bayplan.model.limits import excess, shape_counts
from bayplan.model.selectors import equal_to
from bayplan.model.shape import Disk, HostPort, PodTerm, Shape, Spread, Toleration


class _Affinity[Required, Preferred](Part):
    required: Required | None = field(name="requiredDuringSchedulingIgnoredDuringExecution", default=None)
    preferred: list[Preferred] = field(name="preferredDuringSchedulingIgnoredDuringExecution", default=[])


class _NodePreference(Part):
    weight: int
    preference: NodeSelectorTerm


class _PodAffinityTerm(Part):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: list[str] = []
    namespace_selector: LabelSelector | None = None


class _PodPreference(Part):
    weight: int
    pod_affinity_term: _PodAffinityTerm


class _Affinities(Part):
    node_affinity: _Affinity[NodeSelector, _NodePreference] | None = None
    pod_affinity: _Affinity[list[_PodAffinityTerm], _PodPreference] | None = None
    pod_anti_affinity: _Affinity[list[_PodAffinityTerm], _PodPreference] | None = None


class _SpreadConstraint(Part):
    topology_key: str
    max_skew: int
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    label_selector: LabelSelector | None = None
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"
    match_label_keys: list[str] = []


class ShapeSpec(Demands):
    node_selector: dict[str, str] = {}
    affinity: _Affinities | None = None
    tolerations: list[Toleration] = []
    topology_spread_constraints: list[_SpreadConstraint] = []


def reduce_shape(
    spec: ShapeSpec,
    resize: Resize,
    disks: tuple[Disk, ...],
    wishes: Wishes | None,
    needs: Needs | None,
    unsupported: str,
) -> Shape:
    requests, scored = pod_requests(spec, resize)
    needs = needs or Needs()
    affinity = spec.affinity or _Affinities()
    for_nodes = affinity.node_affinity or _Affinity()
    long_running = spec.containers + [each for each in spec.init_containers if each.is_sidecar]
    shape = Shape(
        requests=requests,
        scored=scored,
        node_selector=equal_to(spec.node_selector),
        node_terms=node_terms(for_nodes.required),
        node_preferences=tuple((each.weight, node_term(each.preference)) for each in for_nodes.preferred),
        tolerations=tuple(spec.tolerations),
        host_ports=tuple(
            HostPort(port.host_port, port.protocol or "TCP", port.hostIP or "0.0.0.0")
            for container in long_running
            for port in container.ports
            if port.host_port > 0
        ),
        disks=disks,
        pod_terms=tuple(_pod_terms(affinity)),
        spreads=tuple(map(_spread, spec.topology_spread_constraints)),
        images=tuple(_tagged(container.image) for container in spec.init_containers + spec.containers),
        wishes=wishes,
        numa=needs.numa,
        node_manager=needs.node_manager,
        unsupported=unsupported or needs.unsupported,
    )
    too_much = excess(shape_counts(shape))
    return _refused(shape, too_much) if too_much else shape


def _refused(shape: Shape, too_much: str) -> Shape:
    """Such a pod can be bound by others, so keep all that it takes of a node or forbids its neighbours."""
    return Shape(
        shape.requests,
        shape.scored,
        host_ports=shape.host_ports,
        disks=shape.disks,
        pod_terms=tuple(term for term in shape.pod_terms if term.kind == "repel"),
        wishes=shape.wishes,
        numa=shape.numa,
        node_manager=shape.node_manager,
        unsupported=too_much,
    )


def _pod_terms(affinity: _Affinities) -> Iterator[PodTerm]:
    attraction, repulsion = affinity.pod_affinity or _Affinity(), affinity.pod_anti_affinity or _Affinity()
    yield from (_pod_term("attract", term) for term in attraction.required or ())
    yield from (_pod_term("repel", term) for term in repulsion.required or ())
    yield from (_pod_term("prefer", each.pod_affinity_term, each.weight) for each in attraction.preferred)
    yield from (_pod_term("prefer", each.pod_affinity_term, -each.weight) for each in repulsion.preferred)


def _pod_term(
    kind: Literal["attract", "repel", "prefer"], term: _PodAffinityTerm, weight: int = 0
) -> PodTerm:
    # The API server has already folded matchLabelKeys and mismatchLabelKeys into the selector.
    reach = None if term.namespace_selector is None else label_selector(term.namespace_selector)
    selector = label_selector(term.label_selector)
    return PodTerm(kind, term.topology_key, selector, tuple(term.namespaces), reach, weight)


def _spread(constraint: _SpreadConstraint) -> Spread:
    return Spread(
        topology_key=constraint.topology_key,
        max_skew=constraint.max_skew,
        selector=label_selector(constraint.label_selector),
        required=constraint.when_unsatisfiable == "DoNotSchedule",
        min_domains=constraint.min_domains,
        honor_affinity=constraint.node_affinity_policy == "Honor",
        honor_taints=constraint.node_taints_policy == "Honor",
        match_label_keys=tuple(constraint.match_label_keys),
    )


def _tagged(image: str) -> str:
    return image if image.rfind(":") > image.rfind("/") else f"{image}:latest"
