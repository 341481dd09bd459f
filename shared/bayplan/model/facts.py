"""Facts: API objects reduced to what decisions read. Only the ingester writes them."""

from sys import intern

from msgspec import Struct

from bayplan.model.base import Record
from bayplan.model.selectors import Selector
from bayplan.model.shape import Taint


class Node(Record, frozen=True):
    allocatable: dict[str, int] = {}
    labels: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False


class ManagedNode(Record, frozen=True):
    """A machine as its node manager reports it."""

    node: Node
    overhead: dict[str, int] = {}  # What the node manager keeps for itself.


class Wait(Record, frozen=True):
    """Why a pod waits: the reason and message of its `PodScheduled=False` condition."""

    reason: str
    message: str


class ClaimReference(Record, frozen=True):
    name: str  # Empty until a controller has made the claim.
    made_for: str = ""  # The pod's UID, if the claim is made for the pod and must be owned by it.


class Pod(Struct, omit_defaults=True, gc=False):
    """A pod that has not finished. Mutable only so that its strings can be interned."""

    namespace: str
    name: str
    shape: str
    scheduler: str
    created: int = 0  # Unix time.
    priority: int = 0
    labels: str = ""
    owner: str = ""  # The controller, as `Kind/name`.
    node: str = ""
    bound: int = 0  # The Unix time at which it got that node.
    deleted: int = 0  # The Unix time by which a terminating pod should be gone.
    batch: bool | None = None  # None leaves it to the pod's gang.
    gang: str = ""
    role: str = ""
    queue: str = ""  # By its own label. That of its namespace or its group comes first.
    head_start: int = 0  # Seconds, as asked for.
    keep_room: int = 0  # Likewise.
    mortal: bool = False  # It will end by itself: it has a deadline, or is not always restarted.
    lifetime: int = 0  # Its deadline plus its grace period, in seconds. 0 without a deadline.
    started: int = 0  # Unix time. Kept only with a gang or a lifetime.
    running: bool = False  # Kept only with a gang.
    doomed: bool = False  # A binder has set out to evict all of its gang.
    volumes: tuple[ClaimReference, ...] = ()
    numa: tuple[int, ...] = ()  # The NUMA nodes that its binding named.
    # The rest is kept only while the pod is unbound.
    device_claims: tuple[ClaimReference, ...] = ()
    never_preempts: bool = False
    nominated: str = ""
    gated: bool = False
    version: str = ""
    shown: Wait | None = None

    def intern_strings(self) -> None:
        self.namespace, self.scheduler = intern(self.namespace), intern(self.scheduler)
        self.shape, self.node = intern(self.shape), intern(self.node)
        self.labels, self.owner = intern(self.labels), intern(self.owner)
        if self.gang:
            self.gang, self.role = intern(self.gang), intern(self.role)

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}"


class Namespace(Record, frozen=True):
    labels: str = ""


class PodSet(Record, frozen=True):
    """The pods that a Service or a controller selects."""

    selector: Selector


class Budget(Record, frozen=True):
    selector: Selector
    allowed: int = 0
    disrupted: frozenset[str] = frozenset()  # The pods whose evictions `allowed` already reflects.


class Sync(Record, frozen=True):
    """Every collection has been listed in this epoch."""

    relist: int  # How many requests for a fresh list had been made when the listing began.
