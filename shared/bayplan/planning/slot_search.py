"""The search for a reservation's slots. Each is placed as a pod would be."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
from msgspec.structs import astuple, replace

from bayplan.cluster.columns import ALL
from bayplan.model.decisions import Assumption, Booking, Hold, StandIn
from bayplan.model.facts import Pod
from bayplan.planning.bounds import NO_RELIEF, copies_of
from bayplan.planning.fit import Fits, fit_key
from bayplan.planning.holds import without
from bayplan.planning.placement import FAIR_SAMPLE, Placer
from bayplan.planning.victims import is_due_to_go
from bayplan.rules.queue import shortfalls

_TRIAL = "reservation#trial"


def slot_hold(key: str, stand_in: StandIn, taken: Assumption, after: str = "") -> Hold:
    return replace(Hold(*astuple(taken)), unit=key, purpose="reservation", stand_in=stand_in, after=after)


class SlotSearch:
    def __init__(self, fits: Fits) -> None:
        self.steps = 0
        self._fits = fits
        self._cluster = fits.cluster

    @cached_property
    def _placer(self) -> Placer:
        return Placer(self._fits)

    def still_possible(self, key: str, booking: Booking) -> list[str]:
        """Return the slots whose nodes would still take such a pod."""
        if not (slots := self._cluster.held.get(key)):
            return []
        local = self._fits.of(self._pod(booking)).local
        return [slot for slot, row in slots.items() if local and local.possible[row]]

    def find(
        self, booking: Booking, wanted: int, least: int, age: tuple[int, int], now: float, *, explains: bool
    ) -> tuple[list[Assumption], str]:
        """Return from `least` to `wanted` slots or none, and if asked why there are no more."""
        cluster, pod, found = self._cluster, self._pod(booking), list[Assumption]()
        if booking.node and booking.node not in cluster.nodes.records:
            return [], f"node {booking.node} does not exist."
        if not (explains or booking.replaces or self._has_room(pod, least)):
            return [], ""
        within = np.array([cluster.nodes.rows[booking.node]]) if booking.node else None
        # Kept room, which has no object yet, is not lost to a hold on the room of another pod that leaves.
        leaving = self._leaving(within.tolist(), now) if within is not None and not booking.uid else set()
        with without(cluster, "pods", leaving.union(self._replaced(booking))):
            while len(found) < wanted and (row := self._placer.choose(pod, within)) is not None:
                found.append(self._sit(booking, row, len(found)))
            why = self._why_not(booking) if explains and len(found) < wanted else ""
        if len(found) < least:
            return [], why and (f"only {len(found)} of {wanted} slots fit: " if found else "") + why
        if not booking.replaces and self._overtakes(found, age):
            return [], "pods that are ahead of it need the same nodes." if explains else ""
        return found, why

    def restore(self, booking: Booking, nodes: Mapping[str, int], now: float) -> list[Assumption]:
        """Return the slots that a status shows, as far as their room is still there."""
        cluster, found = self._cluster, list[Assumption]()
        rows = Counter(
            {cluster.nodes.rows[n]: min(nodes[n], booking.left) for n in nodes if n in cluster.nodes.records}
        )
        with without(cluster, "pods", self._leaving(rows, now).union(self._replaced(booking))):
            for row in rows.elements():
                if len(found) < booking.left and self._fits.of(self._pod(booking)).allows(row):
                    found.append(self._sit(booking, row, len(found)))
        return found

    def _pod(self, booking: Booking) -> Pod:
        return replace(booking.stand_in.pod, shape=self._cluster.shapes.lend(booking.stand_in.shape))

    def _leaving(self, rows: Iterable[int], now: float) -> set[str]:
        cluster = self._cluster
        residents = (uid for row in rows for uid in cluster.usage.residents[row])
        return {
            uid
            for uid in residents
            if uid in cluster.evictions or is_due_to_go(cluster.occupant(uid).deleted, now)
        }

    def _replaced(self, booking: Booking) -> list[str]:
        return (
            [booking.replaces.uid] if booking.replaces and booking.replaces.uid in self._cluster.pods else []
        )

    def _has_room(self, pod: Pod, slots: int) -> bool:
        fit = self._fits.of(pod)
        requests = {name: amount * slots for name, amount in self._cluster.shapes[pod.shape].requests.items()}
        return bool(
            fit.local
            and not shortfalls(self._cluster.queues.of(pod), requests)
            and copies_of(self._cluster, fit.local, NO_RELIEF, None).sum() >= slots
        )

    def _sit(self, booking: Booking, row: int, index: int) -> Assumption:
        self.steps += 1
        taken = self._fits.of(self._pod(booking)).assumption(row)
        self._cluster.put("holds", f"{_TRIAL}{index}", slot_hold(_TRIAL, booking.stand_in, taken))
        return taken

    def _why_not(self, booking: Booking) -> str:
        fit = self._fits.of(self._pod(booking))
        if booking.node:
            objection = fit.objection(self._cluster.nodes.rows[booking.node])
            return f"node {booking.node} refuses it: {objection.rstrip('.')}."
        return fit.diagnose().wait.message

    def _overtakes(self, found: list[Assumption], age: tuple[int, int]) -> bool:
        """Whether a pod that is ahead, and has few nodes to choose from, is about to get one of these."""
        cluster = self._cluster
        ahead = {
            fit_key(cluster, pod): pod
            for uid, pod in cluster.unbound.items()
            if (-pod.priority, pod.created) < age and cluster.plannable(uid)
            if not ((gang := cluster.gangs.of(pod)) and gang.is_short)
        }
        self.steps += len(cluster.unbound) // 100 + len(ahead)
        rows = [cluster.nodes.rows[taken.node] for taken in found]
        feasible = (self._fits.of(pod).allows(ALL) for pod in ahead.values())
        return any(
            nodes[rows].any() and np.count_nonzero(nodes) < FAIR_SAMPLE + len(rows) for nodes in feasible
        )
