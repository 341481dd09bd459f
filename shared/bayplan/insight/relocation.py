"""Relocation: which pods may be moved, and a held destination for each. Use it inside a trial."""

from collections import Counter

import numpy as np
from msgspec import Struct

from bayplan.cluster.columns import ALL, Mask
from bayplan.insight.drafts import belongs_to_node
from bayplan.model.decisions import Hold
from bayplan.model.owners import RECREATING
from bayplan.planning.booking_terms import immovable
from bayplan.planning.bounds import NO_RELIEF
from bayplan.planning.fit import Fits
from bayplan.planning.holds import without
from bayplan.planning.slot_search import slot_hold
from bayplan.planning.successors import successor_stand_in

_CRITICAL = 2 * 10**9
_UNIT = "defrag"


class PlannedMove(Struct):
    namespace: str
    pod: str
    uid: str
    from_node: str
    to_node: str


class Relocator:
    def __init__(self, fits: Fits) -> None:
        self.closed: Mask = np.zeros(fits.cluster.nodes.size, bool)  # No pod is moved onto these.
        self._fits = fits
        self._cluster = cluster = fits.cluster
        self._with_devices = {
            uid for each in cluster.devices.device_claims.values() for uid in each.reserved_for
        }
        self._places: dict[str, int] = {}

    def is_movable(self, uid: str) -> bool:
        """Pods that run to an end stay, since their work would be lost."""
        cluster = self._cluster
        if not (pod := cluster.pods.get(uid)) or not pod.node or pod.deleted or pod.mortal:
            return False
        if pod.owner.partition("/")[0] not in RECREATING or belongs_to_node(pod) or pod.priority >= _CRITICAL:
            return False
        if uid in cluster.evictions or uid in self._with_devices or uid in cluster.booking_index.replacing:
            return False
        if _slot(uid) in cluster.holds or immovable(cluster, uid):
            return False
        # A budget that allows one at a time allows any number of moves, one after another.
        budgets = cluster.budget_index.covering(pod)
        return len(budgets) < 2 and all(cluster.budget_index.allowance(key) > 0 for key in budgets)

    def has_anywhere_to_go(self, uid: str) -> bool:
        """A quick test, by what nodes had free when such a pod was first asked about."""
        pod = self._cluster.pods[uid]
        if pod.shape not in self._places:
            local = self._fits.of(pod).local
            self._places[pod.shape] = int(np.count_nonzero(local.allows(ALL) & ~self.closed)) if local else 0
        return self._places[pod.shape] > 0

    def relocate(self, uids: list[str]) -> list[PlannedMove] | None:
        """Hold a destination for each, or for none. The pods stay, as they do until their moves begin."""
        cluster, moves, leaving = self._cluster, [], Counter[str]()
        with cluster.trial() as trial:
            for uid in sorted(uids, key=self._size, reverse=True):
                pod = cluster.pods[uid]
                if gang := cluster.gangs.of(pod):
                    leaving[gang.key] = sum(_slot(each) in cluster.holds for each in gang.placed)
                if immovable(cluster, uid, leaving) or not (hold := self._destination(uid)):
                    return None
                cluster.put("holds", _slot(uid), hold)
                moves.append(PlannedMove(pod.namespace, pod.name, uid, pod.node, hold.node))
            trial.keep = True
        return moves

    def _size(self, uid: str) -> tuple[float, str]:
        requests = self._cluster.shapes[self._cluster.pods[uid].shape].requests
        capacity = self._cluster.capacity()
        return max(amount / max(capacity.get(name, 0), 1) for name, amount in requests.items()), uid

    def _destination(self, uid: str) -> Hold | None:
        """The fullest node that takes it, which leaves the large gaps for what is to come."""
        cluster, pod = self._cluster, self._cluster.pods[uid]
        stand_in = successor_stand_in(cluster, pod)
        with without(cluster, "pods", [uid]):
            allowed = (fit := self._fits.of(pod)).allows(ALL) & ~self.closed
            allowed[cluster.nodes.rows[pod.node]] = False
            if not len(rows := np.flatnonzero(allowed)):
                return None
            requests = stand_in.shape.requests
            names = [name for name in requests if "/" in name] or requests.keys() - {"pods"} or requests
            spare = sum(NO_RELIEF.free(cluster, name)[rows] / requests[name] for name in names)
            return slot_hold(_UNIT, stand_in, fit.assumption(int(rows[np.argmin(spare)])), uid)


def _slot(uid: str) -> str:
    return f"{_UNIT}#{uid}"
