"""Storage objects, reduced to their records."""

import msgspec

from bayplan.kube.objects import (
    LabelSelector,
    NodeSelector,
    Object,
    Part,
    RawJson,
    Reduced,
    label_selector,
    requirements,
    unix_time,
)
from bayplan.model.quantity import parse_amount
from bayplan.model.selectors import NodeTerm, Requirement, pack_labels
from bayplan.model.shape import Disk
from bayplan.model.storage import (
    Access,
    Attachment,
    StorageCapacity,
    StorageClass,
    StorageDriver,
    Volume,
    VolumeClaim,
)

SELECTED_NODE = "volume.kubernetes.io/selected-node"
_BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
OLD_CLASS = "volume.beta.kubernetes.io/storage-class"
_DEFAULT_MARKS = [f"storageclass.{stage}kubernetes.io/is-default-class" for stage in ("", "beta.")]
_ANY_NODE = (Requirement("", "DoesNotExist"),)

# In-tree volume plugins, and the CSI drivers that now do their work.
_MIGRATED = {
    "kubernetes.io/aws-ebs": "ebs.csi.aws.com",
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
    "kubernetes.io/cinder": "cinder.csi.openstack.org",
    "kubernetes.io/gce-pd": "pd.csi.storage.gke.io",
    "kubernetes.io/portworx-volume": "pxd.portworx.com",
}


class _Source(Part):
    """The naming fields of every kind of disk."""

    volumeID: str = ""
    pd_name: str = ""
    diskURI: str = ""
    iqn: str = ""
    monitors: list[str] = []
    pool: str = ""
    image: str = ""
    read_only: bool = False


class DiskSources(Part):
    """The in-tree disks that a pod's volume or a PersistentVolume can name."""

    aws_elastic_block_store: _Source | None = None
    gce_persistent_disk: _Source | None = None
    azure_disk: _Source | None = None
    cinder: _Source | None = None
    portworx_volume: _Source | None = None
    iscsi: _Source | None = None
    rbd: _Source | None = None

    def disks(self) -> list[Disk]:
        if ebs := self.aws_elastic_block_store:
            return [Disk(_MIGRATED["kubernetes.io/aws-ebs"], ebs.volumeID, "exclusive")]
        if pd := self.gce_persistent_disk:
            return [
                Disk(_MIGRATED["kubernetes.io/gce-pd"], pd.pd_name, "read" if pd.read_only else "exclusive")
            ]
        if iscsi := self.iscsi:
            return [Disk("iscsi", iscsi.iqn, "read" if iscsi.read_only else "exclusive")]
        if rbd := self.rbd:  # Two images are the same if they have any monitor in common.
            handles = [f"{monitor}/{rbd.pool}/{rbd.image}" for monitor in rbd.monitors]
            return [Disk("rbd", handle, "read" if rbd.read_only else "exclusive") for handle in handles]
        others = {
            "azure-disk": self.azure_disk,
            "cinder": self.cinder,
            "portworx-volume": self.portworx_volume,
        }
        return [
            Disk(_MIGRATED[f"kubernetes.io/{plugin}"], source.volumeID or source.diskURI)
            for plugin, source in others.items()
            if source
        ]


class _Phase(Part):
    phase: str = ""


class _Requests(Part):
    requests: dict[str, str] = {}


class _AccessSpec(DiskSources):
    storage_class_name: str = ""
    access_modes: list[str] = []
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str = ""

    @property
    def access(self) -> Access:
        block = self.volume_mode == "Block"
        return Access(frozenset(self.access_modes), block, self.volume_attributes_class_name)


class _ClaimSpec(_AccessSpec):
    resources: _Requests = msgspec.field(default_factory=_Requests)
    selector: LabelSelector | None = None
    volume_name: str = ""


class _Claim(Object):
    spec: _ClaimSpec
    status: _Phase = msgspec.field(default_factory=_Phase)


def reduce_claim(raw: RawJson) -> Reduced:
    claim = msgspec.json.decode(raw, type=_Claim)
    metadata, spec = claim.metadata, claim.spec
    record = VolumeClaim(
        uid=metadata.uid,
        storage_class=metadata.annotations.get(OLD_CLASS, spec.storage_class_name),
        size=parse_amount(spec.resources.requests.get("storage", "0")),
        access=spec.access,
        selector=label_selector(spec.selector) if spec.selector else (),
        volume=spec.volume_name,
        bound=bool(spec.volume_name) and _BIND_COMPLETED in metadata.annotations,
        lost=claim.status.phase == "Lost",
        deleting=metadata.deletion_timestamp is not None,
        selected_node=metadata.annotations.get(SELECTED_NODE, ""),
        owner_uid=metadata.controller.uid if metadata.controller else "",
    )
    return metadata.key, (record,)


class _ClaimReference(Part):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class _Csi(Part):
    driver: str = ""
    volume_handle: str = ""


class _VolumeAffinity(Part):
    required: NodeSelector | None = None


class _VolumeSpec(_AccessSpec):
    capacity: dict[str, str] = {}
    claim_ref: _ClaimReference | None = None
    csi: _Csi | None = None
    node_affinity: _VolumeAffinity = msgspec.field(default_factory=_VolumeAffinity)


class _Volume(Object):
    spec: _VolumeSpec
    status: _Phase = msgspec.field(default_factory=_Phase)


def reduce_volume(raw: RawJson) -> Reduced:
    volume = msgspec.json.decode(raw, type=_Volume)
    metadata, spec = volume.metadata, volume.spec
    disk = (
        Disk(spec.csi.driver, spec.csi.volume_handle) if spec.csi else next(iter(spec.disks()), Disk("", ""))
    )
    record = Volume(
        storage_class=metadata.annotations.get(OLD_CLASS, spec.storage_class_name),
        size=parse_amount(spec.capacity.get("storage", "0")),
        access=spec.access,
        labels=pack_labels(metadata.labels),
        node_terms=_label_terms(spec.node_affinity.required),
        claim=f"{spec.claim_ref.namespace}/{spec.claim_ref.name}" if spec.claim_ref else "",
        claim_uid=spec.claim_ref.uid if spec.claim_ref else "",
        available=volume.status.phase == "Available",
        deleting=metadata.deletion_timestamp is not None,
        driver=disk.driver,
        handle=disk.handle,
    )
    return metadata.name, (record,)


def _label_terms(selector: NodeSelector | None) -> tuple[NodeTerm, ...] | None:
    """A volume's affinity is matched against labels alone, so a term of only fields matches every node."""
    if selector is None:
        return None
    return tuple(
        NodeTerm(requirements(term.match_expressions) or (_ANY_NODE if term.match_fields else ()))
        for term in selector.node_selector_terms or ()
    )


class _TopologyLabel(Part):
    key: str
    values: tuple[str, ...] = ()


class _Topology(Part):
    match_label_expressions: list[_TopologyLabel] = []


class _Class(Object):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: list[_Topology] = []


def reduce_class(raw: RawJson) -> Reduced:
    found = msgspec.json.decode(raw, type=_Class)
    terms = tuple(
        NodeTerm(tuple(Requirement(label.key, "In", label.values) for label in term.match_label_expressions))
        for term in found.allowed_topologies
    )
    driver = _MIGRATED.get(found.provisioner, found.provisioner)
    waits = found.volume_binding_mode == "WaitForFirstConsumer"
    is_default = any(found.metadata.annotations.get(mark) == "true" for mark in _DEFAULT_MARKS)
    since = unix_time(found.metadata.creation_timestamp) if is_default else None
    return found.metadata.name, (StorageClass(found.provisioner, driver, waits, terms or None, since),)


class _Limit(Part):
    count: int | None = None


class _NodeDriver(Part):
    name: str
    allocatable: _Limit = msgspec.field(default_factory=_Limit)


class _Where(Part):
    persistent_volume_name: str = ""


class _CsiSpec(Part):
    """The fields of a CSINode, a CSIDriver and a VolumeAttachment."""

    drivers: list[_NodeDriver] | None = None
    storage_capacity: bool = False
    attacher: str = ""
    node_name: str = ""
    source: _Where = msgspec.field(default_factory=_Where)


class _CsiObject(Object):
    spec: _CsiSpec


def reduce_attach_limits(raw: RawJson) -> Reduced:
    node = msgspec.json.decode(raw, type=_CsiObject)
    counts = {driver.name: driver.allocatable.count for driver in node.spec.drivers or ()}
    return node.metadata.name, ({name: count for name, count in counts.items() if count is not None} or None,)


def reduce_driver(raw: RawJson) -> Reduced:
    driver = msgspec.json.decode(raw, type=_CsiObject)
    return driver.metadata.name, (StorageDriver(driver.spec.storage_capacity),)


def reduce_attachment(raw: RawJson) -> Reduced:
    found = msgspec.json.decode(raw, type=_CsiObject)
    volume = found.spec.source.persistent_volume_name
    return found.metadata.name, (
        Attachment(found.spec.node_name, found.spec.attacher, volume) if volume else None,
    )


class _Capacity(Object):
    storage_class_name: str
    node_topology: LabelSelector | None = None
    capacity: str | None = None
    maximum_volume_size: str | None = None


def reduce_capacity(raw: RawJson) -> Reduced:
    found = msgspec.json.decode(raw, type=_Capacity)
    largest = parse_amount(found.maximum_volume_size or found.capacity or "0")
    record = StorageCapacity(found.storage_class_name, label_selector(found.node_topology), largest)
    return found.metadata.key, (record,)
