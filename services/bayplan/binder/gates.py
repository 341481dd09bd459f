"""Gates: the members of a gang that is not whole wait for each other before any of them is sent."""

from collections import defaultdict
from dataclasses import dataclass, field

from bayplan.binder.bind import Bind


@dataclass(slots=True)
class _Gate:
    awaited: set[str] = field(default_factory=set)
    ready: list[Bind] = field(default_factory=list)
    is_called_off: bool = False


class Gates:
    def __init__(self) -> None:
        self._gates = defaultdict[str, _Gate](_Gate)

    def wait_for(self, bind: Bind) -> None:
        if bind.gang:
            self._gates[bind.gang].awaited.add(bind.uid)

    def __contains__(self, gang: str) -> bool:
        return gang in self._gates

    def call_off(self, gang: str) -> None:
        """Too few are left, so a member that is still being prepared need not wait for the end of that."""
        self._gates[gang].is_called_off = True

    def is_called_off(self, gang: str) -> bool:
        return gang in self._gates and self._gates[gang].is_called_off

    def settle(self, bind: Bind) -> list[Bind]:
        """This bind is ready, or over. If it was the last to be awaited, return those that are ready."""
        gate = self._gates[bind.gang]
        gate.awaited.discard(bind.uid)
        gate.ready.append(bind)
        if gate.awaited:
            return []
        return [each for each in self._gates.pop(bind.gang).ready if not each.is_over]
