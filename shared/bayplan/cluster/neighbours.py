"""Who runs where: pod counts per topology domain, kept up to date as pods come and go.

Placed pods are grouped twice: into cohorts by their labels, and by each affinity term they carry.
A tally is made on first use from the groups that it counts, and those groups then keep it current.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from bayplan.cluster.columns import Ints, Mask
from bayplan.cluster.nodes import NodeTable
from bayplan.cluster.seat import Seat
from bayplan.model.facts import Namespace, Pod
from bayplan.model.selectors import Selector, SelectorIndex, required_pair, selects
from bayplan.model.shape import PodTerm, Shape


class Match(NamedTuple):
    """The pods that a selector picks in the listed namespaces and those a namespace selector picks."""

    selector: Selector
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None = None

    @staticmethod
    def of(term: PodTerm) -> Match:
        return Match(term.selector, term.namespaces, term.namespace_selector)

    @property
    def scope(self) -> str:
        return self.namespaces[0] if len(self.namespaces) == 1 and self.namespace_selector is None else ""


class Tally:
    """Pods per domain of one topology key. Slot 0, for nodes without the key, stays at zero."""

    def __init__(self, nodes: NodeTable, topology_key: str, counted: Mask | None = None) -> None:
        label = nodes.label(topology_key)
        self.domain_of: Ints = label.codes
        self.counts: Ints = np.zeros(len(label.values), np.int64)
        self.held: Ints = np.zeros_like(self.counts)  # Those of `counts` for which room is only held.
        self.on_row = np.zeros(nodes.size, np.int32)
        self.version = 0
        self._slot_of = label.codes if counted is None else label.codes * counted

    def add(self, row: int, pods: int, held: bool) -> None:
        if slot := self._slot_of[row]:
            self.version += 1
            self.counts[slot] += pods
            self.on_row[row] += pods
            if held:
                self.held[slot] += pods


class _Group:
    __slots__ = ("held", "rows", "tallies")

    def __init__(self, held: bool = False) -> None:
        self.held = held
        self.rows: dict[int, int] = {}
        self.tallies: list[Tally] = []

    def change(self, row: int, sign: int) -> None:
        if count := self.rows.get(row, 0) + sign:
            self.rows[row] = count
        else:
            del self.rows[row]
        for tally in self.tallies:
            tally.add(row, sign, self.held)

    def feed(self, tally: Tally) -> None:
        self.tallies.append(tally)
        for row, pods in self.rows.items():
            tally.add(row, pods, self.held)


type _CohortKey = tuple[str, bool, bool]  # Labels, terminating, held.


class _Query(NamedTuple):
    tally: Tally
    matches: tuple[Match, ...]
    count_terminating: bool


def in_namespace(term: PodTerm, namespace: str) -> PodTerm:
    """A term that names no namespace means that of the pod which carries it."""
    unset = not term.namespaces and term.namespace_selector is None
    return replace(term, namespaces=(namespace,)) if unset else term


class Neighbours:
    def __init__(self, nodes: NodeTable, namespaces: dict[str, Namespace]) -> None:
        self.terms_version = 0  # Changes with the set of terms that placed pods carry.
        self.compared = 0  # A meter of the selectors that were tried.
        self._nodes = nodes
        self._namespaces = namespaces
        self._cohorts: dict[str, dict[_CohortKey, _Group]] = {}
        self._unsorted = defaultdict[str, list[Pod]](list)
        self._carriers: dict[PodTerm, _Group] = {}
        self._terms = SelectorIndex[PodTerm]()
        self._tallies: dict[Hashable, Tally] = {}
        self._carried: dict[frozenset[_Group], Tally] = {}
        self._queries = SelectorIndex[_Query]()
        self._feeding: set[_Group] = set()

    @property
    def tally_count(self) -> int:
        return max(len(self._tallies), len(self._carried))

    def change(self, seat: Seat, row: int, shape: Shape, sign: int) -> None:
        if self._unsorted:
            self.sort_in([seat.namespace])
        self._change_cohort(seat.namespace, (seat.labels, seat.terminating, seat.held), row, sign)
        for term in shape.pod_terms:
            self._change_carriers(in_namespace(term, seat.namespace), row, sign)

    def add_crowd(self, pods: list[Pod], shapes: Mapping[str, Shape]) -> None:
        """They join their cohorts only when their namespace is next looked at."""
        terms = {key: shape.pod_terms for key, shape in shapes.items() if shape.pod_terms}
        for pod in pods:
            self._unsorted[pod.namespace].append(pod)
            for term in terms.get(pod.shape, ()):
                self._change_carriers(in_namespace(term, pod.namespace), self._nodes.rows[pod.node], 1)
        if self._tallies:
            self.sort_in()

    def sort_in(self, namespaces: Iterable[str] = ()) -> None:
        """Put the crowds of these namespaces, or of all, in their cohorts."""
        for namespace in list(namespaces or self._unsorted):
            for pod in self._unsorted.pop(namespace, ()):
                self._change_cohort(namespace, (pod.labels, False, False), self._nodes.rows[pod.node], 1)

    def picks(self, match: Match, namespace: str, labels: str) -> bool:
        return self._reaches(match, namespace) and selects(match.selector, labels)

    def tally(
        self, matches: tuple[Match, ...], topology_key: str, counted: Mask | None = None, *, terminating: bool
    ) -> Tally:
        """Count the pods that satisfy all of `matches`, on the `counted` nodes."""
        key = (
            matches,
            topology_key,
            terminating,
            None if counted is None else np.packbits(counted).tobytes(),
        )
        if not (tally := self._tallies.get(key)):
            self.sort_in([matches[0].scope] if matches[0].scope else ())
            tally = self._tallies[key] = Tally(self._nodes, topology_key, counted)
            query, first = _Query(tally, matches, terminating), matches[0]
            self._queries.add(first.scope, first.selector, query)
            pair = required_pair(first.selector)
            for namespace in [first.scope] if first.scope else self._cohorts:
                for cohort_key, cohort in self._cohorts.get(namespace, {}).items():
                    if pair in cohort_key[0]:
                        self._offer(query, namespace, cohort_key, cohort)
        return tally

    def terms_picking(self, namespace: str, labels: str, *, repel: bool) -> Iterator[tuple[PodTerm, Tally]]:
        """Yield the terms of placed pods that repel such a pod, or else score it, with their carriers.

        Terms of one effect come as one, with one tally, so that their number costs no columns.
        """
        alike = defaultdict[Hashable, list[PodTerm]](list)
        for term in self._terms.matching(namespace, labels):
            self.compared += 1
            is_felt = (term.kind == "repel") == repel and self._nodes.label(term.topology_key).code_of
            if is_felt and self._reaches(Match.of(term), namespace):
                alike[term.kind, term.topology_key, term.weight].append(term)
        for terms in alike.values():
            groups = frozenset(self._carriers[term] for term in terms)
            if not (tally := self._carried.get(groups)):
                tally = self._carried[groups] = Tally(self._nodes, terms[0].topology_key)
                self._feeding |= groups
                for carriers in groups:
                    carriers.feed(tally)
            yield terms[0], tally

    def may_repel(self, namespace: str, labels: str) -> bool:
        """Whether a placed pod could repel such a pod, depending on the labels of its namespace."""
        terms = self._terms.matching(namespace, labels)
        return any(term.kind == "repel" and term.namespace_selector for term in terms)

    def drop_tallies(self) -> None:
        for tally in (*self._tallies.values(), *self._carried.values()):
            tally.version += 1  # It is no longer kept, so whoever watches it must assume that it changed.
        for group in self._feeding:
            group.tallies.clear()
        self._feeding.clear()
        self._tallies.clear()
        self._carried.clear()
        self._queries = SelectorIndex()

    def _reaches(self, match: Match, namespace: str) -> bool:
        if namespace in match.namespaces:
            return True
        labels = self._namespaces.get(namespace, Namespace()).labels
        return match.namespace_selector is not None and selects(match.namespace_selector, labels)

    def _offer(self, query: _Query, namespace: str, key: _CohortKey, cohort: _Group) -> None:
        labels, terminating, _ = key
        self.compared += len(query.matches)
        if (query.count_terminating or not terminating) and all(
            self.picks(match, namespace, labels) for match in query.matches
        ):
            cohort.feed(query.tally)
            self._feeding.add(cohort)

    def _change_cohort(self, namespace: str, key: _CohortKey, row: int, sign: int) -> None:
        cohorts = self._cohorts.get(namespace) or self._cohorts.setdefault(namespace, {})
        if not (cohort := cohorts.get(key)):
            cohort = cohorts[key] = _Group(held=key[2])
            for query in self._queries.matching(namespace, key[0]) if self._tallies else ():
                self._offer(query, namespace, key, cohort)
        cohort.change(row, sign)
        if not cohort.rows:
            self._feeding.discard(cohorts.pop(key))
            if not cohorts:
                del self._cohorts[namespace]

    def _change_carriers(self, term: PodTerm, row: int, sign: int) -> None:
        if not (carriers := self._carriers.get(term)):
            carriers = self._carriers[term] = _Group()
            self._terms.add(Match.of(term).scope, term.selector, term)
            self.terms_version += 1
        carriers.change(row, sign)
        if not carriers.rows:
            self._feeding.discard(self._carriers.pop(term))
            self._terms.remove(Match.of(term).scope, term.selector, term)
            self.terms_version += 1
