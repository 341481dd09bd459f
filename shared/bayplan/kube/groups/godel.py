"""Gödel's PodGroup."""

import msgspec

from bayplan.kube.groups.dialect import Dialect, View, members, pod_counts
from bayplan.kube.objects import NodeSelector, Part, RawJson, node_terms
from bayplan.kube.wishes import topology_keys
from bayplan.model.groups import Group, GroupStatus, Progress, Wishes


class _Term(Part):
    topology_key: str = ""


class _Terms(Part):
    required: list[_Term] = []
    preferred: list[_Term] = []
    node_selector: NodeSelector | None = None


class _Affinity(Part):
    pod_group_affinity: _Terms = msgspec.field(default_factory=_Terms)
    pod_group_anti_affinity: _Terms = msgspec.field(default_factory=_Terms)


class _Spec(Part):
    min_member: int = 0
    schedule_timeout_seconds: int = 300
    affinity: _Affinity = msgspec.field(default_factory=_Affinity)


def _read(raw: RawJson) -> Group:
    spec = msgspec.json.decode(raw, type=_Spec)
    terms = spec.affinity.pod_group_affinity
    repels = any(term.topology_key for term in spec.affinity.pod_group_anti_affinity.required)
    wishes = Wishes(
        size=spec.min_member,
        required=_keys(terms.required),
        preferred=_keys(terms.preferred)[::-1],  # In Gödel, each term divides the domains of the one before.
        problem="a required podGroupAntiAffinity is not supported" if repels else "",
    )
    timeout = max(spec.schedule_timeout_seconds, 0)
    return Group(wishes, timeout=timeout, node_terms=node_terms(terms.node_selector))


def _keys(terms: list[_Term]) -> tuple[str, ...]:
    return topology_keys("podGroupAffinity", (term.topology_key for term in terms))


def _view(shown: GroupStatus, progress: Progress) -> View:
    """Scheduled is final, as in Gödel. Timeout is not, because Bayplan keeps trying."""
    counts = {"pending": progress.pending, **pod_counts(progress)}
    if progress.started or shown.phase == "Scheduled":
        return View("Scheduled", counts, "Scheduled", "Enough members were placed.", {"phase": "Scheduled"})
    phase = "PreScheduling" if members(progress) >= progress.minimum else "Pending"
    if progress.timed_out:
        phase = "Timeout"
    return View(phase, counts, progress.reason or phase, progress.message, {"phase": phase})


DIALECT = Dialect(
    "godel",
    "scheduling.godel.kubewharf.io",
    "v1alpha1",
    "PodGroup",
    _read,
    _view,
    pod_keys=("godel.bytedance.com/pod-group-name",),
    has_conditions=True,
    has_status_subresource=True,
)
