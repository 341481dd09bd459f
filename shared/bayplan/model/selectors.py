"""Label sets and label selectors."""

import re
from collections.abc import Hashable, Iterator, Mapping

from bayplan.model.base import Record
from bayplan.model.caches import cache_by_text

_INTEGER = re.compile(r"([+-]?)0*([0-9]{1,19})")


class Requirement(Record, frozen=True, array_like=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        """`value` is None where the label is absent. An unknown operator accepts nothing."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if value is not None and len(self.values) == 1:
                have, bound = _int64(value), _int64(self.values[0])
                if have is not None and bound is not None:
                    return have > bound if self.operator == "Gt" else have < bound
        return False


type Selector = tuple[Requirement, ...]
NOTHING: Selector = (Requirement("", "In"),)


class NodeTerm(Record, frozen=True):
    """Matches a node whose labels and whose name both pass. An empty term matches none."""

    labels: Selector = ()
    names: Selector = ()


def _int64(text: str) -> int | None:
    if not (match := _INTEGER.fullmatch(text)):
        return None
    number = int(match[1] + match[2])  # Without the zeros, of which `int` takes only so many.
    return number if -(2**63) <= number < 2**63 else None


def equal_to(labels: Mapping[str, str]) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items()))


def pack_labels(labels: Mapping[str, str]) -> str:
    """Write labels as `a=1,b=2`, a string that many pods can share. No label contains `,` or `=`."""
    return ",".join([f"{key}={value}" for key, value in sorted(labels.items())])


@cache_by_text
def unpack_labels(labels: str) -> Mapping[str, str]:
    return dict(pair.partition("=")[::2] for pair in labels.split(",") if pair)


def selects(selector: Selector, labels: str) -> bool:
    values = unpack_labels(labels)
    return all(requirement.accepts(values.get(requirement.key)) for requirement in selector)


def required_pair(selector: Selector) -> str:
    """Return a `key=value` that every match carries, or "" if there is none.

    Of several, the longest value is the likeliest to be rare.
    """
    exact = [each for each in selector if each.operator == "In" and len(each.values) == 1]
    if not exact:
        return ""
    rarest = max(exact, key=lambda each: len(each.values[0]))
    return f"{rarest.key}={rarest.values[0]}"


class SelectorIndex[Item: Hashable]:
    """Finds the selectors that match a label set without trying them all.

    A scope is a namespace, or "" for a selector that reaches into all of them.
    """

    def __init__(self) -> None:
        self._buckets: dict[tuple[str, str], dict[Item, Selector]] = {}

    def add(self, scope: str, selector: Selector, item: Item) -> None:
        self._buckets.setdefault((scope, required_pair(selector)), {})[item] = selector

    def remove(self, scope: str, selector: Selector, item: Item) -> None:
        key = (scope, required_pair(selector))
        del self._buckets[key][item]
        if not self._buckets[key]:
            del self._buckets[key]

    def matching(self, namespace: str, labels: str) -> Iterator[Item]:
        if not self._buckets:
            return
        for pair in ("", *labels.split(",")) if labels else ("",):
            for scope in (namespace, ""):
                if bucket := self._buckets.get((scope, pair)):
                    yield from (item for item, selector in bucket.items() if selects(selector, labels))
