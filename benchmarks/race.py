"""One contender on a cluster that is put up: time the backlog and the stream, then verify."""

import asyncio
import math
import os
import time
from pathlib import Path

from bayplan.model.errors import BayplanError
from bayplan.sandbox.daemon import Daemon
from benchmarks.contenders import BASELINE, CONTENDERS, LIMIT, Setting
from benchmarks.objects import Cluster, member
from benchmarks.observer import Observer, family, resident_mib
from benchmarks.quality import judge
from benchmarks.reaper import churn, remove_terminating
from benchmarks.results import Backlog, Result
from benchmarks.stage import EVENTS, PODS, Stage
from benchmarks.stream import time_stream
from benchmarks.verification import by_name, unplaced, violations
from benchmarks.workloads import Workload

_WAITING = PODS._replace(field_selector="spec.nodeName=", label_selector="role=app")
_BOUND = _WAITING._replace(field_selector="spec.nodeName!=")
_SAMPLE_SECONDS, _WARM_SAMPLE_SECONDS = 0.1, 0.025  # A warm race is short, and looks for small differences.
_POLL_SECONDS = 0.5
_QUIET_SECONDS = 1.0
_STALL_SECONDS = 45.0
_LONGEST_SECONDS = 600.0


class Race:
    """Fills in `result`, or raises."""

    _daemon: Daemon
    _observer: Observer

    def __init__(self, stage: Stage, workload: Workload, cluster: Cluster, result: Result) -> None:
        self._stage, self._workload, self._cluster, self._result = stage, workload, cluster, result
        self._backlog = by_name(cluster.pods)
        self._stream = [] if result.contender == LIMIT else cluster.stream
        self._stream_times: list[tuple[float, float]] = []
        self._cap_revision = math.inf
        self._events: list[int] = []  # Their revisions.

    async def run(self, directory: Path) -> None:
        stage, workload, result = self._stage, self._workload, self._result
        setting = Setting(
            directory, stage.plane.kubeconfig, self._cluster, result.workers, workload.is_packing
        )
        command = CONTENDERS[result.contender](setting)
        await stage.reset()
        if workload.is_warm:
            await stage.withdraw(self._backlog)
        await stage.settle()
        await self._start_clock({})
        log = f"{result.workload}-{result.contender}{result.workers or ''}.log"
        self._daemon = Daemon(command, directory / log)
        try:
            async with asyncio.TaskGroup() as tasks:
                if self._cluster.evictable:  # Its watch would cost the API server time on every binding.
                    version = str(await stage.etcd.revision())
                    reaper = tasks.create_task(remove_terminating(stage.client, PODS, version))
                await self._compete(tasks)
                if self._cluster.evictable:
                    reaper.cancel()
        finally:
            self._daemon.stop()
        await self._judge()

    async def _compete(self, tasks: asyncio.TaskGroup) -> None:
        workload = self._workload
        if workload.is_warm:
            # Enough pods to reach every worker.
            await time_stream(self._stage, [member("warm", 0, index, 1, 1) for index in range(24)], 20)
            await asyncio.sleep(_QUIET_SECONDS)
            await self._stage.settle()
            await self._start_clock(family(self._daemon.pid))
        if self._backlog:
            await self._bind_backlog(tasks)
        if not workload.is_stream_in_backlog:
            await self._time_stream()
        await asyncio.sleep(workload.rest_seconds)
        self._daemon.check()
        self._result.rss_mib, self._result.pss_mib = resident_mib(self._daemon.pid)

    async def _bind_backlog(self, tasks: asyncio.TaskGroup) -> None:
        stage, workload = self._stage, self._workload
        sampling = tasks.create_task(self._keep_sampling())
        leaving = tasks.create_task(churn(stage.client, PODS, by_name(self._cluster.leaving)))
        if workload.is_warm:
            await stage.bring_back(self._backlog)
        while not await stage.has(_BOUND):
            await self._pause()
        probes = [tasks.create_task(self._time_stream())] if workload.is_stream_in_backlog else []
        cap = time.monotonic() + workload.cap_seconds if self._result.contender == BASELINE else math.inf
        while await stage.has(_WAITING):
            if time.monotonic() > cap:
                cap = math.inf
                await self._cut_short()
            await self._pause()
        leaving.cancel()
        await asyncio.gather(*probes)
        if not probes:  # The stream that follows needs an idle scheduler.
            while not self._observer.is_idle_for(_QUIET_SECONDS):
                await self._pause()
            self._events = list((await stage.last_writes(EVENTS, "app-")).values())
        sampling.cancel()
        await self._observer.sample(self._daemon.pid)  # Now nothing to time is newer than the last sample.

    async def _cut_short(self) -> None:
        """Withdraw the groups that are not begun. The others are finished, so that they can be verified."""
        self._cap_revision = self._observer.samples[-1].revision
        begun = {pod["metadata"]["labels"]["app"] for pod in await self._stage.read(_BOUND)}
        unbegun = [
            name for name, pod in self._backlog.items() if pod["metadata"]["labels"]["app"] not in begun
        ]
        await self._stage.withdraw(unbegun)
        for name in unbegun:
            del self._backlog[name]

    async def _time_stream(self) -> None:
        if self._stream:
            self._stream_times = await time_stream(self._stage, self._stream, self._workload.stream_rate)

    async def _start_clock(self, contender: dict[int, str]) -> None:
        bystanders = {pid: name for name, pid in self._stage.plane.pids.items()} | {os.getpid(): "observer"}
        self._observer = Observer(self._stage.etcd, bystanders | contender)
        await self._observer.start()

    async def _keep_sampling(self) -> None:
        while True:
            await asyncio.sleep(_WARM_SAMPLE_SECONDS if self._workload.is_warm else _SAMPLE_SECONDS)
            self._daemon.check()
            await self._observer.sample(self._daemon.pid)

    async def _pause(self) -> None:
        await asyncio.sleep(_POLL_SECONDS)
        if (
            self._observer.is_idle_for(_STALL_SECONDS)
            or self._observer.samples[-1].seconds > _LONGEST_SECONDS
        ):
            waiting = await self._stage.read(_WAITING)
            said = (each.get("message") for pod in waiting for each in pod["status"].get("conditions", ()))
            raise BayplanError(f"stalled with {len(waiting)} pods waiting: {next(said, 'none says why')}")

    async def _judge(self) -> None:
        cluster, result, listed = self._cluster, self._result, await self._stage.objects()
        staying = by_name(cluster.running).keys() - by_name([*cluster.leaving, *cluster.evictable]).keys()
        _refuse(unplaced(listed, [*self._backlog, *by_name(self._stream), *staying]))
        pods = by_name(listed["pods"])
        result.evicted = len(by_name(cluster.evictable).keys() - pods.keys())
        result.quality = judge(listed["nodes"], listed["pods"])
        if self._backlog:
            # With no kubelet and no controllers, its binding is the last write to a pod.
            result.backlog = self._timing(
                [int(pods[name]["metadata"]["resourceVersion"]) for name in self._backlog]
            )
        times = self._stream_times
        if self._workload.is_stream_in_backlog and result.backlog:  # A later pod had nothing to overtake.
            times = [each for each in times if each[0] < self._observer.started_at + result.backlog.seconds]
        result.waits_ms = [round((bound - created) * 1000, 2) for created, bound in times]
        _refuse(violations(listed))  # Last, so that the figures are kept beside the error.

    def _timing(self, bindings: list[int]) -> Backlog:
        observer, counted = self._observer, [each for each in bindings if each <= self._cap_revision]
        finish = observer.sample_at(max(counted))
        return Backlog(
            len(counted),
            finish.seconds,
            observer.sample_at(min(counted)).seconds,
            len(counted) < len(self._cluster.pods),
            len(self._events),
            observer.sample_at(max(self._events)).seconds if self._events else None,
            [(observer.names[pid], cpu, peak / 2**20) for pid, (cpu, peak) in finish.usage.items()],
            finish.unrelated_cpu_seconds,
        )


def _refuse(faults: list[str]) -> None:
    if faults:
        raise BayplanError(f"failed verification {len(faults)} times; first, {faults[0]}")
