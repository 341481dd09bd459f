"""The drift audit: compare Redis with the API server, and have the ingester repair what differs."""

import asyncio
import logging
import time
from collections import defaultdict
from typing import Any

import msgspec
from redis.asyncio import Redis

from bayplan.kube.client import KubeClient
from bayplan.kube.kinds import KINDS, PODS
from bayplan.kube.watch import list_reduced
from bayplan.model.changes import Changes
from bayplan.model.reports import AuditReport
from bayplan.runtime import metrics
from bayplan.runtime.options import Options
from bayplan.runtime.service import Service
from bayplan.store import keys
from bayplan.store.connection import connect
from bayplan.store.epochs import request_relist
from bayplan.store.fingerprints import fingerprint, note_prints
from bayplan.store.reader import LogReader

log = logging.getLogger(__name__)

_SETTLE_SECONDS = 2.0
_EXAMPLES = 10


def audit(service: Service) -> None:
    asyncio.run(_audit(service.options))


async def _audit(options: Options) -> None:
    async with connect(options.redis_url) as redis, KubeClient(options.kubeconfig, options.context) as client:
        if (drifted := await find_drift(redis, client)) is None:
            return
        if drifted:
            # Facts have one writer, so the repair is the ingester's: it reads Redis back and lists again.
            await request_relist(redis)
            metrics.DRIFT.inc(len(drifted))
            log.warning("repairing drift", extra={"records": len(drifted), "examples": drifted[:_EXAMPLES]})
        report = AuditReport(int(time.time()), len(drifted), drifted[:_EXAMPLES])
        await redis.set(keys.AUDIT, msgspec.json.encode(report))


async def find_drift(redis: Redis, client: KubeClient) -> list[str] | None:
    """Return the records that are wrong in Redis, or None if it is still being built.

    The cluster moves while it is listed. A difference counts only if the log does not touch that record
    from before the list began until a moment after it ended.
    """
    if not (reader := await LogReader.open(redis)):
        return None
    async with reader.rebuilding_if_broken():
        stored = defaultdict[str, dict[str, int]](dict)
        async for changes in reader.pages():
            for name, table in changes.tables():
                note_prints(stored[name], table)
        if not stored["sync"]:
            return None
        suspects, touched, sound_shapes = set[tuple[str, str]](), Changes(), set[str]()
        for kind in KINDS:
            # Whether a load is logged depends on the time.
            tables = {name: stored[name] for name in kind.tables if name not in ("shapes", "loads")}
            async for page, _ in list_reduced(client, kind):
                for key, records in page:
                    found: dict[str, Any] = dict(zip(kind.tables, records, strict=True))
                    suspects.update(
                        (name, key) for name in tables if tables[name].pop(key, 0) != fingerprint(found[name])
                    )
                    if kind is PODS and found["pods"] and (shape := found["pods"].shape) not in sound_shapes:
                        if stored["shapes"].get(shape) == fingerprint(found["shapes"]):
                            sound_shapes.add(shape)
                        else:
                            suspects.add(("pods", key))
                await reader.catch_up(touched)
            suspects.update(
                (name, key) for name in tables for key in tables[name] if key.startswith(kind.prefix)
            )
        if suspects:
            await asyncio.sleep(_SETTLE_SECONDS)
            await reader.catch_up(touched)
    return sorted(f"{name}/{key}" for name, key in suspects if key not in touched.table(name))
