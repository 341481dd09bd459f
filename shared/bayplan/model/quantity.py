"""Kubernetes quantities, parsed exactly."""

import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

# Larger amounts are clamped, which keeps sums inside int64 and scores exact in float64.
MAX_AMOUNT = 2**53
_MAX_LENGTH = 1000  # A custom resource may hold a megabyte of digits.

_POWERS_OF_TEN = {suffix: 3 * power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)}
_POWERS_OF_TWO = {f"{prefix}i": 10 * power for power, prefix in enumerate("KMGTPE", 1)}
_QUANTITY = re.compile(r"([+-]?(?:\d+(?:\.\d*)?|\.\d+))(?:[eE]([+-]?\d+)|([numkMGTPE]|[KMGTPE]i)?)", re.ASCII)


def _ratio(text: str) -> tuple[int, int]:
    if len(text) > _MAX_LENGTH or not (match := _QUANTITY.fullmatch(text)):
        raise ValueError(f"{text[:40]!r} is not a quantity")
    number, exponent, suffix = match.groups()
    whole, _, decimals = number.partition(".")
    # Anything past these exponents is clamped anyway, and computing it would take for ever.
    tens = max(-99, min(int(exponent), 99)) if exponent else _POWERS_OF_TEN.get(suffix, 0)
    digits, tens = int(whole + decimals) << _POWERS_OF_TWO.get(suffix, 0), tens - len(decimals)
    return (digits * 10**tens, 1) if tens >= 0 else (digits, 10**-tens)


def parse_exact(text: str) -> Fraction:
    return Fraction(*_ratio(text))


@lru_cache(maxsize=4096)
def parse_milli(text: str) -> int:
    """Return the quantity in thousandths, rounded up as the API server does."""
    numerator, denominator = _ratio(text)
    return -(-numerator * 1000 // denominator)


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
