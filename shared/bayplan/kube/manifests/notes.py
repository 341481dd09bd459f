"""Wording that notes share."""

from collections.abc import Collection

_NAMED = 3


def some(names: Collection[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(sorted(names)[:_NAMED]) + more
