"""The parts of API objects that several kinds share.

Only declared fields are decoded. Environment variables, commands and the like never become Python objects.
"""

from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import urlencode

from msgspec import Raw, Struct

from bayplan.model.selectors import NOTHING, NodeTerm, Requirement, Selector, equal_to
from bayplan.model.timestamps import timestamp


class Collection(NamedTuple):
    path: str
    field_selector: str = ""
    label_selector: str = ""

    def url(self, **query: object) -> str:
        selectors = {"fieldSelector": self.field_selector, "labelSelector": self.label_selector}
        return f"{self.path}?{urlencode(selectors | query)}"


class Part(Struct, rename="camel", omit_defaults=True, gc=False):
    """A piece of an API object, named as Python would."""


class Owner(Part):
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class Metadata(Part):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: list[Owner] = []

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    @property
    def controller(self) -> Owner | None:
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return None

    @property
    def owner(self) -> str:
        """The controller as `Kind/name`, or ""."""
        controller = self.controller
        return f"{controller.kind}/{controller.name}" if controller else ""


class Object(Part):
    metadata: Metadata


class Expression(Part):
    key: str
    operator: str
    values: list[str] = []


class LabelSelector(Part):
    match_labels: dict[str, str] = {}
    match_expressions: list[Expression] = []


class NodeSelectorTerm(Part):
    match_expressions: list[Expression] = []
    match_fields: list[Expression] = []


class NodeSelector(Part):
    node_selector_terms: list[NodeSelectorTerm] | None = None


type RawJson = bytes | Raw
# One object's key, and its record for each table of its kind. None means that there is no record.
type Reduced = tuple[str, tuple[Any, ...]]


def unix_time(moment: datetime | None) -> int:
    return int(moment.timestamp()) if moment else 0


def condition(
    type: str, holds: bool, reason: str, message: str, generation: int, since: float
) -> dict[str, Any]:
    return {
        "type": type,
        "status": str(holds),
        "reason": reason,
        "message": message,
        "observedGeneration": generation,
        "lastTransitionTime": timestamp(since),
    }


def requirements(expressions: list[Expression]) -> Selector:
    return tuple(Requirement(each.key, each.operator, tuple(each.values)) for each in expressions)


def label_selector(selector: LabelSelector | None) -> Selector:
    if selector is None:
        return NOTHING
    return equal_to(selector.match_labels) + requirements(selector.match_expressions)


def node_term(term: NodeSelectorTerm) -> NodeTerm:
    for field in term.match_fields:
        if field.key != "metadata.name" or field.operator not in ("In", "NotIn") or len(field.values) != 1:
            return NodeTerm()
    return NodeTerm(requirements(term.match_expressions), requirements(term.match_fields))


def node_terms(selector: NodeSelector | None) -> tuple[NodeTerm, ...] | None:
    return None if selector is None else tuple(map(node_term, selector.node_selector_terms or ()))


class ClusterPosition(NamedTuple):
    identity: str  # What tells this cluster from any other.
    version: str

    def is_past(self, earlier: ClusterPosition) -> bool | None:
        """False for another cluster or one restored from a backup. None if versions do not compare."""
        if self.identity != earlier.identity:
            return False
        are_numbers = self.version.isdecimal() and earlier.version.isdecimal()
        return int(self.version) >= int(earlier.version) if are_numbers else None
