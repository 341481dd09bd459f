"""`bayplan status`: the installation and the cluster."""

import asyncio
import time

from msgspec import Struct

from bayplan.cli.output import Table, format_age, format_amount, print_json, print_text
from bayplan.cli.overflow import print_clusters
from bayplan.cli.source import Source
from bayplan.model.reports import (
    AuditReport,
    Capacity,
    Installation,
    OverflowCluster,
    Overview,
    ShadowReport,
    problems_of,
)

_SHOWN_DISAGREEMENTS = 10


class Worker(Struct):
    name: str
    nodes: int
    lag: int | None  # Log entries behind, as of its last heartbeat.


class Status(Struct):
    problems: list[str]
    time: int
    epoch: str  # Empty for kubectl's output, which tells nothing of an installation.
    position: int
    ingester: str | None
    binder: str | None
    workers: list[Worker]
    nodes: int
    capacity: dict[str, Capacity]
    bound: int
    assumed: int
    waiting: dict[str, int]  # By the reason on the pod.
    waiting_since: int
    holds: dict[str, int]
    evictions: int
    audit: AuditReport | None
    shadow: ShadowReport | None
    overflow: list[OverflowCluster]


def show_status(source: Source, as_json: bool) -> bool:
    """Return whether nothing is amiss."""
    status = read_status(source)
    if as_json:
        print_json(status)
    else:
        print_status(status)
    return not status.problems


def read_status(source: Source) -> Status:
    """The binder keeps an overview in Redis. Without it the whole state is read, which is slower."""
    if not source.file and (status := asyncio.run(published_status(source.url))):
        return status
    from bayplan.cli.snapshot import take_snapshot
    from bayplan.insight.overview import overview_of

    cluster, dump = take_snapshot(source, may_be_partial=True)
    return _status(dump.installation, overview_of(cluster), dump.time)


async def published_status(redis_url: str) -> Status | None:
    from bayplan.store import keys
    from bayplan.store.connection import connect_or_explain
    from bayplan.store.reports import read_installation, read_report

    async with connect_or_explain(redis_url) as redis:
        installation = await read_installation(redis)
        overview = await read_report(redis, keys.OVERVIEW, Overview)
    is_current = installation.epoch and installation.binder
    return _status(installation, overview, time.time()) if overview and is_current else None


def _status(installation: Installation | None, overview: Overview, now: float) -> Status:
    processes = installation or Installation()
    return Status(
        problems=problems_of(installation, overview) if installation else [],
        time=int(now),
        epoch=processes.epoch,
        position=processes.position,
        ingester=processes.ingester,
        binder=processes.binder,
        workers=[
            Worker(name, nodes, processes.lags.get(name)) for name, nodes in overview.partitions.items()
        ],
        nodes=overview.nodes,
        capacity=overview.capacity,
        bound=overview.bound,
        assumed=overview.assumed,
        waiting=overview.waiting,
        waiting_since=overview.waiting_since,
        holds=overview.holds,
        evictions=overview.evictions,
        audit=processes.audit,
        shadow=processes.shadow,
        overflow=processes.overflow,
    )


def print_status(status: Status) -> None:
    workers = Table("WORKER", "NODES", "LAG")
    for worker in status.workers:
        workers.add_row(worker.name, f"{worker.nodes:,}", "silent" if worker.lag is None else str(worker.lag))
    capacity = Table("RESOURCE", "TOTAL", "UNALLOCATED")
    for name, amounts in status.capacity.items():
        capacity.add_row(name, format_amount(name, amounts.total), format_amount(name, amounts.unallocated))
    print_text(_facts(status), *(("", workers) if status.workers else ()), "", capacity)
    if status.overflow:
        print_clusters(status.overflow, status.time)
    if status.shadow and status.shadow.latest:
        table = Table("POD", "BAYPLAN", "NODE", "REASON")
        for each in status.shadow.latest[-_SHOWN_DISAGREEMENTS:]:
            table.add_row(each.pod, each.kind, each.node, each.reason)
        print_text("", table)


def _facts(status: Status) -> Table:
    facts, shadow = Table(), status.shadow
    if status.epoch:
        facts.add_row("State", "; ".join(status.problems) or ("shadowing" if shadow else "scheduling"))
        facts.add_row("Ingester", status.ingester or "none")
        facts.add_row("Binder", status.binder or "none")
        facts.add_row("Log", f"entry {status.position:,} of epoch {status.epoch}")
    facts.add_row("Nodes", f"{status.nodes:,}")
    facts.add_row(
        "Pods",
        f"{status.bound:,} bound, {status.assumed:,} being bound, {sum(status.waiting.values()):,} waiting",
    )
    if status.waiting:
        oldest = (
            f"; the oldest for {format_age(status.time - status.waiting_since)}"
            if status.waiting_since
            else ""
        )
        facts.add_row("Waiting", _counts(status.waiting) + oldest)
    if status.holds or status.evictions:
        facts.add_row("Holds", f"{_counts(status.holds) or 'none'}; {status.evictions:,} evictions under way")
    if audit := status.audit:
        facts.add_row(
            "Audit", f"{audit.drifted:,} drifted records, {format_age(status.time - audit.time)} ago"
        )
    if shadow:
        period = format_age(status.time - shadow.since)
        facts.add_row(
            "Shadow", f"{shadow.disagreements:,} disagreements in {shadow.compared:,} verdicts, over {period}"
        )
    return facts


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())
