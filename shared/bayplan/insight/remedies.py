"""Remedies: the least of each kind of change with which the planner places waiting pods."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from bayplan.insight import levers, pod_levers
from bayplan.insight.answers import Remedy
from bayplan.insight.drafts import Draft
from bayplan.insight.levers import Lever
from bayplan.insight.misfits import misfit_of
from bayplan.insight.simulation import OutOfTimeError, Simulation

MAX_REMEDIES = 3

type Setting = dict[Lever, int]
type Goal = Callable[[Iterable[bool]], bool]  # `all` or `any`, of whether each wanted pod is placed.


class RemedySearch:
    """The simulation must be at rest. `unit` are the pods that may be changed, and `wanted` some of them."""

    def __init__(self, simulation: Simulation, unit: list[str], wanted: list[str], goal: Goal) -> None:
        self.is_cut_short = False
        self._simulation = simulation
        self._cluster = simulation.cluster
        self._unit = unit
        self._wanted = wanted
        self._goal = goal
        self._found: list[Remedy] = []

    def run(self, *, may_change_pods: bool = True) -> list[Remedy]:
        """Return those with the fewest edits first."""
        try:
            self._search(may_change_pods)
        except OutOfTimeError:
            self.is_cut_short = True
        return sorted(self._found, key=lambda remedy: len(remedy.edits))[:MAX_REMEDIES]

    def _search(self, may_change_pods: bool) -> None:
        allowed = {lever: lever.levels for lever in levers.prerequisites(self._cluster, self._unit)}
        gang = self._cluster.gangs.of(self._cluster.pods[self._unit[0]])
        needed = allowed | dict.fromkeys(levers.completing(gang, self._unit) if gang else (), 1)
        if not (needed and self._keep(needed)):
            relaxations, kinds = self._levers_after(needed, may_change_pods)
            relaxed = needed | dict.fromkeys(relaxations, 1)
            if relaxations:
                self._keep(relaxed)
            self._pull_each(needed, kinds)
            relaxed |= {lever: lever.levels for lever in kinds[0]}
            if relaxed != needed and not self._found and not self._keep(relaxed):
                self._pull_each(relaxed, self._levers_after(relaxed, may_change_pods)[1])
        if gang and gang.is_short and may_change_pods:
            self._pull_each(allowed, [pod_levers.smaller_gang(gang, self._unit)])

    def _levers_after(self, setting: Setting, may_change_pods: bool) -> tuple[list[Lever], list[list[Lever]]]:
        """Return the relaxations, and each kind of lever that makes room. Uncordoning is the first."""
        simulation, unit, (draft, _) = self._simulation, self._unit, self._draft(setting)
        with simulation.supposing(draft.changes):
            simulation.run()
            waiting = [uid for uid in self._wanted if not simulation.node_of(draft.uid_of(uid))]
            with misfit_of(simulation.fits, draft.uid_of((waiting or unit)[0]), simulation.now) as misfit:
                added, uncordoned = list(levers.adding_nodes(misfit)), list(levers.uncordoning(misfit))
                released = list(levers.releasing(misfit))
                if not may_change_pods:
                    return [], [uncordoned, released, added]
                shapes = {draft.pod(uid).shape for uid in unit}
                relaxations = list(pod_levers.relaxations(misfit, unit, shapes))
                shrunk = list(pod_levers.shrinking(misfit, unit))
                freed = (
                    list(levers.freeing(simulation.fits, misfit, simulation.now)) if len(unit) == 1 else []
                )
        return relaxations, [
            uncordoned,
            shrunk,
            released,
            added,
            freed,
            list(pod_levers.promoting(self._cluster, unit)),
        ]

    def _pull_each(self, setting: Setting, kinds: Iterable[Iterable[Lever]]) -> None:
        for kind in kinds:
            if sum(len(remedy.edits) == 1 for remedy in self._found) >= MAX_REMEDIES:
                return
            for lever in kind:
                if level := self._least(setting, lever):
                    self._keep(setting | {lever: level}, settled=lever)
                    break

    def _keep(self, setting: Setting, settled: Lever | None = None) -> bool:
        """If a setting works, keep what is left of it once each lever is as low as it can be."""
        if not (settled or self._try(setting)):
            return False
        for lever in [lever for lever in setting if lever is not settled]:
            rest = {each: level for each, level in setting.items() if each is not lever}
            if rest and self._try(rest):
                setting = rest
            elif lever.levels > 1:
                setting = setting | {lever: self._least(rest, lever) or setting[lever]}
        if (remedy := self._try(setting)) and _kinds(remedy) not in map(_kinds, self._found):
            self._found.append(remedy)
        return True

    def _least(self, setting: Setting, lever: Lever) -> int:
        """Return the lowest level that works, or 0. Small levels are cheap to try, so they double."""
        below = 0
        for level in _doubling(lever.levels):
            if self._works(setting, lever, level):
                untried = range(below + 1, level)
                return untried.start + bisect_left(untried, True, key=partial(self._works, setting, lever))
            below = level
        return 0

    def _works(self, setting: Setting, lever: Lever, level: int) -> bool:
        return self._try(setting | {lever: level}) is not None

    def _try(self, setting: Setting) -> Remedy | None:
        simulation, (draft, remedy) = self._simulation, self._draft(setting)
        wanted, evictions = list(map(draft.uid_of, self._wanted)), len(self._cluster.evictions)
        others = self._cluster.unbound.keys() - self._cluster.assumed.keys() - set(self._unit)
        with simulation.supposing(draft.changes):
            if not simulation.run(lambda: self._goal(bool(simulation.node_of(uid)) for uid in wanted)):
                return None
            remedy.evictions = len(self._cluster.evictions) - evictions
            remedy.others = len(others & self._cluster.assumed.keys())
        return remedy

    def _draft(self, setting: Setting) -> tuple[Draft, Remedy]:
        draft = Draft(self._cluster, self._simulation.now)
        in_order = sorted(setting, key=lambda lever: lever.is_last)
        return draft, Remedy([lever.pull(draft, setting[lever]) for lever in in_order])


def _kinds(remedy: Remedy) -> set[tuple[str, ...]]:
    return {(edit.action, edit.target, *edit.values) for edit in remedy.edits}


def _doubling(most: int) -> Iterator[int]:
    yield from (2**power for power in range((most - 1).bit_length()))
    yield most
