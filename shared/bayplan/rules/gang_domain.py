"""A gang's domain: its members stay in one pool of their class and one domain of each required key.

The first member to be placed settles which. Preferred keys draw the others to where members are already.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from bayplan.cluster.columns import Floats, Ints, Rows, Values
from bayplan.cluster.gang import Gang
from bayplan.cluster.neighbours import Tally
from bayplan.cluster.news import Change
from bayplan.cluster.nodes import POOL_KEY
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod
from bayplan.model.groups import NODE_CLASS
from bayplan.model.selectors import Requirement, equal_to
from bayplan.model.shape import Shape
from bayplan.rules.base import Check, Preference, Rule, only
from bayplan.rules.node_affinity import nodes_matching

WEIGHT = 10  # More than all other scores together.


def domain_checks(cluster: Cluster, gang: Gang, *, is_settled: bool = True) -> Iterator[Check]:
    """Unless `is_settled`, any domain will do, wherever room is held for the gang."""
    nodes, terms = cluster.nodes, gang.terms
    if terms.node_terms is not None:
        matching = nodes_matching(cluster, terms.node_terms)
        yield only("node(s) didn't match the group's node selector", matching)
    for key in terms.required:
        if key == POOL_KEY:
            wanted, lack = equal_to({NODE_CLASS: terms.node_class}), f"weren't of class {terms.node_class}"
        else:
            wanted, lack = (Requirement(key, "Exists"),), f"didn't have the label {key}"
        yield only(f"node(s) {lack}", cluster.memo(("selected", wanted), partial(nodes.selected, wanted)))
        if is_settled:
            yield _together("pool" if key == POOL_KEY else key, cluster.gangs.tally(gang, key))


def _together(domain: str, tally: Tally) -> Check:
    def passes(rows: Rows) -> Values:
        return (tally.counts[tally.domain_of[rows]] > 0) | (not np.count_nonzero(tally.counts))

    return Check(f"node(s) were outside the gang's {domain}", passes, Change.PODS, tallies=(tally,))


def _checks(cluster: Cluster, pod: Pod, _: Shape) -> Iterator[Check]:
    if gang := cluster.gangs.of(pod):
        yield from domain_checks(cluster, gang)


def _preferences(cluster: Cluster, pod: Pod, _: Shape) -> Iterator[Preference]:
    if not (gang := cluster.gangs.of(pod)) or not gang.terms.preferred:
        return
    tallies = [cluster.gangs.tally(gang, key) for key in gang.terms.preferred]

    def score(rows: Ints) -> Floats:
        points = np.zeros(len(rows))
        for tally in tallies:
            points += (WEIGHT * 100.0 * (tally.counts > 0)).take(tally.domain_of.take(rows))
        return points

    yield score


RULE = Rule(pod_checks=_checks, preferences=_preferences)
