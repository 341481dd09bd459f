"""What has changed since a worker last looked, in the terms that decide which parked pods wake."""

from dataclasses import dataclass, field
from enum import Enum, auto

SPARED = ""  # Among budgets, it stands for the pods that sit out after a refused eviction.


class Change(Enum):
    NODES = auto()  # A node, a namespace or the policy. It can cure anything.
    ROOM = auto()  # A pod left a node. It cures only that node.
    PODS = auto()  # A pod came, went or was relabelled. It can cure whole topology domains.
    STORAGE = auto()
    DEVICES = auto()
    TURNS = auto()  # A starving unit let go of room, so another may have its turn.


@dataclass(slots=True)
class News:
    changes: set[Change] = field(default_factory=set)
    freed: set[int] = field(default_factory=set)  # The rows behind ROOM.
    claimants: set[str] = field(default_factory=set)  # Those whose holds may yield now, as a victim went.
    budgets: set[str] = field(default_factory=set)  # Those that may allow more now.
    gangs: set[str] = field(default_factory=set)  # The gangs and reservations of which anything changed.
    regrouped: set[str] = field(default_factory=set)  # Unchanged pods that joined or left a gang.
    pods_moved: bool = False  # PODS, kept apart because every placement sets it.
