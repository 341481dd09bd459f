"""How many more copies of some workloads would fit."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from bayplan.insight.simulation import OutOfTimeError, Simulation
from bayplan.model.changes import Changes
from bayplan.planning.bounds import Bounds
from bayplan.planning.fit import fit_key
from bayplan.planning.search import is_independent
from bayplan.planning.units import lone

MAX_COPIED_PODS = 200_000


class Copies(Struct):
    count: int
    is_exact: bool  # Otherwise the count was cut short, and more may fit.


def count_copies(simulation: Simulation, copy: Callable[[int], Changes]) -> Copies:
    """Copies evict nobody. They are added in batches that double, and then halve."""
    simulation.forbid_evictions()
    count, batch, is_growing = 0, 1, True
    try:
        simulation.run()
        if not (size := len(copy(1).pods)) or (exact := _count_by_bounds(simulation, copy(1))) is None:
            while size and batch and (count + batch) * size <= MAX_COPIED_PODS:
                fits = _add_copies(simulation, map(copy, range(count + 1, count + batch + 1)))
                count, is_growing = count + batch * fits, is_growing and fits
                batch = batch * 2 if is_growing else batch if fits and batch == 1 else batch // 2
            return Copies(count, is_exact=not batch)
    except OutOfTimeError:
        return Copies(count, is_exact=False)
    return Copies(exact, is_exact=True)


def _add_copies(simulation: Simulation, copies: Iterable[Changes]) -> bool:
    """Keep them only if all fit."""
    changes = Changes()
    for each in copies:
        changes.merge(each)
    with simulation.supposing(changes) as supposition:
        uids = [uid for uid in changes.pods if uid in simulation.cluster.unbound]
        supposition.keep = bool(uids) and simulation.run(simulation.all_placed(uids))
    return supposition.keep


def _count_by_bounds(simulation: Simulation, copy: Changes) -> int | None:
    """For alike pods that matter to each other only by their room, the planner's bound is exact."""
    cluster, fits = simulation.cluster, simulation.fits
    with simulation.supposing(copy):
        (uid, pod), *others = ((uid, cluster.pods[uid]) for uid in copy.pods)
        fit = fits.of(pod)
        if any(fit_key(cluster, pod) != fit_key(cluster, other) for _, other in others):
            return None
        if not cluster.plannable(uid) or pod.gang or fit.wide or fit.gates or not is_independent(fits, pod):
            return None
        if cluster.numa.taken.any():  # The bound overlooks the room that NUMA-bound pods keep from others.
            return None
        return sum(int(column.sum()) for column in Bounds(fits, lone(uid, pod)).copies()) // len(copy.pods)
