"""The real services as simulated processes. All that the simulation patches in Bayplan is patched here."""

import gc
import logging
import random
import secrets
import time
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

from pytest import MonkeyPatch  # noqa: PT013

import bayplan.binder.service as binder
import bayplan.ingester.service as ingester
import bayplan.scheduler.service as scheduler
from bayplan.cluster.accounts import Account
from bayplan.cluster.gang import Gang
from bayplan.cluster.neighbours import _Group
from bayplan.planning import partitions
from bayplan.planning.fit import ShapeFit
from bayplan.planning.tickets import Twins
from bayplan.runtime.health import Health
from bayplan.runtime.options import Options
from bayplan.runtime.service import Service
from tests.simulation.kernel import EPOCH, Process
from tests.simulation.redis_model import RedisClient, RedisModel

_deal_slots = cache(partitions.deal_slots)
ROLES = {"ingester": ingester, "scheduler": scheduler, "binder": binder}
_GROUPS = {"", "policy", "scheduling.bayplan.dev", "scheduling.x-k8s.io"}
_UNUSED = {
    "Service",
    "ReplicationController",
    "PersistentVolumeClaim",
    "PersistentVolume",
    "LimitRange",
    "Movement",
}


class _Notes(logging.Handler):
    _STANDARD = {*vars(logging.makeLogRecord({})), "message"}

    def __init__(self, kernel):
        super().__init__()
        self._kernel = kernel

    def emit(self, record):
        if not self._kernel.running.is_dead and record.msg != "standing by":
            extra = {key: value for key, value in vars(record).items() if key not in self._STANDARD}
            self._kernel.note(self._kernel.running.name, f"logs {record.getMessage()!r} {extra}")


@contextmanager
def patched(kernel, dice, is_traced):
    """Give the services virtual time, seeded randomness, the models, and sizes to suit a few nodes."""
    logger, met = logging.getLogger("bayplan"), {}
    with MonkeyPatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: kernel.now)
        patch.setattr(time, "time", lambda: EPOCH + kernel.now)
        patch.setattr(time, "sleep", lambda seconds: kernel.running.pause(seconds))
        patch.setattr(secrets, "token_hex", lambda size: dice.randbytes(size).hex())
        for name in ("randint", "uniform", "random"):
            patch.setattr(random, name, getattr(dice, name))
        for name in ("collect", "freeze", "unfreeze"):
            patch.setattr(gc, name, lambda: None)
        for kind in (Account, Gang, ShapeFit, Twins, _Group):  # Or their sets would be ordered by address.
            patch.setattr(kind, "__hash__", lambda it: met.setdefault(id(it), (len(met), it))[0])
        patch.setattr(logger, "handlers", [_Notes(kernel)])
        patch.setattr(logger, "propagate", False)
        logger.setLevel(logging.INFO if is_traced else logging.CRITICAL)
        for module in ROLES.values():
            patch.setattr(module, "run_until_signalled", lambda main: kernel.running.start(main))
            patch.setattr(module, "connect", lambda *_, **__: kernel.running.redis)
        for module in (ingester, binder):
            patch.setattr(module, "KubeClient", lambda *_: kernel.running.api)
        # Under the real sample of 100 nodes, the lead worker would place everything.
        sample = dice.pick(1, 2, 100)
        patch.setattr("bayplan.planning.planner.FAIR_SAMPLE", sample)
        patch.setattr("bayplan.planning.planner.MAX_PLACEMENTS", dice.pick(2, 256))
        patch.setattr("bayplan.planning.headcount.FAIR_SAMPLE", sample)
        patch.setattr("bayplan.planning.placement.FAIR_SAMPLE", sample)
        patch.setattr("bayplan.binder.window.SENDERS", dice.pick(2, 8))
        patch.setattr("bayplan.binder.reporter.WRITERS", 4)
        # These only save time.
        patch.setattr(partitions, "deal_slots", _deal_slots)
        patch.setattr("bayplan.binder.bulletin._ROUND_SECONDS", 2.0)
        followed = [kind for kind in ingester.KINDS if kind.group in _GROUPS and kind.name not in _UNUSED]
        patch.setattr(ingester, "KINDS", followed)
        yield patch


class Installation:
    """One Redis, and services that are started again when they have gone."""

    def __init__(self, kernel, dice, network, config, api_client, prefix=""):
        self.redis = RedisModel(kernel, dice, f"{prefix}redis")
        self.processes = {role: [] for role in ROLES}
        self._kernel = kernel
        self._network = network
        self._config = SimpleNamespace(path=None, current=lambda: config)
        self._api_client = api_client
        self._prefix = prefix

    def start(self, role):
        process = Process(self._kernel, f"{self._prefix}{role}{len(self.processes[role])}")
        self.processes[role].append(process)
        process.redis = RedisClient(self._kernel, self._network, self.redis, process)
        process.api = self._api_client(process)
        self._kernel.note(process.name, "starts")
        self._kernel.running = process
        ROLES[role].run(Service(Options("redis://model"), self._config, Health(), process.name))

    def alive(self, role):
        return [process for process in self.processes[role] if not process.is_dead]

    def kill_all(self):
        for role in ROLES:
            for process in self.alive(role):
                process.kill()
