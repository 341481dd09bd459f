"""MCAD's SchedulingSpec, which makes a gang of the pods of its own controller."""

import msgspec

from bayplan.kube.groups.dialect import Dialect
from bayplan.kube.objects import Part, RawJson
from bayplan.model.groups import Group, Wishes
from bayplan.model.selectors import NodeTerm, equal_to


class _Spec(Part):
    min_available: int = 0
    node_selector: dict[str, str] | None = None


def _read(raw: RawJson) -> Group:
    spec = msgspec.json.decode(raw, type=_Spec)
    terms = (NodeTerm(equal_to(spec.node_selector)),) if spec.node_selector else None
    return Group(Wishes(size=spec.min_available), node_terms=terms)


DIALECT = Dialect("mcad", "workload.codeflare.dev", "v1beta1", "SchedulingSpec", _read, by_owner=True)
