"""A PodDisruptionBudget, reduced to its record."""

import msgspec

from bayplan.kube.objects import LabelSelector, Object, Part, RawJson, Reduced, label_selector
from bayplan.model.facts import Budget


class _Spec(Part):
    selector: LabelSelector | None = None


class _Status(Part):
    observed_generation: int = 0
    disruptions_allowed: int = 0
    disrupted_pods: dict[str, str] = {}


class _Budget(Object):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


def reduce_budget(raw: RawJson) -> Reduced:
    budget = msgspec.json.decode(raw, type=_Budget)
    status = budget.status
    # The Eviction API refuses everything until the controller has seen the current spec.
    allowed = status.disruptions_allowed if status.observed_generation >= budget.metadata.generation else 0
    record = Budget(label_selector(budget.spec.selector), allowed, frozenset(status.disrupted_pods))
    return budget.metadata.key, (record,)
