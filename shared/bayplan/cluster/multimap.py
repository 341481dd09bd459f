"""An index from keys to counted members, which forgets whatever falls to zero."""

from collections import Counter
from collections.abc import Hashable, Mapping


def count[Key: Hashable](counter: Counter[Key], key: Key, sign: int) -> None:
    if total := counter.get(key, 0) + sign:
        counter[key] = total
    else:
        del counter[key]


class Multimap[Key: Hashable, Member: Hashable](dict[Key, dict[Member, int]]):
    def change(self, key: Key, member: Member, sign: int) -> None:
        members = self.setdefault(key, {})
        if total := members.get(member, 0) + sign:
            members[member] = total
        else:
            del members[member]
            if not members:
                del self[key]

    def of(self, key: Key) -> Mapping[Member, int]:
        return self.get(key, {})
