"""Storage state: the records, and who uses, was promised or has attached what."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from bayplan.cluster.columns import Ints, Mask
from bayplan.cluster.multimap import Multimap
from bayplan.cluster.nodes import NodeTable
from bayplan.cluster.seat import Seat
from bayplan.cluster.volume_pool import Reach, VolumePool
from bayplan.model.selectors import NodeTerm
from bayplan.model.shape import Disk, Shape
from bayplan.model.storage import (
    Attachment,
    StorageCapacity,
    StorageClass,
    StorageDriver,
    Volume,
    VolumeClaim,
)

type Handle = tuple[str, str]  # A CSI driver and its name for a volume.
_UNLIMITED = 2**31


class Storage:
    TABLES = (
        "volume_claims",
        "volumes",
        "storage_classes",
        "storage_drivers",
        "storage_capacities",
        "attach_limits",
        "attachments",
    )

    def __init__(self, nodes: NodeTable) -> None:
        self.volume_claims: dict[str, VolumeClaim] = {}
        self.volumes: dict[str, Volume] = {}
        self.storage_classes: dict[str, StorageClass] = {}
        self.storage_drivers: dict[str, StorageDriver] = {}
        self.storage_capacities: dict[str, StorageCapacity] = {}
        self.attach_limits: dict[str, dict[str, int]] = {}
        self.attachments: dict[str, Attachment] = {}

        self.users = Multimap[str, str]()  # Claim: the nodes of the pods that use it.
        self.promises = Multimap[str, tuple[str, str]]()  # Claim: the volume (or "") and node chosen for it.
        self.promised = Multimap[str, str]()  # Volume: the claim that it was chosen for.
        self.reserved = Multimap[str, str]()  # Claim: the volumes that already refer to it.

        self._nodes = nodes
        self._unclaimed = Multimap[str, str]()  # Class: its volumes that any claim may take.
        self._pools: dict[str, VolumePool] = {}
        self._capacities = Multimap[str, StorageCapacity]()  # By class.
        self._largest: dict[str, Ints] = {}
        self._mounted = Multimap[Disk, str]()  # Inline disk: the nodes that it is used on.
        self._sites: dict[Reach, Ints] = {}
        self._claims_of = Multimap[str, str]()  # Volume: the claims that name it.
        self._used_on = Multimap[str, str | Handle]()  # Node: its pods' claims and inline disks.
        self._attached_on = Multimap[str, Attachment]()
        self._attached_to = Multimap[str, str]()  # Volume: the nodes that it is attached to.
        self._stale: set[str] = set()  # The nodes whose entries in the indexes below are out of date.
        self._counted: dict[str, tuple[set[Handle], dict[str, int]]] = {}
        self._in_use_on = Multimap[Handle, str]()
        self._limited = Multimap[str, str]()  # Driver: the nodes that limit it.
        self._spare: dict[str, Ints] = {}  # Driver: how many more each row can attach.

    def change(self, key: str, record: object, sign: int) -> None:
        """Index a record that came (sign 1), or stop indexing one that went (sign -1)."""
        match record:
            case VolumeClaim():
                if record.volume:
                    self._claims_of.change(record.volume, key, sign)
                self._stale.update(self.users.of(key))
            case Volume():
                if record.claim:
                    self.reserved.change(record.claim, key, sign)
                elif record.available and not record.deleting:
                    self._unclaimed.change(record.storage_class, key, sign)
                    self._pools.pop(record.storage_class, None)
                self._stale.update(self._attached_to.of(key), *map(self.users.of, self._claims_of.of(key)))
            case StorageClass():
                self._stale.update(self._used_on)
            case StorageCapacity():
                self._capacities.change(record.storage_class, record, sign)
                self._largest.pop(record.storage_class, None)
            case Attachment():
                self._attached_on.change(record.node, record, sign)
                self._attached_to.change(record.volume, record.node, sign)
                self._stale.add(record.node)
            case dict():
                self._stale.add(key)

    def change_seat(self, seat: Seat, shape: Shape, sign: int) -> None:
        for claim in {f"{seat.namespace}/{reference.name}" for reference in seat.volumes}:
            self.users.change(claim, seat.node, sign)
            self._used_on.change(seat.node, claim, sign)
        for disk in shape.disks:
            self._mounted.change(disk, seat.node, sign)
            self._used_on.change(seat.node, (disk.driver, disk.handle), sign)
        for claim, volume in seat.promised_volumes:
            self.promises.change(claim, (volume, seat.node), sign)
            if volume:
                self.promised.change(volume, claim, sign)
        self._stale.add(seat.node)

    def forget_rows(self) -> None:
        self._pools.clear()
        self._largest.clear()
        self._sites.clear()
        self._spare.clear()

    def nodes_clashing_with(self, disk: Disk) -> Iterator[str]:
        if disk.use != "any":
            yield from self._mounted.of(Disk(disk.driver, disk.handle, "exclusive"))
        if disk.use == "exclusive":
            yield from self._mounted.of(Disk(disk.driver, disk.handle, "read"))

    def largest(self, storage_class: str) -> Ints:
        """Return the largest volume of a class that can be provisioned for each row."""
        if storage_class not in self._largest:
            largest = self._largest[storage_class] = np.zeros(self._nodes.size, np.int64)
            for capacity in sorted(self._capacities.of(storage_class), key=lambda each: each.largest):
                terms = (NodeTerm(capacity.nodes),) if capacity.nodes else None
                largest[self._site(terms)] = capacity.largest
        return self._largest[storage_class]

    def pool(self, storage_class: str) -> VolumePool:
        if storage_class not in self._pools:
            volumes = {name: self.volumes[name] for name in self._unclaimed.of(storage_class)}
            self._pools[storage_class] = VolumePool(volumes, self._nodes.size, self._site)
        return self._pools[storage_class]

    def handle(self, claim_key: str) -> Handle | None:
        """Return what a claim attaches. One that has no volume yet will get it from its class's driver."""
        if not (claim := self.volume_claims.get(claim_key)):
            return None
        if volume := self.volumes.get(claim.volume):
            return (volume.driver, volume.handle) if volume.driver else None
        storage_class = self.storage_classes.get(claim.storage_class)
        return (storage_class.driver, claim_key) if storage_class else None

    def can_attach(self, wanted: set[Handle]) -> Mask:
        """Return the rows that can attach these volumes on top of their own."""
        while self._stale:
            self._recount(self._stale.pop())
        rows, allowed = self._nodes.rows, np.ones(self._nodes.size, bool)
        for driver, count in Counter(driver for driver, _ in wanted).items():
            spare = self._spare_of(driver)
            enough = spare >= count
            present = Counter(n for each in wanted if each[0] == driver for n in self._in_use_on.of(each))
            for node in present.keys() & self._nodes.records.keys():
                enough[rows[node]] = spare[rows[node]] >= count - present[node]
            allowed &= enough
        return allowed

    def _spare_of(self, driver: str) -> Ints:
        """A driver that no node limits gets no column, or tenants could invent any number of them."""
        if (column := self._spare.get(driver)) is None:
            column = np.full(self._nodes.size, _UNLIMITED)
            if limited := self._limited.of(driver):
                self._spare[driver] = column
            for node in limited:
                self._write_spare(node, driver, self._counted[node][1][driver])
        return column

    def _write_spare(self, node: str, driver: str, spare: int) -> None:
        if driver in self._spare and node in self._nodes.records:
            self._spare[driver][self._nodes.rows[node]] = spare

    def _site(self, terms: Reach) -> Ints:
        if terms not in self._sites:
            nodes = self._nodes
            self._sites[terms] = (nodes.present if terms is None else nodes.matching_any(terms)).nonzero()[0]
        return self._sites[terms]

    def _recount(self, node: str) -> None:
        if counted := self._counted.pop(node, None):
            self._index_counts(node, *counted, -1)
        if not (limits := self.attach_limits.get(node)):
            return
        used = (self.handle(each) if isinstance(each, str) else each for each in self._used_on.of(node))
        in_use = {handle for handle in used if handle}
        attached = in_use | {
            (attachment.driver, volume.handle)
            for attachment in self._attached_on.of(node)
            if (volume := self.volumes.get(attachment.volume)) and volume.driver
        }
        counts = Counter(driver for driver, _ in attached)
        self._counted[node] = (
            in_use,
            {driver: max(most - counts[driver], 0) for driver, most in limits.items()},
        )
        self._index_counts(node, *self._counted[node], 1)

    def _index_counts(self, node: str, in_use: set[Handle], spare: dict[str, int], sign: int) -> None:
        for handle in in_use:
            self._in_use_on.change(handle, node, sign)
        for driver, count in spare.items():
            self._limited.change(driver, node, sign)
            self._write_spare(node, driver, count if sign > 0 else _UNLIMITED)
