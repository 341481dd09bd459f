"""The parts of an explanation. They are what `-o json` prints."""

from typing import Literal

from msgspec import Struct

from bayplan.model.reports import Outcome
from bayplan.model.wording import counted

type State = Literal["waiting", "binding", "bound", "leaving", "gone", "started", "held"]
type Cause = Literal[
    "capacity",
    "size",
    "fragmentation",
    "constraints",
    "quota",
    "queue",
    "members",
    "group",
    "hold",
    "turn",
    "leaving",
    "gated",
    "error",
    "scheduler",
    "unsupported",
]


class Step(Struct):
    """One rule's part in the funnel of nodes."""

    reason: str
    refused: int
    left: int


class Miss(Struct):
    node: str
    lacks: list[str]


class Edit(Struct, omit_defaults=True):
    """One change. docs/inspecting.md lists the actions."""

    action: str
    words: str
    target: str = ""
    count: int = 0
    values: dict[str, str] = {}
    pods: list[str] = []  # Those to change, or to remove.


class Remedy(Struct):
    """Edits with which the planner placed it, with every other waiting pod competing."""

    edits: list[Edit]
    evictions: int = 0
    others: int = 0  # Waiting pods that take their share of the change.

    @property
    def words(self) -> str:
        sentence = ", and ".join(edit.words for edit in self.edits)
        victims = f" That evicts {counted(self.evictions, 'pod')}." if self.evictions else ""
        others = f" That also places {counted(self.others, 'other waiting pod')}." if self.others else ""
        return f"{sentence[0].upper()}{sentence[1:]}.{victims}{others}"


class Explanation(Struct):
    subject: str  # `pod namespace/name` or `gang namespace/name`.
    state: State
    summary: str
    cause: Cause | None = None
    uid: str = ""  # Of a pod that exists.
    reason: str = ""  # With the message, what the scheduler writes on a waiting pod.
    message: str = ""
    node: str = ""
    since: int = 0  # The Unix time at which it was bound, or else created.
    queue: str = ""
    gang: str = ""
    nodes: int = 0  # How many enter the funnel.
    funnel: list[Step] = []
    misses: list[Miss] = []
    remedies: list[Remedy] = []  # The smallest first.
    is_cut_short: bool = False  # There was no time to try every change.
    history: list[Outcome] = []  # Of pods of this name, oldest first.
