"""Groups: what every dialect of pod group is reduced to.

A gang's key is `dialect/namespace/name`. Pods name it, and its group object, if any, is stored under it.
"""

from bayplan.model.base import Record
from bayplan.model.selectors import NodeTerm

MAX_GANG_SIZE = 20_000

NODE_CLASS = "bayplan.dev/node-class"
POOL = "bayplan.dev/pool"
DEFAULT_POOL = "default"  # Of a node that has a class and names no pool.

TIMED_OUT = "It is past its schedule timeout"

# The dialects of gangs that need no object.
BY_NAME, BY_OWNER, ALONE = "gang", "owner", "pod"


def gang_key(dialect: str, namespace: str, name: str) -> str:
    return f"{dialect}/{namespace}/{name}"


def dialect_of(key: str) -> str:
    return key.partition("/")[0]


def gang_name(key: str) -> str:
    """Return `namespace/name`, as messages show it."""
    return key.partition("/")[2]


class Wishes(Record, frozen=True):
    """What a group, or a pod by its annotations, asks for the whole gang."""

    size: int = 0  # The members that must be placed together. 0 where it is not stated.
    node_class: str = ""
    required: tuple[str, ...] = ()  # Node label keys. One domain of each must hold the gang.
    preferred: tuple[str, ...] = ()  # Narrowest first.
    problem: str = ""  # What cannot be read or honoured. The gang waits and says so.


class Group(Record, frozen=True):
    wishes: Wishes
    created: int = 0
    roles: dict[str, int] = {}  # The minimum of each role.
    resources: dict[str, int] = {}  # What the whole gang needs, pods to come included. Units as in shapes.
    timeout: int = 0  # Seconds, or 0 for none.
    batch: bool | None = None
    queue: str = ""
    head_start: int = 0  # Seconds, as asked for.
    node_terms: tuple[NodeTerm, ...] | None = None  # Members go only on nodes that match one.
    gang: str = ""  # The key of its gang, where pods do not name the object.


class GroupStatus(Record, frozen=True):
    """What a group object shows, in the words of its dialect."""

    uid: str
    version: str
    phase: str = ""
    pending: int = 0
    scheduled: int = 0
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    reason: str = ""  # Of its current condition.
    message: str = ""
    since: str = ""  # That condition's lastTransitionTime, as written.
    pool: str = ""
    claimed: bool = False  # It carries one of Bayplan's labels or annotations.


class Finished(Record, frozen=True):
    """A pod that has ended and may count towards a gang."""

    gang: str
    owner: str
    ended: int
    succeeded: bool = False
    role: str = ""
    scheduler: str = ""
    created: int = 0


class Progress(Record, frozen=True):
    """How far a gang has come, in no dialect's words."""

    minimum: int
    pending: int  # Members that exist and are not running yet, bound or not.
    bound: int  # Running or not.
    running: int
    succeeded: int
    failed: int
    started: bool  # Enough members are bound or have succeeded.
    timed_out: bool = False
    reason: str = ""  # While it has not started: what its members say, or "" if they say nothing yet.
    message: str = ""
    pool: str = ""
