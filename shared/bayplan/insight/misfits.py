"""How a pod fails on each node: the funnel through the rules, the nearest misses, and the kind of cause."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from bayplan.cluster.columns import ALL, Ints, Mask
from bayplan.cluster.news import Change
from bayplan.insight.answers import Miss, Step
from bayplan.model.facts import Pod
from bayplan.model.queues import shown_amount
from bayplan.planning.bounds import NO_RELIEF
from bayplan.planning.fit import Fits
from bayplan.planning.gangs import GangAttempt
from bayplan.planning.holds import without_hold
from bayplan.planning.placement import Placer
from bayplan.rules.base import Check


class Misfit:
    """Valid until the cluster changes."""

    def __init__(self, fits: Fits, pod: Pod) -> None:
        self.pod = pod
        self.fit = fits.of(pod)
        self.cluster = fits.cluster
        self.requests = fits.cluster.shapes[pod.shape].requests
        self._present = fits.cluster.nodes.present
        self._refusals = [(check, self._present & ~check.passes(ALL)) for check in self.fit.checks]

    def funnel(self) -> list[Step]:
        """A node that lacks several resources counts for each, as in the pod's message."""
        steps: dict[str, Step] = {}
        for check, refused, left in self.fit.funnel():
            step = steps.setdefault(check.reason, Step(check.reason, 0, 0))
            step.refused += int(np.count_nonzero(refused))
            step.left = int(np.count_nonzero(left))
        return list(steps.values())

    @cached_property
    def free(self) -> dict[str, Ints]:
        return {name: NO_RELIEF.free(self.cluster, name).clip(0) for name in self.requests}

    @cached_property
    def lacking_only_room(self) -> Mask:
        """The nodes that every rule allows but for resources."""
        allowed = self._present & (self.fit.local is not None)
        for check, refused in self._refusals:
            if not check.resource:
                allowed &= ~refused
        return allowed

    def nearest(self, among: Mask | None = None) -> list[int]:
        """A resource counts by the part that is missing. What no pod's leaving would change counts double."""
        distance = np.zeros(len(self._present))
        for check, refused in self._refusals:
            if amount := self.requests.get(check.resource):
                is_small = self.cluster.nodes.allocatable.read(check.resource) < amount
                distance += refused * (1 - self.free[check.resource] / amount + is_small)
            else:
                distance += refused * (2 if check.cure == Change.NODES else 1)
        rows = np.flatnonzero((distance > 0) & (True if among is None else among))
        nearest: list[int] = rows[distance[rows].argsort(kind="stable")].tolist()
        return nearest

    def short_on(self, row: int) -> list[str]:
        return [check.resource for check, refused in self._refusals if check.resource and refused[row]]

    def miss(self, row: int) -> Miss:
        lacks = (self._words(check, row) for check, refused in self._refusals if refused[row])
        return Miss(self.cluster.nodes.names[row], list(dict.fromkeys(lacks)))

    def is_kept_off(self, rows: Mask) -> bool:
        """Whether something other than resources keeps it off each of these nodes."""
        return not (self.lacking_only_room & rows).any()

    def _words(self, check: Check, row: int) -> str:
        if not (name := check.resource):
            return check.detail(row) if check.detail else check.reason.removeprefix("node(s) ")
        amounts = (self.requests[name], self.free[name][row], self.cluster.nodes.allocatable.read(name)[row])
        needs, free, total = (shown_amount(name, int(each)) for each in amounts)
        return f"{name}: needs {needs}, {f'{free} of {total} free' if amounts[2] else 'has none'}"


@contextmanager
def misfit_of(fits: Fits, uid: str, now: float) -> Iterator[Misfit]:
    """For a member of a short gang, that is the first that finds no node once the others are seated."""
    cluster, pod = fits.cluster, fits.cluster.pods[uid]
    gang = cluster.gangs.of(pod)
    if gang and gang.is_short and (attempt := GangAttempt(Placer(fits), gang, now)).can_be_tried:
        with attempt.at_first_misfit() as (_, misfit):
            yield Misfit(fits, misfit or pod)
    else:
        with without_hold(cluster, uid):
            yield Misfit(fits, pod)
