"""A short memory of what changed, from which caches refresh only their stale parts."""

from collections.abc import Iterable

_LENGTH = 8192


class Recent[Entry]:
    def __init__(self) -> None:
        self._entries: list[Entry] = []
        self._dropped = 0

    @property
    def clock(self) -> int:
        return self._dropped + len(self._entries)

    def extend(self, entries: Iterable[Entry]) -> None:
        self._entries += entries
        if len(self._entries) > _LENGTH:
            del self._entries[: _LENGTH // 2]
            self._dropped += _LENGTH // 2

    def since(self, clock: int) -> list[Entry] | None:
        """Return what was noted since that reading of `clock`, or None if it is too long ago."""
        return self._entries[clock - self._dropped :] if clock >= self._dropped else None
