"""How commands print. Names and messages come from users, so no control character reaches the terminal."""

import sys
import textwrap
from datetime import UTC, datetime
from itertools import zip_longest

import msgspec

_CONTROLS = dict.fromkeys({*range(32), *range(127, 160)} - {ord("\n")}, "?")


class Table:
    """Nothing is cut short to fit the terminal. A cell may have several lines."""

    def __init__(self, *headers: str) -> None:
        self._lines: list[tuple[str, ...]] = [headers] if headers else []

    def add_row(self, *cells: str) -> None:
        self._lines += zip_longest(*(cell.split("\n") for cell in cells), fillvalue="")

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip_longest(*self._lines, fillvalue="")]
        return "\n".join(
            "  ".join(map(str.ljust, line, widths, strict=False)).rstrip() for line in self._lines
        )


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode())


def print_text(*parts: str | Table) -> None:
    for part in parts:
        print(str(part).translate(_CONTROLS))


def print_notes(notes: list[str]) -> None:
    for note in notes:
        print(f"note: {note}".translate(_CONTROLS), file=sys.stderr)


def print_error(error: Exception) -> None:
    print(f"bayplan: {error}".translate(_CONTROLS), file=sys.stderr)


def wrapped(text: str) -> str:
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)


def format_amount(resource: str, amount: int) -> str:
    if resource == "cpu":
        return f"{amount / 1000:,.1f}"
    if (
        resource in ("memory", "ephemeral-storage")
        or resource.endswith("/reclaimed_memory")
        or resource.startswith("hugepages-")
    ):
        return f"{amount / 2**30:,.1f}Gi"
    return f"{amount:,}"


def format_age(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)} {unit}"
    return f"{max(int(seconds), 0)} s"


def format_time(moment: int, now: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d %H:%M:%S} UTC ({format_age(now - moment)} ago)"
