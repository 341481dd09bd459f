"""Kubernetes quantities, parsed exactly."""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

# Larger amounts are clamped, which keeps sums inside int64 and scores exact in float64.
MAX_AMOUNT = 2**53
_MAX_LENGTH = 1000  # A custom resource may hold a megabyte of digits.

_SUFFIXES = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{prefix}i": Fraction(1024) ** power for power, prefix in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(r"([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:[eE]([+-]?\d+)|([numkMGTPE]|[KMGTPE]i)?)", re.ASCII)


def parse_exact(text: str) -> Fraction:
    if len(text) > _MAX_LENGTH or not (match := _QUANTITY.fullmatch(text)):
        raise ValueError(f"{text[:40]!r} is not a quantity")
    number, exponent, suffix = match.groups()
    # Anything past these exponents is clamped anyway, and computing it would take for ever.
    scale = Fraction(10) ** max(-99, min(int(exponent), 99)) if exponent else _SUFFIXES[suffix or ""]
    return Fraction(number) * scale


@lru_cache(maxsize=4096)
def parse_milli(text: str) -> int:
    """Return the quantity in thousandths, rounded up as the API server does."""
    return math.ceil(parse_exact(text) * 1000)


def parse_amount(text: str) -> int:
    """Return the quantity in whole units, rounded up."""
    return min(-(-parse_milli(text) // 1000), MAX_AMOUNT)


def parse_resources(resources: Mapping[str, str]) -> dict[str, int]:
    return {name: parse_milli(text) for name, text in resources.items()}


def to_units(milli: Mapping[str, int], most: int) -> dict[str, int]:
    """Round up to millicores for cpu and to whole units for the rest. Zeroes are left out."""
    return {
        name: min(amount if name == "cpu" else -(-amount // 1000), most)
        for name, amount in sorted(milli.items())
        if amount > 0
    }
