"""One attempt at a gang that is short of its minimum: start it, else make room for it, else say why not."""

import math
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from functools import cached_property, partial

import numpy as np

from bayplan.cluster.accounts import Account
from bayplan.cluster.columns import ALL
from bayplan.cluster.gang import Gang
from bayplan.cluster.news import Change
from bayplan.cluster.nodes import POOL_KEY
from bayplan.model.decisions import Placement
from bayplan.model.facts import Pod, Wait
from bayplan.model.groups import TIMED_OUT
from bayplan.planning.allotment import Asking
from bayplan.planning.bounds import NO_RELIEF, Bounds, Relief
from bayplan.planning.fit import Diagnosis, fit_key
from bayplan.planning.gang_preemption import MAX_PREEMPTING, GangPreemptor, eviction_relief
from bayplan.planning.guarantees import entitled
from bayplan.planning.holds import KEPT_WAIT, Decisions, Seating, lendable, own_holds, replacing, without
from bayplan.planning.parking import Park
from bayplan.planning.placement import FAIR_SAMPLE, Placer
from bayplan.planning.search import Search, is_independent, seating_once_gone
from bayplan.planning.slots import Slots, predecessors, slots_for
from bayplan.planning.turns import held_note, review_turn, timeout_at, turn_watch
from bayplan.planning.units import Unit, line_ups
from bayplan.planning.victims import is_leaving
from bayplan.rules.queue import OVER_QUOTA

# A controller creates pods one after another. Saying that some are missing would cost two writes for each.
_ARRIVAL_SECONDS = 3
_MOST_ARRIVAL_SECONDS = 30


class GangAttempt:
    def __init__(self, placer: Placer, gang: Gang, now: float) -> None:
        self._was_searched = self._was_over_quota = self._is_relievable = False
        self._entitled: set[Account] = set()
        self.is_seated = False  # The enclosing trial shows the gang on its nodes.
        self._placer = placer
        self._fits = placer.fits
        self._cluster = placer.fits.cluster
        self._gang = gang
        self._now = now
        self._units = line_ups(placer.fits, gang)
        self._own = own_holds(self._cluster, Unit(gang.key, {}, {}, gang))
        self._blocking: set[str] = set()
        self._slots = self._slots_now()

    @cached_property
    def _bounded(self) -> list[tuple[Unit, Bounds]]:
        return [(unit, Bounds(self._fits, unit)) for unit in self._units]

    def plenty(self) -> int:
        """Return how many nodes each member could take, if that makes the gang sure to fit. Else 0."""
        gang = self._gang
        if (
            not self._units
            or self._own
            or self._slots
            or self._units[0].stand_ins
            or gang.terms.are_about_nodes
        ):
            return 0
        pods = self._units[0].members.values()
        if any(pod.volumes or pod.device_claims for pod in pods):
            return 0
        samples = {fit_key(self._cluster, pod): pod for pod in pods}.values()
        if not all(is_independent(self._fits, pod) and not self._fits.of(pod).gates for pod in samples):
            return 0
        nodes = min(int(np.count_nonzero(self._fits.of(pod).allows(ALL))) for pod in samples)
        return nodes if nodes >= FAIR_SAMPLE + len(gang.waiting) else 0

    def start(self) -> Placement | None:
        """Call it inside a trial."""
        for unit, bounds in self._bounded:
            lent = lendable(self._cluster, unit, self._now)
            if seating := self._held_seating(unit, bounds, lambda _: False) or self._slot_seating(
                unit, bounds, []
            ):
                return _placement(seating)
            for lifted in ([*self._own], [*self._own, *lent])[: 2 if lent else 1]:
                if lifted and not bounds.might_fit(Relief(held=True)) and not bounds.over_quota():
                    continue
                search = Search(self._placer, unit, bounds)
                with self._cluster.trial() as trial:
                    for uid in lifted:
                        self._cluster.put("holds", uid, None)
                    is_found = search.run()
                    self.is_seated = trial.keep = is_found and not lifted
                self._was_searched |= search.steps > 0
                if is_found:
                    return _placement(search.seating)
        return None

    def remedy(self, *, is_overtaken: bool) -> Decisions:
        """Return what to evict, hold or release for a gang that cannot start. Often that is nothing."""
        cluster, own = self._cluster, self._own
        if self._is_nominated() or self._awaits_slots():
            return []
        for unit, bounds in self._bounded:
            with without(cluster, "holds", own):  # They count towards its guarantee too.
                if not (relief := eviction_relief(cluster, unit, bounds)) or not bounds.might_fit(relief):
                    continue
                preemptor = GangPreemptor(self._placer, unit, bounds, self._now)
                decisions = preemptor.plan(relief, lendable(cluster, unit, self._now))
            self._blocking |= preemptor.blocking
            self._is_relievable |= preemptor.has_quota
            if decisions:
                return replacing(own, decisions)
        return review_turn(self._placer, self._units, own, self._now, is_overtaken=is_overtaken)

    @contextmanager
    def at_first_misfit(self) -> Iterator[tuple[str, Pod | None]]:
        """Within the block, what fits in the roomiest domain is placed. It is given the next member."""
        unit, bounds = self._bounded[0]
        search = Search(self._placer, unit, bounds)
        with without(self._cluster, "holds", self._own):
            misfit = search.first_misfit(search.order(), bounds.roomiest())
            yield misfit, unit.pods.get(misfit)

    def _diagnose(self) -> Diagnosis:
        unit, bounds = self._bounded[0]
        for pod in {pod.queue: pod for pod in unit.members.values()}.values():
            if self._fits.of(pod).refusal:
                return self._fits.of(pod).diagnose()
        if wait := bounds.over_quota():
            return Diagnosis(wait, set(), [], self._cluster.nodes.present)
        with self.at_first_misfit() as (misfit, pod_left_over):
            if not pod_left_over:
                wait = Wait("Unschedulable", "The search for its nodes was cut short.")
                return Diagnosis(wait, {Change.ROOM}, [], self._cluster.nodes.present)
            diagnosis = self._fits.of(pod_left_over).diagnose()
        lead = (
            "For the rest of its minResources"
            if misfit in unit.stand_ins
            else "For the first that does not fit"
        )
        return diagnosis._replace(wait=Wait(diagnosis.wait.reason, f"{lead}: {diagnosis.wait.message}"))

    def park(self, *, is_overtaken: bool) -> Park:
        if not self._units:
            return self._park_untried()
        if self._awaits_slots():
            return Park(KEPT_WAIT, set(), [], set(), None, lambda _: True)
        (unit, bounds), now, cluster = self._bounded[0], self._now, self._cluster
        diagnosis, timeout, note = self._diagnose(), timeout_at(unit), held_note(self._fits, unit, self._own)
        if len(unit.pods) > MAX_PREEMPTING and any(level < unit.rank[0] for level, _ in cluster.levels):
            note += f" A gang of over {MAX_PREEMPTING} pods does not preempt."
        message = (
            f"{self._demand(unit)}{_timeout_note(self._gang, now >= timeout)} {diagnosis.wait.message}{note}"
        )
        wait = Wait(diagnosis.wait.reason, message)
        park = Park(wait, diagnosis.cures, diagnosis.tallies, self._blocking, None, self._makes_room)
        alarm, park.wants_turn = turn_watch(cluster, unit, lambda: bounds, now, is_overtaken=is_overtaken)
        park.alarm = min(alarm, timeout) if timeout > now else alarm
        if wait.reason == "Unschedulable" and not self._own:
            park.asking = next((Asking(*each) for each in bounds.demands.items() if each[0].limited), None)
        self._was_over_quota, self._entitled = wait.reason == OVER_QUOTA, self._entitlement()
        if not self._was_searched:
            park.is_promising = lambda: any(
                bounds.might_fit(self._borrowed(each)) for each, bounds in self._bounded
            )
        return park

    def _makes_room(self, freed: Set[int]) -> bool:
        if self._entitlement() - self._entitled or self._slots_now().keys() != self._slots.keys():
            return True
        if self._was_over_quota:  # With holds, pods are leaving for it, and each may be the last.
            if self._own or self._slots or any(not bounds.over_quota() for _, bounds in self._bounded):
                return True
            if not self._is_relievable:
                return False
        for unit, bounds in self._bounded:
            relief = eviction_relief(self._cluster, unit, bounds) or self._borrowed(unit)
            if bounds.has_room_on(freed, relief):
                return True
        return False

    def _entitlement(self) -> set[Account]:
        demands = self._bounded[0][1].demands
        return {each for account, requests in demands.items() for each in entitled(account, requests)}

    def _borrowed(self, unit: Unit) -> Relief:
        return Relief(held=True) if self._own or lendable(self._cluster, unit, self._now) else NO_RELIEF

    @property
    def can_be_tried(self) -> bool:
        return bool(self._units)

    def _park_untried(self) -> Park:
        gang, now = self._gang, self._now
        group = gang.group
        timeout = (
            max(group.created, min(gang.created)) + group.timeout if group and group.timeout else math.inf
        )
        roles = ", ".join(f"{count} {role}" for role, count in sorted(group.roles.items())) if group else ""
        lack = f"waits until {_pods(gang.terms.minimum)}{f' ({roles})' if roles else ''} can be placed"
        if any(uid in self._cluster.backoffs for uid in gang.waiting):
            lack = "waits for a member that could not be bound to be tried again"
        else:
            lack += "; some do not exist yet, are gated or name another scheduler"
        wait = gang.terms.obstacle or Wait(
            "WaitingForMembers", f"gang {gang.name} {lack}.{_timeout_note(gang, now >= timeout)}"
        )
        tell_at = min(max(gang.created) + _ARRIVAL_SECONDS, min(gang.created) + _MOST_ARRIVAL_SECONDS)
        is_arriving = now < tell_at <= now + _MOST_ARRIVAL_SECONDS and wait.reason != "InvalidGroup"
        park = Park(wait, set(), [], set(), None, lambda _: False, is_silent=is_arriving)
        park.alarm = tell_at if is_arriving else timeout if timeout > now else math.inf
        return park

    def _demand(self, unit: Unit) -> str:
        terms = self._gang.terms
        domains = [f"pool of class {terms.node_class}" if key == POOL_KEY else key for key in terms.required]
        where = f" in one {' and one '.join(domains)}" if domains else ""
        more = " more" if self._gang.placed else ""
        return f"gang {self._gang.name} needs room for {_pods(len(unit.members), more)}{where}."

    def _is_nominated(self) -> bool:
        """Whether it needs only time: it fits on its held nodes once the leaving pods have gone."""
        if not self._own or any(hold.purpose != "nomination" for hold in self._own.values()):
            return False
        return any(
            self._held_seating(
                unit, bounds, partial(is_leaving, self._cluster, priority=unit.rank[0], now=self._now)
            )
            for unit, bounds in self._bounded
        )

    def _slots_now(self) -> Slots:
        return slots_for(self._cluster, (pod for unit in self._units for pod in unit.members.values()))

    def _awaits_slots(self) -> bool:
        leaving = predecessors(self._cluster, self._slots, self._now)
        return bool(leaving) and any(
            self._slot_seating(unit, bounds, leaving) for unit, bounds in self._bounded
        )

    def _slot_seating(self, unit: Unit, bounds: Bounds, leaving: list[str]) -> Seating | None:
        if not (slots := slots_for(self._cluster, unit.members.values()) if self._slots else {}):
            return None
        search = Search(self._placer, unit, bounds)
        with without(self._cluster, "holds", self._own), without(self._cluster, "pods", leaving):
            return search.seating if search.seat_in(slots) else None

    def _held_seating(self, unit: Unit, bounds: Bounds, goes: Callable[[str], bool]) -> Seating | None:
        return seating_once_gone(Search(self._placer, unit, bounds), self._own, goes, self._now)


def _placement(seating: Seating) -> Placement:
    (uid, node), *others = ((uid, taken.node) for uid, taken in seating.items())
    return Placement(uid, node, "bind", tuple(others))


def _pods(count: int, more: str = "") -> str:
    return f"{count}{more} pod{'s' * (count != 1)}"


def _timeout_note(gang: Gang, is_over: bool) -> str:
    return f" {TIMED_OUT} of {gang.group.timeout} s, and keeps trying." if is_over and gang.group else ""
