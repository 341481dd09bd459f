"""One assumed pod, from the decision until it shows bound or gone, or gives up its node."""

from dataclasses import dataclass, field

from bayplan.model.decisions import Assumption
from bayplan.model.facts import Pod


@dataclass(slots=True)
class Bind:
    uid: str
    pod: Pod
    assumption: Assumption
    may_have_landed: bool
    gang: str = ""  # Only if that was not whole yet.
    annotations: dict[str, str] = field(default_factory=dict)  # For the binding to carry.
    failures: int = 0
    succeeded_at: float = 0  # By the monotonic clock.
    is_over: bool = False
