"""Caches whose keys a tenant chooses, and may make a megabyte long."""

from collections.abc import Callable, Sized
from functools import lru_cache

_LONG = 8192


def cache_by_text[Text: Sized, T](function: Callable[[Text], T]) -> Callable[[Text], T]:
    """Remember many short texts and a few long ones."""
    short, long = lru_cache(4096)(function), lru_cache(8)(function)
    return lambda text: short(text) if len(text) <= _LONG else long(text)  # type: ignore[arg-type]
