"""What the readers of custom resources share. They rely on no schema, since a CRD may have none."""

from typing import Annotated

import msgspec
from msgspec import Meta, Raw

from bayplan.kube.objects import Object
from bayplan.model.quantity import MAX_AMOUNT, parse_milli, to_units

MAX_RESOURCES = 64
_MAX_CAUSE = 160

# A quantity may be a bare number.
Amounts = Annotated[dict[str, str | int | float], Meta(max_length=MAX_RESOURCES)]


class _InParts(Object):
    """The spec and the status stay unparsed, so that a fault in one does not hide the other."""

    spec: Raw = Raw(b"{}")
    status: Raw = Raw(b"{}")


read_in_parts = msgspec.json.Decoder(_InParts).decode


def briefly(error: ValueError) -> str:
    return str(error)[:_MAX_CAUSE]


def thousandths(amounts: Amounts) -> dict[str, int]:
    return {name: parse_milli(str(amount)) for name, amount in amounts.items()}


def units(amounts: Amounts) -> dict[str, int]:
    return to_units(thousandths(amounts), MAX_AMOUNT)
