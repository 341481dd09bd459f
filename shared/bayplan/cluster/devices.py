"""Device state: the records, and which devices are allocated or promised."""

from collections import Counter
from typing import NamedTuple

from bayplan.cluster.multimap import Multimap
from bayplan.cluster.recent import Recent
from bayplan.model.devices import Allocation, DeviceClaim, DeviceClass, DeviceId, DeviceSlice

SHARED = ""  # Stands for the slices that belong to no one node.


class PoolState(NamedTuple):
    generation: int  # Slices of older generations do not count.
    complete: bool
    valid: bool  # No two devices have one name.


class Devices:
    TABLES = ("device_claims", "device_slices", "device_classes")

    def __init__(self) -> None:
        self.device_claims: dict[str, DeviceClaim] = {}
        self.device_slices: dict[str, DeviceSlice] = {}
        self.device_classes: dict[str, DeviceClass] = {}

        self.taken = Multimap[DeviceId, str]()  # By which claims.
        self.promises = Multimap[str, Allocation]()  # Claim: what it was promised, counted once per pod.
        self.slices_on = Multimap[str, str]()  # By node, or under SHARED.
        self.changed = Recent[str]()  # The nodes whose devices changed. SHARED means possibly all.
        self._slices_in = Multimap[tuple[str, str], str]()
        self._homes = Multimap[tuple[str, str], str]()  # Pool: the nodes that its slices are on.
        self._pools: dict[tuple[str, str], PoolState] = {}

    def change(self, key: str, record: object, sign: int) -> None:
        """Index a record that came (sign 1), or stop indexing one that went (sign -1)."""
        match record:
            case DeviceClaim(allocation=Allocation() as allocation):
                self._take(key, allocation, sign)
            case DeviceSlice():
                pool = (record.driver, record.pool)
                self.changed.extend({record.node, *self._homes.of(pool)})
                self.slices_on.change(record.node, key, sign)
                self._slices_in.change(pool, key, sign)
                self._homes.change(pool, record.node, sign)
                self._pools.pop(pool, None)
            case DeviceClass():
                self.changed.extend([SHARED])

    def promise(self, allocations: tuple[tuple[str, Allocation], ...], sign: int) -> None:
        for claim, allocation in allocations:
            self.promises.change(claim, allocation, sign)
            self._take(claim, allocation, sign)

    def allocation(self, claim_key: str) -> Allocation | None:
        return self.device_claims[claim_key].allocation or next(iter(self.promises.of(claim_key)), None)

    def pool(self, driver: str, name: str) -> PoolState:
        if (driver, name) not in self._pools:
            slices = [self.device_slices[key] for key in self._slices_in.of((driver, name))]
            generation = max(each.generation for each in slices)
            newest = [each for each in slices if each.generation == generation]
            names = Counter(device.name for each in newest for device in each.devices)
            complete = len(newest) == newest[0].slices_in_pool
            self._pools[driver, name] = PoolState(generation, complete, names.total() == len(names))
        return self._pools[driver, name]

    def _take(self, claim: str, allocation: Allocation, sign: int) -> None:
        for grant in allocation.grants:
            if not grant.admin:
                self.taken.change(grant.device, claim, sign)
        self.changed.extend(
            {node for grant in allocation.grants for node in self._homes.of(grant.device[:2])}
        )
