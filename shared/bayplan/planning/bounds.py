"""Bounds: the domains in which a unit might fit, tightest first.

They only rule out. That a unit fits is shown by placing it.
"""

from collections import Counter
from collections.abc import Iterator, Set
from typing import NamedTuple

import numpy as np

from bayplan.cluster.columns import ALL, Ints, Mask, Values
from bayplan.cluster.gang import Terms
from bayplan.cluster.levels import Standing
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod, Wait
from bayplan.model.groups import NODE_CLASS
from bayplan.model.selectors import selects
from bayplan.planning.fit import Fits, ShapeFit, passing
from bayplan.planning.guarantees import demands_of
from bayplan.planning.units import Unit
from bayplan.planning.victims import may_evict
from bayplan.rules.gang_domain import domain_checks
from bayplan.rules.queue import over_quota
from bayplan.rules.spread import HOSTNAME


class Relief(NamedTuple):
    """The room to count as free besides that which is."""

    held: bool = False
    ending: bool = False
    below: int | None = None  # That of leaving pods, and of running ones below this priority.
    by_batch: bool = False  # Which does not evict services.

    def free(self, cluster: Cluster, resource: str) -> Ints:
        free = cluster.nodes.allocatable.read(resource) - cluster.usage.requested.read(resource)
        if self.ending:
            free += cluster.usage.ending.read(resource)
        for (priority, standing), level in cluster.levels.items() if self != NO_RELIEF else ():
            if self.held if standing == "held" else self._evicts(cluster, priority, standing):
                free += level.requested.read(resource)
        return free

    def _evicts(self, cluster: Cluster, priority: int, standing: Standing) -> bool:
        if self.below is None:
            return False
        return standing == "leaving" or (
            priority < self.below and may_evict(cluster, priority, standing, self.by_batch)
        )


NO_RELIEF = Relief()
type Freed = dict[str, Values]  # By resource: more room on each row.


class _Need(NamedTuple):
    shape: str
    fit: ShapeFit
    members: int
    waiting: int  # Those that will follow singly too.
    solitary: bool  # Two never share a node.


class Bounds:
    """Valid until `Cluster.generation` or the unit changes."""

    def __init__(self, fits: Fits, unit: Unit) -> None:
        self._cluster = cluster = fits.cluster
        self._gang = cluster.gangs.of(unit.first)
        pods = unit.pods
        samples = {pod.shape: pod for pod in pods.values()}
        counts = Counter(pod.shape for pod in pods.values())
        waiting = Counter(cluster.pods[uid].shape for uid in unit.gang.waiting) if unit.gang else counts
        self.needs = [
            _Need(shape, fit, counts[shape], max(waiting[shape], counts[shape]), _is_solitary(cluster, pod))
            for shape, pod in samples.items()
            if (fit := fits.of(pod).local)
        ]
        self.demands = demands_of(cluster, pods.values()) if cluster.queues.is_charging else {}
        self._uids = pods.keys()
        self._is_refused = any(fits.of(pod).refusal for pod in {p.queue: p for p in pods.values()}.values())
        self._is_refused |= len(self.needs) < len(samples)

    def over_quota(self) -> Wait | None:
        """Return why the unit as a whole is beyond a limit. What is held for it is charged already."""
        cluster = self._cluster
        for account, requests in self.demands.items():
            if account.limited:
                needed = requests.copy()
                for uid in self._uids & cluster.holds.keys() if cluster.holds else ():
                    if (seat := cluster.seat(uid)) and cluster.queues.of(cluster.occupant(uid)) is account:
                        needed.subtract(seat.shape.requests)
                if wait := over_quota(account, needed):
                    return wait
        return None

    def usable(self) -> Mask:
        """Return the nodes on which some member could run if they were empty."""
        usable = np.zeros(self._cluster.nodes.size, bool)
        for need in self.needs:
            usable |= need.fit.possible
        return usable & self._allowed()

    def copies(self, relief: Relief = NO_RELIEF, freed: Freed | None = None) -> list[Ints]:
        """Return for each need the most members that each row could take."""
        columns = (copies_of(self._cluster, need.fit, relief, freed) for need in self.needs)
        return [np.minimum(c, 1) if need.solitary else c for need, c in zip(self.needs, columns, strict=True)]

    def hardest_first(self, relief: Relief = NO_RELIEF) -> list[str]:
        """Return the shapes. The fewer copies of one the cluster could take, the harder it is."""
        totals = [int(column.sum()) for column in self.copies(relief)]
        return [shape for _, shape in sorted(zip(totals, (need.shape for need in self.needs), strict=True))]

    def might_fit(self, relief: Relief = NO_RELIEF, freed: Freed | None = None) -> bool:
        required = self._gang.terms.required if self._gang else ()
        if not freed and self._is_ruled_out(relief):
            return False
        return len(self._ranked(required, relief, freed)[1]) > 0

    def has_room_on(self, rows: Set[int], relief: Relief) -> bool:
        """Whether the unit might fit, with some member on one of these rows."""
        if self._is_ruled_out(relief):
            return False
        listed = list(rows)
        if not any(copies_of(self._cluster, need.fit, relief, None)[listed].any() for need in self.needs):
            return False
        gang = self._gang
        is_simple = len(self.needs) == 1 and not (gang and (gang.placed or gang.terms.node_terms))
        return is_simple or self.might_fit(relief)

    def domains(self, relief: Relief = NO_RELIEF) -> Iterator[Ints | None]:
        """Yield the rows of each domain worth a try, narrowest key first. None stands for all rows."""
        gang = self._gang
        required = gang.terms.required if gang else ()
        preferred = gang.terms.preferred if gang and not gang.placed else ()
        for keys in (*((*required, key) for key in preferred), required):
            codes, ranked = self._ranked(keys, relief, None)
            yield from ((codes == code).nonzero()[0] if keys else None for code in ranked)

    def roomiest(self) -> Ints | None:
        """Return the required domain in which most members might fit, to explain why not all do."""
        if not (self._gang and self._gang.terms.required and self.needs):
            return None
        codes = _joint_codes(self._cluster, self._gang.terms.required) * self._allowed()
        fitting = sum(
            np.minimum(np.bincount(codes, column), need.members)
            for need, column in zip(self.needs, self.copies(), strict=True)
        )
        best = np.asarray(fitting)[1:]
        return (codes == best.argmax() + 1).nonzero()[0] if len(best) else None

    def _is_barred(self, relief: Relief) -> bool:
        return self._is_refused or (relief.below is None and self.over_quota() is not None)

    def _is_ruled_out(self, relief: Relief) -> bool:
        return self._is_barred(relief) or any(need.members > self._most(need, relief) for need in self.needs)

    def _most(self, need: _Need, relief: Relief) -> int:
        """Return the most copies in any one domain. Kept until usage changes, since many gangs ask alike."""
        terms = self._gang.terms if self._gang else Terms()
        key = (relief, need.solitary, terms.required, terms.node_class)
        clock, most = need.fit.most.get(key, (-1, 0))
        if clock != self._cluster.usage.changed.clock:
            codes, copies = (
                _joint_codes(self._cluster, terms.required),
                copies_of(self._cluster, need.fit, relief, None),
            )
            if terms.node_class:
                label = self._cluster.nodes.label(NODE_CLASS)
                codes = codes * (label.codes == label.code_of.get(terms.node_class, -1))
            most = int(np.bincount(codes, copies > 0 if need.solitary else copies)[1:].max(initial=0))
            need.fit.most[key] = (self._cluster.usage.changed.clock, most)
        return most

    def _allowed(self) -> Mask:
        gang = self._gang
        checks = list(domain_checks(self._cluster, gang, is_settled=bool(gang.placed))) if gang else []
        allowed: Mask = passing(checks, ALL, self._cluster.nodes.present)
        return allowed

    def _ranked(self, keys: tuple[str, ...], relief: Relief, freed: Freed | None) -> tuple[Ints, Ints]:
        """Return each row's domain, and the domains that pass.

        First come those that could take all waiting members, with the least to spare; then the roomiest.
        """
        codes = _joint_codes(self._cluster, keys) * self._allowed()
        if self._is_barred(relief) or not len(codes):
            return codes, codes[:0]
        columns = self.copies(relief, freed)
        room = [np.bincount(codes, column) for column in columns]
        passes = np.all([each >= need.members for need, each in zip(self.needs, room, strict=True)], axis=0)
        passes[0] = False
        if len(self.needs) > 1 and passes.any():
            useful = codes * np.any(columns, axis=0)
            for resource, amount in self.totals().items():
                free = _free(self._cluster, resource, relief, freed).clip(0)
                passes &= np.bincount(useful, free, len(passes)) >= amount
        spare = np.min([each / need.waiting for need, each in zip(self.needs, room, strict=True)], axis=0) - 1
        passing_codes = passes.nonzero()[0]
        spare = spare[passing_codes]
        return codes, passing_codes[np.lexsort((abs(spare), spare < 0))]

    def totals(self) -> Counter[str]:
        totals = Counter[str]()
        for need in self.needs:
            totals.update({name: amount * need.members for name, amount in need.fit.requests.items()})
        return totals


def _is_solitary(cluster: Cluster, pod: Pod) -> bool:
    shape = cluster.shapes[pod.shape]
    return bool(shape.host_ports) or any(
        (term.kind, term.topology_key, term.namespaces, term.namespace_selector)
        == ("repel", HOSTNAME, (), None)
        and selects(term.selector, pod.labels)
        for term in shape.pod_terms
    )


def _free(cluster: Cluster, resource: str, relief: Relief, freed: Freed | None) -> Ints:
    free = relief.free(cluster, resource)
    return free + freed[resource].astype(np.int64) if freed else free


def copies_of(cluster: Cluster, fit: ShapeFit, relief: Relief, freed: Freed | None) -> Ints:
    """Kept until usage changes, since many waiting gangs ask alike."""
    clock, copies = fit.copies.get(relief, (-1, None))
    if freed or copies is None or clock != cluster.usage.changed.clock:
        most = [_free(cluster, name, relief, freed) // amount for name, amount in fit.requests.items()]
        allowed = fit.allows(ALL) if relief == NO_RELIEF and not freed else fit.possible
        copies = np.min(most, axis=0).clip(0, 2**20) * allowed
        if not freed:
            fit.copies[relief] = (cluster.usage.changed.clock, copies)
    return copies


def _joint_codes(cluster: Cluster, keys: tuple[str, ...]) -> Ints:
    """Number the domains of several keys taken together. A node that lacks one of them gets 0."""

    def build() -> Ints:
        codes = np.ones(cluster.nodes.size, np.int64)
        for key in keys:
            label = cluster.nodes.label(key)
            pairs = (codes * len(label.values) + label.codes) * ((codes > 0) & (label.codes > 0))
            codes = np.unique(np.append(pairs, 0), return_inverse=True)[1][:-1]
        return codes

    return cluster.memo(("domains", keys), build)
