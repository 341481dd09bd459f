"""Facts about persistent storage. Claims are keyed by `namespace/name`, and sizes are in bytes."""

from bayplan.model.base import Record
from bayplan.model.selectors import NodeTerm, Selector


class Access(Record, frozen=True):
    """What a claim asks of a volume besides size, or what a volume offers."""

    modes: frozenset[str] = frozenset()
    block: bool = False
    attributes_class: str = ""


class VolumeClaim(Record, frozen=True):
    uid: str
    storage_class: str = ""
    size: int = 0
    access: Access = Access()
    selector: Selector = ()
    volume: str = ""
    bound: bool = False
    lost: bool = False
    deleting: bool = False
    selected_node: str = ""  # Where its volume is being provisioned.
    owner_uid: str = ""


class Volume(Record, frozen=True):
    storage_class: str = ""
    size: int = 0
    access: Access = Access()
    labels: str = ""
    node_terms: tuple[NodeTerm, ...] | None = None
    claim: str = ""
    claim_uid: str = ""
    available: bool = False
    deleting: bool = False
    driver: str = ""  # The CSI driver that attaches it.
    handle: str = ""


class StorageClass(Record, frozen=True):
    provisioner: str
    driver: str  # The provisioner, or the CSI driver that has replaced it.
    waits_for_pod: bool = False
    node_terms: tuple[NodeTerm, ...] | None = None
    default_since: int | None = None  # If it is marked as the default: when it was created. The newest wins.


class StorageDriver(Record, frozen=True):
    reports_capacity: bool = False


class StorageCapacity(Record, frozen=True):
    storage_class: str
    nodes: Selector
    largest: int


class Attachment(Record, frozen=True):
    node: str
    driver: str
    volume: str
