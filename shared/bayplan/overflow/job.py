"""A Job as the API server has it, and the ticket that says where an original runs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import msgspec

from bayplan.model.base import Record
from bayplan.model.errors import BayplanError

MANAGER = FINALIZER = "bayplan.dev/overflow"
# The ticket is a condition. Unlike an annotation, that is out of reach of those who may edit the Job, and
# does not come back with an exported manifest.
TICKET = "bayplan.dev/Ticket"

type Fields = dict[str, Any]
type Phase = Literal["waiting", "chosen", "sent", "withdrawing", "dropping", "started"]


class Setback(Record, frozen=True):
    until: int
    why: str


class Ticket(Record, frozen=True, rename="camel"):
    phase: Phase = "waiting"
    since: int = 0
    generation: int = 0  # Of the spec that was planned.
    attempt: int = 0
    cluster: str = ""
    cluster_id: str = ""  # It outlasts a peer's name, and tells when the name means another cluster.
    copy: str = ""  # The UID of the one copy that may run.
    why: str = ""  # It is withdrawn.
    refusals: dict[str, str] = {}  # By cluster.
    setbacks: dict[str, Setback] = {}  # The clusters that had their try, and sit out for a while.


class Site(NamedTuple):
    """The cluster that a lane looks after."""

    name: str
    id: str
    home_id: str
    namespaces: frozenset[str]  # Those that may use it. `*` stands for all.
    start_seconds: int

    def admits(self, namespace: str) -> bool:
        return not self.namespaces.isdisjoint((namespace, "*"))


@dataclass(frozen=True, repr=False)  # A spec may hold secrets.
class Job:
    fields: Fields

    @property
    def metadata(self) -> Fields:
        return self._part("metadata")

    @property
    def spec(self) -> Fields:
        return self._part("spec")

    @property
    def uid(self) -> str:
        return str(self.metadata["uid"])

    @property
    def name(self) -> str:
        return str(self.metadata["name"])

    @property
    def namespace(self) -> str:
        return str(self.metadata["namespace"])

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def generation(self) -> int:
        return int(self.metadata["generation"])

    @property
    def finalizers(self) -> list[str]:
        return list(self.metadata.get("finalizers", ()))

    @property
    def is_deleted(self) -> bool:
        return "deletionTimestamp" in self.metadata

    @property
    def is_suspended(self) -> bool:
        return bool(self.spec.get("suspend"))

    @property
    def is_finished(self) -> bool:
        return self.shows("Complete") or self.shows("Failed")

    @cached_property
    def status(self) -> Fields:
        """Without the nulls, which differ between releases."""
        status = self._part("status")
        conditions = [{k: v for k, v in each.items() if v} for each in status.get("conditions") or ()]
        return status | {"conditions": conditions}

    @cached_property
    def conditions(self) -> dict[str, Fields]:
        return {each["type"]: each for each in self.status["conditions"]}

    @cached_property
    def ticket(self) -> Ticket:
        if TICKET not in self.conditions:
            return Ticket()
        try:
            return msgspec.json.decode(self.conditions[TICKET].get("message", ""), type=Ticket)
        except msgspec.DecodeError:
            raise BayplanError(f"Job {self.key} is left alone, as its ticket cannot be read") from None

    def shows(self, condition: str) -> bool:
        return self.conditions.get(condition, {}).get("status") == "True"

    def _part(self, name: str) -> Fields:
        return self.fields.get(name) or {}
