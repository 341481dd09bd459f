"""Results as tables."""

from collections.abc import Sequence

from rich import box
from rich.table import Column, Table

from benchmarks.contenders import BASELINE
from benchmarks.race import Result


def process_table(result: Result) -> Table:
    title = f"{result.contender}: {result.rate:,.0f} pods/s, {result.evicted:,} evicted, verified"
    table = _table(title, "process", "CPU ms per pod", "peak MiB")
    for name, usage in result.processes:
        table.add_row(
            name, f"{usage.cpu_seconds * 1000 / result.pods:.3f}", f"{usage.peak_bytes / 2**20:,.0f}"
        )
    table.add_row("rest of the machine", f"{result.unrelated_cpu_seconds * 1000 / result.pods:.3f}", "-")
    return table


def summary_table(results: Sequence[Result]) -> Table:
    """One row per contender, from its median round: the slower one if there are two."""
    rounds: dict[str, list[Result]] = {}
    for result in sorted(results, key=lambda result: result.rate):
        rounds.setdefault(result.contender, []).append(result)
    medians = {contender: runs[(len(runs) - 1) // 2] for contender, runs in rounds.items()}

    headers = ("contender", "pods/s", "range", "ratio", "last binding", "last event", "events")
    table = _table(f"Median round, timed from process start; ratio to {BASELINE}", *headers)
    for contender, result in medians.items():
        slowest, fastest = rounds[contender][0], rounds[contender][-1]
        table.add_row(
            contender,
            f"{result.rate:,.0f}",
            "-" if slowest is fastest else f"{slowest.rate:,.0f}-{fastest.rate:,.0f}",
            f"{result.rate / medians[BASELINE].rate:.2f}x" if BASELINE in medians else "-",
            f"{result.seconds:.2f} s",
            "-" if result.last_event_seconds is None else f"{result.last_event_seconds:.2f} s",
            f"{result.events:,}",
        )
    return table


def _table(title: str, first: str, *figures: str) -> Table:
    columns = (Column(header, justify="right") for header in figures)
    return Table(
        Column(first, no_wrap=True), *columns, title=title, title_justify="left", box=box.SIMPLE_HEAD
    )
