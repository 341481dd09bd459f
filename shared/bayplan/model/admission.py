"""What the API server reads to complete a new pod. Only what-if runs need it, for pods that do not exist."""

from bayplan.model.base import Record
from bayplan.model.shape import Toleration


class PriorityClass(Record, frozen=True):
    value: int
    is_default: bool = False
    never_preempts: bool = False


class RuntimeClass(Record, frozen=True):
    overhead: dict[str, str] = {}  # Quantities as written, here and below.
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class LimitRange(Record, frozen=True):
    """The defaults and bounds of each container in a namespace."""

    requests: dict[str, str] = {}
    limits: dict[str, str] = {}
    least: dict[str, str] = {}
    most: dict[str, str] = {}
