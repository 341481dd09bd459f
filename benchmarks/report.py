"""Results as Markdown. Rounds of one case are merged: a backlog by its median, a stream by pooling."""

import math
from collections.abc import Iterable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

from benchmarks.contenders import BASELINE
from benchmarks.results import Result
from benchmarks.workloads import WORKLOADS


class Row(NamedTuple):
    """One scheduler in one case."""

    middle: Result  # The median round: the slower one if there are two.
    rates: list[float]
    waits_ms: list[float]
    has_failed: bool
    baseline: Row | None

    @property
    def names(self) -> tuple[str, str, str]:
        scheduler = self.middle.scheduler + " (failed verification)" * self.has_failed
        return f"`{self.middle.workload}`", f"{self.middle.nodes:,}", scheduler

    @property
    def backlog_ratio(self) -> float | None:
        ours, theirs = self.middle.backlog, self.baseline and self.baseline.middle.backlog
        return ours.rate / theirs.rate if ours and theirs else None

    @property
    def wait_ratio(self) -> float | None:
        theirs = self.baseline and self.baseline.waits_ms
        return median(self.waits_ms) / median(theirs) if self.waits_ms and theirs else None


def rows_of(results: Iterable[Result]) -> list[Row]:
    rounds: dict[tuple[int, int, int, bool, str], list[Result]] = {}
    for each in sorted(results, key=lambda each: each.backlog.rate if each.backlog else each.pss_mib):
        if each.quality:  # It got as far as being judged.
            case = (each.nodes, list(WORKLOADS).index(each.workload), each.pods)
            rounds.setdefault((*case, each.contender != BASELINE, each.scheduler), []).append(each)
    rows: dict[tuple[object, ...], Row] = {}
    for key, runs in sorted(rounds.items()):
        rates = [each.backlog.rate for each in runs if each.backlog]
        waits = [wait for each in runs for wait in each.waits_ms]
        has_failed = any(each.error for each in runs)
        rows[key] = Row(
            runs[(len(runs) - 1) // 2], rates, waits, has_failed, rows.get((*key[:3], False, BASELINE))
        )
    return list(rows.values())


def markdown(results: Sequence[Result]) -> str:
    rows = rows_of(results)
    failures = ((f"`{r.workload}`", f"{r.nodes:,}", r.scheduler, r.error) for r in results if r.error)
    tables = (
        _table(
            "Backlog",
            "Pods | Pods/s | Ratio | First binding, s | Pods/s after it | Ratio after it | Last event, s",
            _backlogs(rows),
        ),
        _table(
            "Created to bound",
            "Samples | Median, ms | p99, ms | Median against kube-scheduler's",
            _waits(rows),
        ),
        _table(
            "Placement quality",
            "Bound pods | Nodes used | CPU use, % | Its deviation over nodes | Preferences met, % | Evicted",
            _qualities(rows),
        ),
        _table("Occupied against empty", "Empty, s | Occupied, s | Change", _occupancy(rows)),
        _table("Memory", "Bound pods | RSS, MiB | PSS, MiB", _memory(rows)),
        _table("Processes", "Process | CPU ms per pod | Peak MiB", _processes(rows)),
        _table("Failures", "Error", failures),
    )
    return "\n".join(filter(None, tables))


def summary(result: Result) -> str:
    """One line, for following a run."""
    parts = [result.error and f"FAILED: {result.error}"]
    if backlog := result.backlog:
        parts.append(
            f"{backlog.rate:,.0f} pods/s{' (capped)' * backlog.is_capped}, "
            f"bound from {backlog.first_seconds:.1f} to {backlog.seconds:.1f} s, "
            f"other work took {backlog.unrelated_cpu_seconds / backlog.seconds:.2f} cores"
        )
    if result.waits_ms:
        parts.append(f"stream median {median(result.waits_ms):,.1f} ms, p99 {_p99(result.waits_ms):,.1f} ms")
    return f"{result.workload}, {result.nodes:,} nodes, {result.scheduler}: {'; '.join(filter(None, parts))}"


def _backlogs(rows: list[Row]) -> Iterator[tuple[str, ...]]:
    for row in rows:
        if backlog := row.middle.backlog:
            ours, theirs = row.middle.running_rate, row.baseline and row.baseline.middle.running_rate
            extent = f" ({row.rates[0]:,.0f} to {row.rates[-1]:,.0f})" if len(row.rates) > 1 else ""
            yield (
                *row.names,
                f"capped at {backlog.bound:,}" if backlog.is_capped else f"{backlog.bound:,}",
                f"{backlog.rate:,.0f}{extent}",
                _figure(row.backlog_ratio, ".2f"),
                f"{backlog.first_seconds:.1f}",
                _figure(ours, ",.0f"),
                _figure(ours and theirs and ours / theirs, ".2f"),
                _figure(backlog.last_event_seconds, ".1f"),
            )


def _waits(rows: list[Row]) -> Iterator[tuple[str, ...]]:
    for row in rows:
        if waits := row.waits_ms:
            figures = f"{len(waits)}", f"{median(waits):,.1f}", f"{_p99(waits):,.1f}"
            yield *row.names, *figures, _figure(row.wait_ratio, ".2f")


def _qualities(rows: list[Row]) -> Iterator[tuple[str, ...]]:
    for row in rows:
        if row.middle.backlog and (quality := row.middle.quality):
            shares = quality.cpu_mean, quality.cpu_deviation, quality.preferences_met
            percentages = (_figure(share and share * 100, ".1f") for share in shares)
            counts = (
                f"{quality.pods:,}{' (capped)' * row.middle.backlog.is_capped}",
                f"{quality.nodes_used:,}",
            )
            yield *row.names, *counts, *percentages, _figure(row.middle.evicted or None, ",")


def _occupancy(rows: list[Row]) -> Iterator[tuple[str, ...]]:
    empty = {(row.names[1:], row.middle.pods): row for row in rows if row.middle.workload == "empty"}
    for row in rows:
        if row.middle.workload == "occupied" and (other := empty.get((row.names[1:], row.middle.pods))):
            before, after = (row.middle.pods / median(each.rates) for each in (other, row))
            yield *row.names, f"{before:.2f}", f"{after:.2f}", f"{after / before - 1:+.1%}"


def _memory(rows: list[Row]) -> Iterator[tuple[str, ...]]:
    for row in rows:
        if (result := row.middle).workload == "memory":
            yield *row.names, f"{result.quality.pods:,}", f"{result.rss_mib:,.0f}", f"{result.pss_mib:,.0f}"


def _processes(rows: list[Row]) -> Iterator[tuple[str, ...]]:
    for row in rows:
        if row.middle.workload == "plain" and (backlog := row.middle.backlog):
            for name, cpu, mib in backlog.processes:
                yield *row.names, name, f"{cpu * 1000 / backlog.bound:.2f}", f"{mib:,.0f}"


def _p99(values: list[float]) -> float:
    return sorted(values)[math.ceil(0.99 * len(values)) - 1]


def _figure(value: float | None, style: str) -> str:
    return "" if value is None else format(value, style)


def _table(title: str, headers: str, rows: Iterable[Sequence[str]]) -> str:
    head = f"| Workload | Nodes | Scheduler | {headers} |"
    body = "".join(f"| {' | '.join(cell.replace('|', '/') for cell in row)} |\n" for row in rows)
    return body and f"### {title}\n\n{head}\n{'|---' * (head.count('|') - 1)}|\n{body}"
