"""Durations as Go writes them, such as `1m30s`."""

import math
import re
from fractions import Fraction

MAX_LENGTH = 64
_MAX_SECONDS = 2**31 - 1
_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
_NUMBER = r"[0-9]+(?:\.[0-9]*)?|\.[0-9]+"
_PIECE = re.compile(rf"({_NUMBER})({'|'.join(_UNITS)})")
PATTERN = rf"^(0|({_PIECE.pattern})+)$"


def parse_duration(text: str) -> int | None:
    """Return whole seconds, rounded up, or None if it is no duration."""
    if text != "0" and (not 0 < len(text) <= MAX_LENGTH or _PIECE.sub("", text)):
        return None
    nanoseconds = sum((Fraction(n) * _UNITS[unit] for n, unit in _PIECE.findall(text)), Fraction())
    return min(math.ceil(nanoseconds / 10**9), _MAX_SECONDS)


def parse_duration_or_seconds(text: str) -> int | None:
    return parse_duration(f"{text}s" if re.fullmatch(_NUMBER, text) else text)
