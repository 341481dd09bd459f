"""An index from keys to counted members, which forgets whatever falls to zero."""

from collections.abc import Hashable, Mapping
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Member = TypeVar("Member", bound=Hashable)


class Multimap(dict[Key, dict[Member, int]]):
    def change(self, key: Key, member: Member, sign: int) -> None:
        members = self.setdefault(key, {})
        if count := members.get(member, 0) + sign:
            members[member] = count
        else:
            del members[member]
            if not members:
                del self[key]

    def of(self, key: Key) -> Mapping[Member, int]:
        return self.get(key, {})
