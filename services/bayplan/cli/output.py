"""How commands print. Names and messages come from users, so nothing in them is markup."""

import msgspec
from rich.console import Console, RenderableType
from rich.table import Table

_WIDTH = 2000  # A narrow terminal may wrap a line, but no number is cut short to fit it.


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode())


def print_text(*parts: RenderableType) -> None:
    console = Console(markup=False, emoji=False, highlight=False, width=_WIDTH)
    for part in parts:
        console.print(part)


def plain_table(*headers: str) -> Table:
    return Table(*headers, box=None, pad_edge=False)


def format_amount(resource: str, amount: int) -> str:
    if resource == "cpu":
        return f"{amount / 1000:,.1f}"
    if resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-"):
        return f"{amount / 2**30:,.1f}Gi"
    return f"{amount:,}"
