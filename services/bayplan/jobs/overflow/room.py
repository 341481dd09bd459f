"""Whether whole Jobs fit on one cluster, each on top of those before it, by the what-if simulation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from bayplan.cluster.state import Cluster
from bayplan.insight.causes import SUMMARIES, cause_of
from bayplan.insight.simulation import OutOfTimeError, Simulation, simulating
from bayplan.kube.manifests.controllers import BESIDE
from bayplan.kube.manifests.submission import submit_objects
from bayplan.model.changes import Changes
from bayplan.model.errors import BayplanError
from bayplan.model.groups import MAX_GANG_SIZE
from bayplan.overflow.copies import copy_name, copy_of, pods_wanted
from bayplan.overflow.job import Fields, Job
from bayplan.runtime.patience import patience

_PLAN_SECONDS = 10


def pods_to_come(cluster: Cluster, placed: Sequence[Job]) -> list[tuple[Job, int]]:
    """Return the Jobs on this cluster whose pods its log does not all show, with how many it lacks."""
    placed = [job for job in placed if pods_wanted(job)]
    shown = Counter((pod.namespace, pod.owner) for pod in cluster.pods.values()) if placed else Counter()
    lacking = (
        (job, pods_wanted(job) - shown[job.namespace, f"Job/{copy_name(job, job.ticket.attempt)}"])
        for job in placed
    )
    return [(job, min(count, MAX_GANG_SIZE)) for job, count in lacking if count > 0]


class Room:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation

    def expect(self, job: Job, count: int, templates: list[Fields]) -> None:
        """These pods compete as they will once they exist, in one gang with those that already do."""
        changes = self._pods(job, job.ticket.attempt, count, templates)
        for pod in filter(None, changes.pods.values()):
            pod.owner, pod.gang = pod.owner.removesuffix(BESIDE), pod.gang.removesuffix(BESIDE)
        self._simulation.apply(changes)

    def settle(self) -> None:
        """Pods that wait already go first. Raises `OutOfTimeError`."""
        self._simulation.is_late = patience(_PLAN_SECONDS)
        self._simulation.run()

    def take(self, job: Job, templates: list[Fields]) -> str:
        """Give the Job its room, or return why there is none."""
        simulation, count = self._simulation, pods_wanted(job)
        if count > MAX_GANG_SIZE:
            return f"At most {MAX_GANG_SIZE:,} pods can run at once."
        simulation.is_late = patience(_PLAN_SECONDS)
        try:
            changes = self._pods(job, job.ticket.attempt + 1, count, templates)
            with simulation.supposing(changes) as trial:
                uids = [uid for uid in changes.pods if uid in simulation.cluster.unbound]
                trial.keep = simulation.run(simulation.all_placed(uids))
                return "" if trial.keep else self._shortage(uids)
        except OutOfTimeError:
            return f"Planning it took over {_PLAN_SECONDS} s."
        except BayplanError as error:
            return f"It cannot be planned: {str(error).split(': ', 2)[-1]}."  # Without its place in a file.

    def _shortage(self, uids: list[str]) -> str:
        simulation = self._simulation
        waiting = [uid for uid in uids if not simulation.node_of(uid)]
        wait = simulation.wait_of(waiting[0])
        why = (
            wait.message.partition(" preemption: ")[0]
            if wait
            else SUMMARIES[cause_of(simulation, waiting[0])]
        )
        fitting = len(uids) - len(waiting)
        return f"Only {fitting:,} of {len(uids):,} pods fit. " * (fitting > 0) + why

    def _pods(self, job: Job, attempt: int, count: int, templates: list[Fields]) -> Changes:
        copy, simulation = copy_of(job, attempt, ""), self._simulation
        copy["spec"]["parallelism"] = count
        return submit_objects([copy, *templates], simulation.cluster, job.namespace, simulation.now).changes


@contextmanager
def room_on(cluster: Cluster, now: float) -> Iterator[Room]:
    """Only free room counts: a Job that could run elsewhere is no reason to evict."""
    with simulating(cluster, now) as simulation:
        simulation.forbid_evictions()
        yield Room(simulation)
