"""The state that the inspect commands read: from Redis, a dump, or kubectl's output."""

import asyncio
import gc
import time
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from bayplan.cli.output import print_notes
from bayplan.cli.source import Source, read_file
from bayplan.cluster.state import Cluster
from bayplan.model.changes import CURRENT
from bayplan.model.decisions import Control, Policy
from bayplan.model.dumps import VERSION, Dump, read_dump
from bayplan.model.errors import BayplanError, BrokenRecordsError
from bayplan.model.facts import Sync


class Snapshot(NamedTuple):
    cluster: Cluster
    dump: Dump


def take_dump(source: Source, history: Iterable[str] | None, *, may_be_partial: bool = False) -> Dump:
    """`history` names the keys that are wanted of it, and None all.

    A state that is still being listed is refused, since its nodes and queues would look idle.
    """
    gc.disable()  # The command ends before any garbage matters.
    dump = _read_file(source, source.file) if source.file else asyncio.run(_read_redis(source, history))
    if not (dump.state.sync or may_be_partial):
        raise BayplanError("the first list of the cluster is not complete; try again")
    if not dump.state.control:  # No binder has published its settings.
        shadow = dump.installation and dump.installation.shadow
        dump.state.control[CURRENT] = Control(policy=shadow.policy if shadow else _configured(source)[0])
    return dump


def take_snapshot(source: Source, history: Iterable[str] = (), *, may_be_partial: bool = False) -> Snapshot:
    dump, cluster = take_dump(source, history, may_be_partial=may_be_partial), Cluster(is_brief=True)
    try:
        cluster.apply(dump.state)
    except BrokenRecordsError as error:
        raise BayplanError(f"{source.file or 'Redis'} is damaged: {error}") from None
    return Snapshot(cluster, dump)


async def _read_redis(source: Source, history: Iterable[str] | None) -> Dump:
    from bayplan.store.connection import address, connect_or_explain
    from bayplan.store.epochs import StartOverError
    from bayplan.store.history import read_history
    from bayplan.store.reader import LogReader
    from bayplan.store.reports import read_installation

    async with connect_or_explain(url := source.url) as redis:
        if not (reader := await LogReader.open(redis)):
            raise BayplanError(f"Redis at {address(url)} holds no cluster state; is an ingester running?")
        try:
            state = await reader.snapshot()
        except (StartOverError, ValueError) as error:
            raise BayplanError(f"Redis is being rebuilt ({error}); try again") from error
        return Dump(
            VERSION, time.time(), state, await read_installation(redis), await read_history(redis, history)
        )


def _read_file(source: Source, path: str) -> Dump:
    name, content = read_file(path)
    if dump := read_dump(name, content):
        return dump
    from bayplan.kube.manifests.listing import read_listing

    listing, (policy, lists_names) = read_listing(name, content), _configured(source)
    print_notes(listing.notes)
    if not lists_names:  # As if Bayplan took every scheduler's place.
        names = {pod.scheduler for pod in listing.changes.pods.values() if pod}
        policy = replace(policy, scheduler_names=policy.scheduler_names | names | {"default-scheduler"})
    listing.changes.sync[CURRENT], listing.changes.control[CURRENT] = Sync(0), Control(policy=policy)
    return Dump(VERSION, time.time(), listing.changes)


def _configured(source: Source) -> tuple[Policy, bool]:
    """Return also whether the file lists `schedulerNames`."""
    if not source.config:
        return Policy(), False
    from bayplan.runtime.config_file import ConfigFile

    config = ConfigFile(source.config).current()
    return config.policy(), bool(config.scheduler_names)
