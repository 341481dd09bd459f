"""`bayplan status`: the installation and the cluster, as Redis shows them."""

import asyncio
import time
from collections import Counter

import msgspec
from msgspec import Struct
from redis.asyncio import Redis
from rich.table import Table

from bayplan.cli.output import format_amount, plain_table, print_json, print_text
from bayplan.cli.snapshot import open_snapshot
from bayplan.cluster.state import Cluster
from bayplan.planning.partitions import deal_slots, slot_of
from bayplan.store import keys
from bayplan.store.reader import LogReader
from bayplan.store.reports import AuditReport
from bayplan.store.workers import read_heartbeats


class Worker(Struct):
    name: str
    nodes: int
    lag: int | None  # Log entries behind, as of its last heartbeat.


class Capacity(Struct):
    """Millicores for cpu, whole units otherwise."""

    total: int
    unallocated: int


class Status(Struct):
    problems: list[str]
    epoch: str
    position: int
    ingester: str | None
    binder: str | None
    workers: list[Worker]
    nodes: int
    capacity: dict[str, Capacity]
    bound: int
    assumed: int
    waiting: dict[str, int]  # By the reason on the pod.
    audit: AuditReport | None


def show_status(redis_url: str, as_json: bool) -> bool:
    """Return whether Bayplan is scheduling."""
    status = asyncio.run(read_status(redis_url))
    if as_json:
        print_json(status)
    else:
        print_status(status)
    return not status.problems


async def read_status(redis_url: str) -> Status:
    async with open_snapshot(redis_url) as snapshot:
        return await _describe(*snapshot)


async def _describe(redis: Redis, reader: LogReader, cluster: Cluster) -> Status:
    ingester, binder, audit = await redis.mget(keys.leader("ingester"), keys.leader("binder"), keys.AUDIT)
    heartbeats, roster = await read_heartbeats(redis), cluster.control.workers
    owners = deal_slots(roster) if roster else []
    owned = Counter(owners[slot_of(name)] for name in cluster.nodes.records if owners)
    waiting = Counter(
        pod.shown.reason if pod.shown else "NotTriedYet"
        for uid, pod in cluster.pods.items()
        if not pod.node and uid not in cluster.assumed and cluster.is_ours(pod)
    )
    problems = {
        "no ingester is active": not ingester,
        "the first list is not complete": not cluster.sync,
        "no binder is active": not binder or not cluster.control.binder,
        "no worker is on the roster": not roster,
    }
    return Status(
        problems=[problem for problem, holds in problems.items() if holds],
        epoch=reader.epoch,
        position=reader.position,
        ingester=ingester.decode() if isinstance(ingester, bytes) else None,
        binder=binder.decode() if isinstance(binder, bytes) else None,
        workers=[
            Worker(name, owned[name], max(reader.position - beat.position, 0) if beat else None)
            for name in roster
            for beat in [heartbeats.get(name)]
        ],
        nodes=len(cluster.nodes.records),
        capacity=_capacity(cluster),
        bound=sum(bool(pod.node) for pod in cluster.pods.values()),
        assumed=sum(uid in cluster.pods and not cluster.pods[uid].node for uid in cluster.assumed),
        waiting=dict(waiting.most_common()),
        audit=msgspec.json.decode(audit, type=AuditReport) if audit else None,
    )


def _capacity(cluster: Cluster) -> dict[str, Capacity]:
    return {
        name: Capacity(
            sum(offered.tolist()), sum((offered - cluster.usage.requested.read(name)).clip(0).tolist())
        )
        for name, offered in sorted(cluster.nodes.allocatable.items())
        if offered.any()
    }


def print_status(status: Status) -> None:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in status.waiting.items())
    waiting = f"{sum(status.waiting.values()):,} waiting" + (f" ({reasons})" if reasons else "")
    audit = status.audit
    facts = Table.grid(padding=(0, 2))
    facts.add_row("State", "; ".join(status.problems) or "scheduling")
    facts.add_row("Ingester", status.ingester or "none")
    facts.add_row("Binder", status.binder or "none")
    facts.add_row("Log", f"entry {status.position:,} of epoch {status.epoch}")
    facts.add_row("Nodes", f"{status.nodes:,}")
    facts.add_row("Pods", f"{status.bound:,} bound, {status.assumed:,} being bound, {waiting}")
    if audit:
        facts.add_row("Audit", f"{audit.drifted:,} drifted records, {int(time.time()) - audit.time} s ago")
    workers = plain_table("WORKER", "NODES", "LAG")
    for worker in status.workers:
        workers.add_row(worker.name, f"{worker.nodes:,}", "silent" if worker.lag is None else str(worker.lag))
    capacity = plain_table("RESOURCE", "TOTAL", "UNALLOCATED")
    for name, amounts in status.capacity.items():
        capacity.add_row(name, format_amount(name, amounts.total), format_amount(name, amounts.unallocated))
    print_text(facts, "", workers, "", capacity)
