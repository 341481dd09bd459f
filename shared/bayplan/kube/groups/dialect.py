"""What a dialect has to supply."""

from collections.abc import Callable
from typing import NamedTuple

from bayplan.kube.objects import RawJson
from bayplan.model.groups import Group, GroupStatus, Progress


class View(NamedTuple):
    """What a status should say."""

    phase: str
    counts: dict[str, int]  # Named as in the object, which is also as in `GroupStatus`.
    reason: str = ""  # Without one, there is no condition.
    message: str = ""
    condition: dict[str, str] = {}  # The condition's other fields. They follow from the phase or reason.


class Dialect(NamedTuple):
    name: str
    group: str
    version: str
    kind: str
    # From the object's spec. It raises ValueError for what cannot be read or honoured.
    read: Callable[[RawJson], Group]
    # None as a whole where the status is not a scheduler's to write, and as a result to leave it as it is.
    view: Callable[[GroupStatus, Progress], View | None] | None = None
    pod_keys: tuple[str, ...] = ()  # The labels or annotations by which a pod names its group.
    role_key: str = ""
    by_owner: bool = False  # Its members are the pods that have the same controller as the object.
    has_conditions: bool = False
    has_status_subresource: bool = False
    admits: bool = False  # Operators create no pods until the status has a phase.

    @property
    def resource(self) -> str:
        return f"{self.kind.lower()}s"


def members(progress: Progress) -> int:
    return progress.pending + progress.running + progress.succeeded + progress.failed


def pod_counts(progress: Progress) -> dict[str, int]:
    return {"running": progress.running, "succeeded": progress.succeeded, "failed": progress.failed}
