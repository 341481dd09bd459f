"""Inter-pod affinity and anti-affinity: the pod's own terms, and those of placed pods that pick it."""

from collections.abc import Iterator

import numpy as np

from bayplan.cluster.columns import Floats, Ints, Rows, Values
from bayplan.cluster.neighbours import Match, Tally, in_namespace
from bayplan.cluster.news import Change
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod
from bayplan.model.shape import PodTerm, Shape
from bayplan.rules.base import Check, Preference, RefusedError, Rule

WEIGHT = 2
_REQUIRED_TERM_WEIGHT = 1  # What a placed pod's required affinity adds to its domain.


def _own_terms(pod: Pod, shape: Shape, kind: str) -> list[PodTerm]:
    return [in_namespace(term, pod.namespace) for term in shape.pod_terms if term.kind == kind]


def _tally(cluster: Cluster, term: PodTerm) -> Tally:
    return cluster.neighbours.tally((Match.of(term),), term.topology_key, terminating=True)


def _checks(cluster: Cluster, pod: Pod, shape: Shape) -> Iterator[Check]:
    neighbours = cluster.neighbours
    if pod.namespace not in cluster.namespaces and neighbours.may_repel(pod.namespace, pod.labels):
        raise RefusedError(f'namespace "{pod.namespace}" not found')
    if attracting := _own_terms(pod, shape, "attract"):
        yield _attraction(cluster, pod, attracting)
    for term in _own_terms(pod, shape, "repel"):
        yield _repulsion("node(s) didn't match pod anti-affinity rules", _tally(cluster, term))
    for _, carriers in neighbours.terms_picking(pod.namespace, pod.labels, repel=True):
        yield _repulsion("node(s) didn't satisfy existing pods anti-affinity rules", carriers)


def _attraction(cluster: Cluster, pod: Pod, terms: list[PodTerm]) -> Check:
    matches = tuple(Match.of(term) for term in terms)  # A placed pod counts only if it matches them all.
    tallies = [cluster.neighbours.tally(matches, term.topology_key, terminating=True) for term in terms]
    attracts_itself = all(cluster.neighbours.picks(match, pod.namespace, pod.labels) for match in matches)

    def passes(rows: Rows) -> Values:
        there = [tally.counts - tally.held for tally in tallies]
        # The first of a set of pods that want each other may start anywhere that has the keys.
        is_first = attracts_itself and not any(counts.any() for counts in there)
        allowed: Values = np.True_
        for tally, counts in zip(tallies, there, strict=True):
            domains = tally.domain_of[rows]
            allowed = allowed & ((domains if is_first else counts[domains]) > 0)
        return allowed

    return Check("node(s) didn't match pod affinity rules", passes, Change.PODS, tallies=tuple(tallies))


def _repulsion(reason: str, tally: Tally) -> Check:
    def passes(rows: Rows) -> Values:
        return tally.counts[tally.domain_of[rows]] == 0

    return Check(reason, passes, Change.PODS, evictable=True, tallies=(tally,))


def _preferences(cluster: Cluster, pod: Pod, shape: Shape) -> Iterator[Preference]:
    pulls = [(term.weight, _tally(cluster, term)) for term in _own_terms(pod, shape, "prefer")]
    for term, carriers in cluster.neighbours.terms_picking(pod.namespace, pod.labels, repel=False):
        pulls.append((term.weight if term.kind == "prefer" else _REQUIRED_TERM_WEIGHT, carriers))

    def score(rows: Ints) -> Floats:
        raw = np.zeros(len(rows))
        for weight, tally in pulls:
            raw += weight * tally.counts.take(tally.domain_of.take(rows))
        raw -= raw.min()
        points: Floats = WEIGHT * np.floor(100 * (raw / max(raw.max(), 1)))
        return points

    if pulls:
        yield score


RULE = Rule(pod_checks=_checks, preferences=_preferences)
