"""Disruption budgets, and our evictions that their status may not show yet."""

from itertools import islice

from bayplan.cluster.multimap import Multimap
from bayplan.model.decisions import Eviction
from bayplan.model.facts import Budget, Pod
from bayplan.model.selectors import SelectorIndex

_MAX_REMEMBERED = 65_536


class Budgets:
    def __init__(self) -> None:
        self._records: dict[str, Budget] = {}
        self._index = SelectorIndex[str]()
        self._covering: dict[tuple[str, str], tuple[str, ...]] = {}
        self._evicting = Multimap[str, str]()

    def change(self, key: str, old: Budget | None, new: Budget | None) -> None:
        namespace = key.partition("/")[0]
        if old:
            del self._records[key]
            self._index.remove(namespace, old.selector, key)
        if new:
            self._records[key] = new
            self._index.add(namespace, new.selector, key)
        if not (old and new and old.selector == new.selector):
            self._covering.clear()

    def charge(self, eviction: Eviction, sign: int) -> None:
        if eviction.budget:
            self._evicting.change(eviction.budget, eviction.name, sign)

    def covering(self, pod: Pod) -> tuple[str, ...]:
        """Return the budgets that select a pod, up to the two that rule out its eviction."""
        key = (pod.namespace, pod.labels)
        if key not in self._covering:
            if len(self._covering) >= _MAX_REMEMBERED:
                self._covering.clear()
            self._covering[key] = tuple(islice(self._index.matching(*key), 2))
        return self._covering[key]

    def allowance(self, key: str) -> int:
        budget = self._records[key]
        return budget.allowed - len(self._evicting.of(key).keys() - budget.disrupted)
