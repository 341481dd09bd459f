"""Topology spread: hard constraints bound the skew between domains; soft ones favour emptier domains."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from bayplan.cluster.columns import Floats, Ints, Mask, Rows, Values
from bayplan.cluster.neighbours import Match, Tally
from bayplan.cluster.news import Change
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod
from bayplan.model.selectors import NOTHING, Requirement, Selector, equal_to, selects, unpack_labels
from bayplan.model.shape import Shape, Spread
from bayplan.rules import launcher, node_affinity, taints
from bayplan.rules.base import Check, Preference, Rule, only

WEIGHT = 2
HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
_REASON = "node(s) didn't match pod topology spread constraints"


def default_selector(cluster: Cluster, pod: Pod) -> Selector:
    """Select the pod's peers: those that its Services and its controller all select."""
    kind, _, name = pod.owner.partition("/")
    controllers = {
        "ReplicaSet": cluster.replica_sets,
        "StatefulSet": cluster.stateful_sets,
        "ReplicationController": cluster.replication_controllers,
    }
    sets = [cluster.services[key] for key in cluster.service_index.matching(pod.namespace, pod.labels)]
    if controller := controllers.get(kind, {}).get(f"{pod.namespace}/{name}"):
        sets.append(controller)
    return tuple(dict.fromkeys(requirement for each in sets for requirement in each.selector))


def _constraints(pod: Pod, shape: Shape, required: bool) -> list[Spread]:
    def with_own_labels(spread: Spread) -> Spread:
        labels = unpack_labels(pod.labels)
        own = equal_to({key: labels[key] for key in spread.match_label_keys if key in labels})
        return replace(spread, selector=spread.selector + own)

    return [with_own_labels(spread) for spread in shape.spreads if spread.required == required]


def _having(cluster: Cluster, spreads: Sequence[Spread]) -> Mask:
    keys = tuple(Requirement(spread.topology_key, "Exists") for spread in spreads)
    return cluster.memo(("having", keys), lambda: cluster.nodes.selected(keys))


def _counted(cluster: Cluster, shape: Shape, spread: Spread, candidates: Mask) -> Mask:
    """Apply the constraint's node inclusion policies."""
    for honoured, rule in (
        (True, launcher.able),
        (spread.honor_affinity, node_affinity.selected),
        (spread.honor_taints, taints.tolerated),
    ):
        if honoured and (allowed := rule(cluster, shape)) is not None:
            candidates = candidates & allowed
    return candidates


def _tally(cluster: Cluster, pod: Pod, spread: Spread, counted: Mask) -> Tally:
    match = Match(spread.selector or NOTHING, (pod.namespace,))  # Here an empty selector counts no pod.
    return cluster.neighbours.tally((match,), spread.topology_key, counted, terminating=False)


def _checks(cluster: Cluster, pod: Pod, shape: Shape) -> Iterator[Check]:
    spreads = _constraints(pod, shape, required=True)
    for spread in spreads:
        yield only(f"{_REASON} (missing required label)", _having(cluster, [spread]))
        yield _skew_check(cluster, pod, spread, _counted(cluster, shape, spread, _having(cluster, spreads)))


def _skew_check(cluster: Cluster, pod: Pod, spread: Spread, counted: Mask) -> Check:
    tally = _tally(cluster, pod, spread, counted)
    domains = np.bincount(tally.domain_of[counted]).nonzero()[0]
    allowance = spread.max_skew - selects(spread.selector, pod.labels)

    def passes(rows: Rows) -> Values:
        # A pod for which room is held may come or not, so it counts against its domain only.
        lowest = (tally.counts - tally.held).take(domains).min() if len(domains) >= spread.min_domains else 0
        return tally.counts[tally.domain_of[rows]] <= lowest + allowance

    return Check(_REASON, passes, Change.PODS, evictable=True, tallies=(tally,))


def _preferences(cluster: Cluster, pod: Pod, shape: Shape) -> Iterator[Preference]:
    if shape.spreads:
        if spreads := _constraints(pod, shape, required=False):
            yield _evenness(cluster, pod, shape, spreads, _having(cluster, spreads))
    elif selector := default_selector(cluster, pod):
        defaults = [Spread(HOSTNAME, 3, selector), Spread(ZONE, 5, selector)]
        yield _evenness(cluster, pod, shape, defaults, cluster.nodes.present)


def _evenness(cluster: Cluster, pod: Pod, shape: Shape, spreads: list[Spread], scored: Mask) -> Preference:
    tallies = [_tally(cluster, pod, spread, _counted(cluster, shape, spread, scored)) for spread in spreads]
    all_scored = np.array_equal(scored, cluster.nodes.present)

    def points(rows: Ints) -> Floats:
        raw = np.full(len(rows), 0.5)
        for spread, tally in zip(spreads, tallies, strict=True):
            domains = tally.domain_of.take(rows)
            in_play = len(rows) if spread.topology_key == HOSTNAME else np.count_nonzero(np.bincount(domains))
            cost = tally.counts * math.log(in_play + 2) + (spread.max_skew - 1)
            cost[0] = 0  # Under the defaults, a node without the key skips that constraint.
            raw += cost.take(domains)
        np.floor(raw, out=raw)
        if not (most := raw.max(initial=0)):
            return np.full(len(rows), WEIGHT * 100.0)
        weighted: Floats = WEIGHT * np.floor(100 * (most + raw.min() - raw) / most)
        return weighted

    def points_or_zero(rows: Ints) -> Floats:
        result, labelled = np.zeros(len(rows)), scored.take(rows)
        result[labelled] = points(rows[labelled])
        return result

    return points if all_scored else points_or_zero


RULE = Rule(pod_checks=_checks, preferences=_preferences)
