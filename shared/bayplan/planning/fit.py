"""Fit: the rules, prepared for one kind of pod. Workers, the binder and explanations all ask it."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayplan.cluster.columns import ALL, Ints, Mask, Rows, Values
from bayplan.cluster.neighbours import Tally
from bayplan.cluster.news import Change
from bayplan.cluster.state import Cluster
from bayplan.model.decisions import Assumption
from bayplan.model.facts import Pod, Wait
from bayplan.rules.base import Check, Preference, RefusedError
from bayplan.rules.registry import RULES

MAX_FITS = 2048
_GATED = [rule for rule in RULES if rule.gate]


def fit_key(cluster: Cluster, pod: Pod) -> tuple[Hashable, ...]:
    """Pods with equal keys get the same answer from every rule. The shape comes first."""
    labels = cluster.read_labels.of(pod.labels)
    return (pod.shape, pod.namespace, labels, pod.owner, pod.gang, pod.queue, pod.volumes, pod.device_claims)


def passing(checks: Sequence[Check], rows: Rows, allowed: Values) -> Values:
    for check in checks:
        allowed = allowed & check.passes(rows)
    return allowed


def _evictable(check: Check, rows: Rows) -> Values:
    return check.evictable()[rows] if callable(check.evictable) else check.evictable


class ShapeFit:
    """The checks that read nothing but the node in question."""

    def __init__(self, cluster: Cluster, shape_id: str) -> None:
        shape = cluster.shapes[shape_id]
        self._nodes, self._present = cluster.nodes, cluster.nodes.present
        self._possible = (-1, self._present)
        self.requests = shape.requests
        self.copies: dict[Hashable, tuple[int, Ints]] = {}  # These two are for `bounds` to fill.
        self.most: dict[Hashable, tuple[int, int]] = {}
        self.checks = [c for rule in RULES if rule.shape_checks for c in rule.shape_checks(cluster, shape)]
        self.reserving = [check for check in self.checks if check.reserve]

    def allows(self, rows: Rows) -> Values:
        return passing(self.checks, rows, self._present[rows])

    @property
    def possible(self) -> Mask:
        """The nodes that would take the shape if they were empty."""
        if self._possible[0] != self._nodes.resizes:
            self._possible = (self._nodes.resizes, self._find_possible())
        return self._possible[1]

    def _find_possible(self) -> Mask:
        possible = self._present.copy()
        for check in self.checks:
            if check.cure != Change.ROOM:
                possible &= check.passes(ALL)
            elif callable(check.evictable):
                possible &= check.evictable()
        return possible


class Diagnosis(NamedTuple):
    """Why no node takes a pod, and what could change that."""

    wait: Wait
    cures: set[Change]
    tallies: list[Tally]
    evictable: Mask  # The nodes whose refusal eviction might cure.


def summary(nodes: int, reasons: Counter[str]) -> str:
    """Word counts of nodes as kube-scheduler does, down to sorting them as text."""
    listed = ", ".join(sorted(f"{count} {reason}" for reason, count in reasons.items() if count))
    return f"0/{nodes} nodes are available: {listed}."


class Fit:
    def __init__(self, fits: Fits, pod: Pod) -> None:
        self._cluster = cluster = fits.cluster
        self._pod = pod
        self.refusal: RefusedError | None = None
        self.local: ShapeFit | None = None
        self.wide: list[Check] = []  # The checks that read more than the node in question.
        shape = cluster.shapes[pod.shape]
        self.gates = [gate for rule in _GATED if rule.gate and (gate := rule.gate(cluster, pod, shape))]
        try:
            local = fits.of_shape(pod.shape)
            self.wide = [c for rule in RULES if rule.pod_checks for c in rule.pod_checks(cluster, pod, shape)]
            self.local = local
        except RefusedError as refusal:
            self.refusal = refusal.with_traceback(None)

    @cached_property
    def preferences(self) -> list[Preference]:
        cluster, pod = self._cluster, self._pod
        shape = cluster.shapes[pod.shape]
        return [each for rule in RULES if rule.preferences for each in rule.preferences(cluster, pod, shape)]

    @property
    def checks(self) -> tuple[Check, ...]:
        return (*self.local.checks, *self.wide) if self.local else ()

    def barred(self) -> Wait | None:
        """Return why no node would do at the moment, however empty."""
        for gate in self.gates:
            if wait := gate():
                return wait
        return None

    def allows(self, rows: Rows) -> Values:
        if self.local is None or (self.gates and self.barred()):
            return self._cluster.nodes.present[rows] & False
        return passing(self.wide, rows, self.local.allows(rows))

    def could_allow(self, rows: Rows) -> Values:
        """Like `allows`, but overlooking whatever eviction might cure."""
        allowed = self._cluster.nodes.present[rows] & (self.local is not None)
        for check in self.checks:
            curable = _evictable(check, rows)
            for tally in check.tallies:  # Victims come from the node itself, so it must have a counted pod.
                curable = curable & (tally.on_row[rows] > 0)
            allowed = allowed & (check.passes(rows) | curable)
        return allowed

    def failing(self) -> list[Check]:
        """Return every check that refuses any node, also where an earlier check hides it."""
        return [check for check in self.checks if (self._cluster.nodes.present & ~check.passes(ALL)).any()]

    def funnel(self) -> Iterator[tuple[Check, Mask, Mask]]:
        """Yield each check that refuses nodes which reach it, with those nodes and the ones left."""
        asked = remaining = self._cluster.nodes.present
        for check in self.checks:
            if not check.also:
                asked = remaining
            if (refused := asked & ~check.passes(ALL)).any():
                remaining = remaining & ~refused
                yield check, refused, remaining

    def assumption(self, row: int) -> Assumption:
        """Return what the pod takes on a row that allows it."""
        checks = self.local.reserving + self.wide if self.local else ()
        taken = {
            name: value for check in checks if check.reserve for name, value in check.reserve(row).items()
        }
        return Assumption(self._cluster.nodes.names[row], **taken)

    def objection(self, row: int) -> str:
        """Return the first reason why a present node refuses the pod, or "" if it takes it."""
        if self.local is None:
            return str(self.refusal)
        if self.gates and (wait := self.barred()):
            return wait.message
        for checks in (self.local.checks, self.wide):
            for check in checks:
                if not check.passes(row):
                    return check.reason
        return ""

    def diagnose(self) -> Diagnosis:
        nodes = self._cluster.nodes
        total, evictable = len(nodes.records), np.zeros(nodes.size, bool)
        if refusal := self.refusal:
            prefix = f"0/{total} nodes are available: " if refusal.reason == "Unschedulable" else ""
            return Diagnosis(Wait(refusal.reason, f"{prefix}{refusal}."), {refusal.cure}, [], evictable)
        if wait := self.barred():
            return Diagnosis(wait, set(), [], evictable)
        if not total or self.local is None:
            return Diagnosis(
                Wait("Unschedulable", "no nodes available to schedule pods"), set(), [], evictable
            )
        reasons: Counter[str] = Counter()
        cures: set[Change] = set()
        tallies: list[Tally] = []
        evictable = nodes.present
        for check, refused, _ in self.funnel():
            reasons[check.reason] += int(np.count_nonzero(refused))
            cures.add(check.cure)
            tallies += check.tallies
            evictable = evictable & (~refused | _evictable(check, ALL))
        return Diagnosis(Wait("Unschedulable", summary(total, reasons)), cures, tallies, evictable)


class Fits:
    """A bounded cache of prepared rules. Ask again after each change to the cluster: that is cheap."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._by_twin: dict[Hashable, Fit] = {}
        self._by_shape: dict[str, ShapeFit] = {}
        self._generation = self._revision = -1
        self.surveyed = 0  # Pods looked at as victims, or as pods to wait for.

    @property
    def effort(self) -> int:
        """A meter of the work done so far, in pods looked at or moved and moved back."""
        return self.surveyed + self.cluster.usage.changed.clock // 2

    def of(self, pod: Pod) -> Fit:
        key = fit_key(self.cluster, pod)
        if self._revision == self.cluster.revision and (fit := self._by_twin.get(key)):
            return fit
        self.cluster.trim_caches()
        if self._revision != self.cluster.revision or len(self._by_twin) >= MAX_FITS:
            self._revision = self.cluster.revision
            self._by_twin.clear()
        fit = self._by_twin[key] = Fit(self, pod)
        return fit

    def of_shape(self, shape_id: str) -> ShapeFit:
        if self._generation != self.cluster.generation or len(self._by_shape) >= MAX_FITS:
            self._generation = self.cluster.generation
            self._by_shape.clear()
        if not (fit := self._by_shape.get(shape_id)):
            fit = self._by_shape[shape_id] = ShapeFit(self.cluster, shape_id)
        return fit
