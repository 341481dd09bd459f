"""The faults. Each waits for proof that it took effect, and returns the seconds until a new pod was bound.

The clock starts at the blow, or at the end of an outage during which nothing can be bound.
"""

import asyncio
import shutil
import signal
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import aclosing, asynccontextmanager
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from bayplan.runtime.service import race
from bayplan.sandbox.redis_server import RedisServer
from benchmarks.faults.proxy import Trouble
from benchmarks.faults.stack import Stack
from benchmarks.fleet import ROOTS, SERVICES, Fleet, Member, NeverHappenedError, until
from tests.support.etcd import Etcd

_ELECTED_IN_REDIS = ("ingester", "scheduler", "jobs")
# The next release renames a pod's node, so whoever read the other's records would see empty nodes.
_NEXT_RELEASE = {
    "store/keys.py": ('\nVERSION = "', '\nVERSION = "next-'),
    "model/facts.py": ("\nclass Pod(Struct, ", '\nclass Pod(Struct, rename={"node": "host"}, '),
}


class Fault(NamedTuple):
    inject: Callable[[Stack], Awaitable[float]]
    per_round: int
    unseats: Collection[str] = ()


async def _until_unseated(stack: Stack, member: Member) -> None:
    async def is_unseated() -> bool:
        holders = await stack.offices.holders(member.service)
        return bool(holders) and not any(map(member.is_named, holders))

    await until(f"{member.name} to be replaced", is_unseated)


async def _until_more(stack: Stack, what: str) -> None:
    before = stack.proxy.seen[what]
    await until(what, lambda: stack.proxy.seen[what] > before, 30)


@asynccontextmanager
async def _frozen(member: Member) -> AsyncIterator[None]:
    member.signal(signal.SIGSTOP)
    try:
        yield
    finally:
        member.signal(signal.SIGCONT)


async def _probe_new_epoch(stack: Stack, old: bytes | None) -> float:
    async def has_begun() -> bool:
        return await stack.meta("epoch") not in (old, None)

    seconds = await stack.witness.probe()
    await until("a new epoch", has_begun)
    return seconds


async def kill(service: str, stack: Stack) -> float:
    stack.fleet.kill(victim := await stack.active(service))
    stack.fleet.start(service)
    seconds = await stack.witness.probe()
    await _until_unseated(stack, victim)
    return seconds


async def freeze(service: str, stack: Stack) -> float:
    """It thaws after its successor has got to work, and carries on from wherever it was."""
    async with _frozen(victim := await stack.active(service)):
        seconds = await stack.witness.probe()
        await _until_unseated(stack, victim)
    return seconds


async def flush_redis(stack: Stack) -> float:
    epoch = await stack.meta("epoch")
    await stack.redis.flushall()
    return await _probe_new_epoch(stack, epoch)


async def flush_redis_and_kill_binder(stack: Stack) -> float:
    stack.fleet.kill(await stack.active("binder"))
    return await flush_redis(stack)


async def restart_redis(stack: Stack, *, from_dump: bool) -> float:
    server, epoch = stack.servers.primary, await stack.meta("epoch")
    if from_dump:
        await server.client.save()
        await stack.witness.probe()  # Now the dump is out of date.
    else:
        server.dump.unlink(missing_ok=True)
    server.kill()
    await server.start()
    if bool((await server.client.info("persistence"))["rdb_last_load_keys_loaded"]) != from_dump:
        raise NeverHappenedError("Redis did not start with the intended data")
    return await _probe_new_epoch(stack, epoch)


async def exhaust_redis(stack: Stack) -> float:
    async def refusals() -> int:
        return int((await stack.redis.info("errorstats")).get("errorstat_OOM", {}).get("count", 0))

    async def has_refused() -> bool:
        return await refusals() > before

    before = await refusals()
    await stack.redis.config_set("maxmemory", (await stack.redis.info("memory"))["used_memory"] // 2)
    try:
        await until("Redis to refuse writes", has_refused)
        await asyncio.sleep(stack.dice.uniform(0.5, 5))
    finally:
        await stack.redis.config_set("maxmemory", 0)
    return await stack.witness.probe()


async def fail_redis_over(stack: Stack) -> float:
    replica = await stack.servers.start_replica()
    await stack.witness.probe()  # A first replica changes the replication id, so let that epoch begin.
    await stack.servers.cut_off(replica)
    await stack.witness.probe()
    epoch, sequence = await replica.client.hmget("bayplan:meta", "epoch", "sequence")
    if epoch != await stack.meta("epoch") or sequence == await stack.meta("sequence"):
        raise NeverHappenedError("the replica does not hold an earlier part of this epoch")
    await stack.servers.promote(replica)
    return await _probe_new_epoch(stack, epoch)


async def trim_log(service: str, stack: Stack) -> float:
    """The reader pauses too briefly to lose its office. It shows that it noticed by starting over."""
    reader = await stack.active(service)
    restarts = partial(reader.metric, "bayplan_restarts_total")
    before = await restarts()

    async def has_grown() -> bool:
        return int(await stack.meta("sequence") or 0) > sequence

    async def has_started_over() -> bool:
        return await restarts() > before

    probes = []
    async with _frozen(reader):
        for _ in range(3):  # A read that was under way may still get the first.
            sequence = int(await stack.meta("sequence") or 0)
            probes.append(await stack.witness.send_probe())
            await until("the log to grow", has_grown)
        await stack.redis.xtrim("bayplan:log", maxlen=1, approximate=False)
    seconds = await stack.witness.probe()
    for probe in probes:
        await stack.witness.until_bound(probe)
    await until(f"{reader.name} to start over", has_started_over, 10)
    return seconds


async def restart_api_server(stack: Stack) -> float:
    noticed = asyncio.create_task(_until_more(stack, "outages"))
    stack.plane.stop_api_server()
    await asyncio.to_thread(stack.plane.start_api_server)
    await noticed
    return await stack.witness.probe()


async def disturb_requests(trouble: Trouble, stack: Stack) -> float:
    """For a few seconds, and until it has met a binding."""
    proxy, witness, probes = stack.proxy, stack.witness, []

    async def send_probes() -> None:
        while True:
            probes.append(await witness.send_probe())
            await asyncio.sleep(1)

    proxy.trouble, proxy.share = trouble, stack.dice.choice((0.5, 1))
    try:
        met = _until_more(stack, "unanswered bindings" if "after" in trouble else "refused bindings")
        await race(met, send_probes())
        await asyncio.sleep(stack.dice.uniform(0.5, 3))
    finally:
        proxy.trouble = None
    began = time.monotonic()
    for probe in (*probes, await witness.send_probe()):  # Those that met the trouble count too.
        await witness.until_bound(probe)
    return time.monotonic() - began


async def expire_watch(stack: Stack) -> float:
    """etcd really forgets the version from which the ingester wants to resume."""
    witness = stack.witness
    async with stack.proxy.pod_watches_cut(), aclosing(Etcd(stack.plane.etcd_socket)) as etcd:
        probes = [await witness.send_probe() for _ in range(3)]
        await stack.load.step()
        await until("the checker to be further on", lambda: probes[-1] in witness.checker.pods)
        await etcd.compact(witness.version)
        expired = asyncio.create_task(_until_more(stack, "expired pod watches"))
    seconds = await witness.probe()
    await expired
    for probe in probes:
        await witness.until_bound(probe)
    return seconds


async def rotate_token(stack: Stack) -> float:
    """The clock starts at the first 401. The API server remembers a good token for 10 s."""
    await stack.account.rotate()
    await _until_more(stack, "refused tokens")
    return await stack.witness.probe()


async def install_again(stack: Stack) -> float:
    """One with its own Redis waits, gets the Lease, and returns it. The slower change counts."""
    directory, first = Path(mkdtemp(prefix="second-", dir=stack.directory)), stack.fleet
    with RedisServer(directory) as redis, Fleet(directory, stack.account.kubeconfig, redis.url) as second:
        await second.fill(ingester=1, binder=1, scheduler=1)
        (rival,), active = second.of("binder"), await stack.active("binder")
        await until("the second binder to name the first", lambda: f"-{active.pid}-" in rival.log.read_text())
        await stack.witness.probe()
        async with _frozen(next(each for each in first.of("binder") if each is not active)):
            there, _ = await asyncio.gather(stack.witness.probe(), first.stop(active))
            there = max(there, await stack.witness.probe())
            if not any(map(rival.is_named, await stack.offices.holders("binder"))):
                raise NeverHappenedError("the second installation did not take over")
        first.start("binder")
        await second.stop(rival)
        return max(there, await stack.witness.probe())


def _other_release(stack: Stack) -> tuple[Path, ...]:
    if stack.fleet.roots != ROOTS:
        return ROOTS
    if not (root := stack.directory / "next-release").exists():
        for each in ROOTS:
            shutil.copytree(each, root, dirs_exist_ok=True)
        for name, (old, new) in _NEXT_RELEASE.items():
            head, tail = (path := root / "bayplan" / name).read_text().split(old)
            path.write_text(head + new + tail)
    return (root,)


async def _key_version(stack: Stack) -> bytes:
    return (await stack.meta("origin") or b"").partition(b"/")[0]


async def upgrade(stack: Stack) -> float:
    """Roll all services at once, as Deployments do, and return the longest wait of a probe meanwhile."""
    fleet, version, waits = stack.fleet, await _key_version(stack), []

    async def roll(service: str) -> None:
        for old in fleet.of(service):
            await until(f"a new {service} to be ready", fleet.start(service).is_ready)
            await fleet.stop(old)

    fleet.roots = _other_release(stack)
    rollout = asyncio.gather(*map(roll, SERVICES))
    while not rollout.done():
        waits.append(await stack.witness.probe())
        await asyncio.sleep(0.3)
    await rollout
    waits.append(await stack.witness.probe())
    if await _key_version(stack) == version:
        raise NeverHappenedError("the key version is the same")
    return max(waits)


async def halt_upgrade(stack: Stack) -> float:
    """Both releases of everything run. The other one's ingester takes over, and is then rolled back."""
    fleet, version, roots = stack.fleet, await _key_version(stack), stack.fleet.roots
    fleet.roots = _other_release(stack)
    others = [fleet.start(service) for service in ("ingester", "binder", "scheduler")]
    fleet.roots = roots
    try:
        for member in others[:2]:  # A worker is ready only in an epoch of its own release.
            await until(f"{member.name} to be ready", member.is_ready)
        leader = await stack.active("ingester")
        async with _frozen(next(m for m in fleet.of("ingester") if m not in (leader, others[0]))):
            await fleet.stop(leader)
            there = await stack.witness.probe()
        if await _key_version(stack) == version:
            raise NeverHappenedError("the key version is the same")
        await fleet.stop(others[0])
        return max(there, await stack.witness.probe())
    finally:
        for member in others:
            if member.alive:
                await fleet.stop(member)


FAULTS = {
    **{f"kill-{service}": Fault(partial(kill, service), 2, [service]) for service in SERVICES},
    **{f"freeze-{service}": Fault(partial(freeze, service), 2, [service]) for service in SERVICES},
    "redis-flushed": Fault(flush_redis, 4, _ELECTED_IN_REDIS),
    "redis-flushed-binder-killed": Fault(flush_redis_and_kill_binder, 1, SERVICES),
    "redis-restarted-empty": Fault(partial(restart_redis, from_dump=False), 2, _ELECTED_IN_REDIS),
    "redis-restarted-stale": Fault(partial(restart_redis, from_dump=True), 2, _ELECTED_IN_REDIS),
    "redis-out-of-memory": Fault(exhaust_redis, 2, _ELECTED_IN_REDIS),
    "redis-failed-over": Fault(fail_redis_over, 3, _ELECTED_IN_REDIS),
    "log-trimmed-past-scheduler": Fault(partial(trim_log, "scheduler"), 2),
    "log-trimmed-past-binder": Fault(partial(trim_log, "binder"), 2),
    "api-restarted": Fault(restart_api_server, 1, ["binder"]),
    "api-429": Fault(partial(disturb_requests, "429"), 2, ["binder"]),
    "api-500": Fault(partial(disturb_requests, "500"), 2, ["binder"]),
    "api-504-after-write": Fault(partial(disturb_requests, "504 after"), 2, ["binder"]),
    "api-silent-after-write": Fault(partial(disturb_requests, "silence after"), 2, ["binder"]),
    "watch-expired": Fault(expire_watch, 3),
    "token-rotated": Fault(rotate_token, 1),
    "second-installation": Fault(install_again, 1, ["binder"]),
    "upgrade": Fault(upgrade, 1, SERVICES),
    "upgrade-halted": Fault(halt_upgrade, 1, SERVICES),
}
