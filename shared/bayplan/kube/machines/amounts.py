"""Resource lists as custom resources hold them: a quantity may be a bare number."""

from typing import Annotated

from msgspec import Meta

from bayplan.model.quantity import MAX_AMOUNT, parse_milli, to_units

MAX_RESOURCES = 64

Amounts = Annotated[dict[str, str | int | float], Meta(max_length=MAX_RESOURCES)]


def units(amounts: Amounts) -> dict[str, int]:
    return to_units({name: parse_milli(str(amount)) for name, amount in amounts.items()}, MAX_AMOUNT)
