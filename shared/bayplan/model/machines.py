"""What Katalyst's agent and node managers report about a machine, and what pods ask of them."""

from bayplan.model.base import Record

CNR_RESOURCE = "customnoderesources"
RECLAIMED = tuple(f"resource.katalyst.kubewharf.io/reclaimed_{name}" for name in ("millicpu", "memory"))
MAX_NUMA_NODES = 8  # Every subset of them is weighed. The kubelet's Topology Manager has the same default.
# A NUMA node that a NUMA-bound pod uses offers none of these to shared-core pods.
PINNED = ("cpu", "memory")

type Shares = tuple[tuple[int, dict[str, int]], ...]  # What one pod has of each NUMA node, by its id.


class NumaNode(Record, frozen=True):
    id: int
    socket: int
    allocatable: dict[str, int]


class Topology(Record, frozen=True):
    numa_nodes: tuple[NumaNode, ...] = ()  # In the order of their ids.
    single: bool = False  # The kubelet admits no pod that spans several.
    problem: str = ""  # Why it cannot be read.


class Load(Record, frozen=True):
    """Measured use. The ingester deletes it once it is stale, so whoever reads it needs no clock."""

    cpu: int
    memory: int


class NumaBinding(Record, frozen=True):
    exclusive: bool = False
    aligned: tuple[str, ...] = ()  # What an exclusive pod's NUMA nodes must hold besides cpu and memory.
    unsupported: str = ""  # As a shape's, but only while the CustomNodeResource CRD is served.


def pinned_requests(requests: dict[str, int]) -> dict[str, int]:
    """Return the requests as the agent grants them to a NUMA-bound pod: in whole cores."""
    lacking = -requests.get("cpu", 0) % 1000
    return requests | {"cpu": requests["cpu"] + lacking} if lacking else requests
