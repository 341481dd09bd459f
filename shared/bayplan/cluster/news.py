"""What has changed since a worker last looked, in the terms that decide which parked pods wake."""

from dataclasses import dataclass, field
from enum import Enum, auto


class Change(Enum):
    NODES = auto()  # A node, a namespace or the policy. It can cure anything.
    ROOM = auto()  # A pod left a node. It cures only that node.
    PODS = auto()  # A pod came, went or was relabelled. It can cure whole topology domains.
    STORAGE = auto()
    DEVICES = auto()
    BUDGETS = auto()  # A pod that could not be evicted perhaps can be now.


@dataclass(slots=True)
class News:
    changes: set[Change] = field(default_factory=set)
    freed: set[int] = field(default_factory=set)  # The rows behind ROOM.
    pods_moved: bool = False  # PODS, kept apart because every placement sets it.
