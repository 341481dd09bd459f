"""Preparation: a pod's volumes are bound and its devices allocated before the pod itself is bound.

It ends only when the log shows the result. The assumption, which kept others away from those volumes and
devices, goes once the pod is bound, and by then the facts must have taken its place.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial

from bayplan.binder.bind import Bind
from bayplan.binder.journal import Journal
from bayplan.binder.slow_calls import SlowCalls
from bayplan.kube import claim_writes, writes
from bayplan.kube.claim_writes import ClaimLostError, ClassConfigs
from bayplan.kube.client import ApiError
from bayplan.model.decisions import Assumption
from bayplan.model.errors import BayplanError
from bayplan.model.facts import Pod
from bayplan.rules.node_affinity import nodes_matching

log = logging.getLogger(__name__)

DEADLINE_SECONDS = 600  # As in kube-scheduler.
_CHECK_SECONDS = 3.0
_UNDO_SECONDS = 60


class Preparation:
    def __init__(self, calls: SlowCalls, journal: Journal) -> None:
        self._calls = calls
        self._journal = journal
        self._configs = ClassConfigs(calls.call)

    async def prepare(self, bind: Bind, is_called_off: Callable[[], bool]) -> None:
        """Raises `BayplanError` if the pod must give up its node."""
        uid, pod, assumption = bind.uid, bind.pod, bind.assumption
        began = written = time.monotonic()
        if not bind.may_have_landed or self._missing(uid, assumption):
            await self._write(uid, pod, assumption, again=False)
        while missing := self._missing(uid, assumption):
            waited = time.monotonic() - began
            if waited > DEADLINE_SECONDS:
                raise ClaimLostError(f"{missing} was not ready after {DEADLINE_SECONDS} s")
            if is_called_off():
                raise ClaimLostError(f"its gang lost a member before {missing} was ready")
            await asyncio.sleep(min(0.005 + waited / 4, 1))
            if time.monotonic() - written > max(_CHECK_SECONDS, waited / 10):
                await self._write(uid, pod, assumption, again=True)  # Notices a provisioner that gave up.
                written = time.monotonic()
        self._check_volumes_reach(assumption)

    async def rehearse(self, bind: Bind) -> None:
        """Raises `BayplanError` if the API server would refuse the binding."""

        async def dry_run() -> None:
            reply = await writes.bind(
                self._calls.client, bind.uid, bind.pod, bind.assumption.node, bind.annotations, dry_run=True
            )
            if writes.is_undecided(reply):
                raise ApiError(f"the binding of {bind.pod.full_name}", reply)
            if not reply.ok:
                raise BayplanError(f"binding rejected: {reply.message}")

        await self._calls.persist(dry_run, _UNDO_SECONDS)

    async def release_devices(self, uid: str, claims: list[str]) -> None:
        """Volumes are not taken back: they may hold data already."""
        for claim in claims:
            try:
                release = partial(claim_writes.release_devices, self._calls.call, claim, uid)
                await self._calls.persist(release, _UNDO_SECONDS)
            except BayplanError as error:
                if not (isinstance(error, ApiError) and error.status == 404):
                    log.warning("cannot release devices", extra={"claim": claim, "cause": str(error)})

    async def _write(self, uid: str, pod: Pod, assumption: Assumption, again: bool) -> None:
        cluster, call = self._journal.cluster, self._calls.call
        steps = []
        for key, volume in assumption.volumes:
            if not (claim := cluster.storage.volume_claims.get(key)):
                raise ClaimLostError(f"persistentvolumeclaim {key} is gone")
            if volume and not claim.bound:
                steps.append(partial(claim_writes.claim_volume, call, key, claim.uid, volume, again=again))
            elif not claim.bound:
                steps.append(partial(claim_writes.order_volume, call, key, assumption.node, again=again))
        for key, allocation in assumption.devices:
            if not (device_claim := cluster.devices.device_claims.get(key)):
                raise ClaimLostError(f"resourceclaim {key} is gone")
            consumer = {"resource": "pods", "name": pod.name, "uid": uid}
            steps.append(
                partial(
                    claim_writes.reserve_devices,
                    call,
                    self._configs,
                    key,
                    device_claim.uid,
                    allocation,
                    consumer,
                )
            )
        for step in steps:
            await self._calls.persist(step, DEADLINE_SECONDS)

    def _missing(self, uid: str, assumption: Assumption) -> str:
        storage, devices = self._journal.cluster.storage, self._journal.cluster.devices
        for key, _ in assumption.volumes:
            claim = storage.volume_claims.get(key)
            volume = storage.volumes.get(claim.volume) if claim and claim.bound else None
            if not volume or volume.claim != key:
                return f"persistentvolumeclaim {key}"
        for key, _ in assumption.devices:
            if key not in devices.device_claims or uid not in devices.device_claims[key].reserved_for:
                return f"resourceclaim {key}"
        return ""

    def _check_volumes_reach(self, assumption: Assumption) -> None:
        """A provisioner is free to put a volume elsewhere, and the node may have gone in the meantime."""
        cluster = self._journal.cluster
        if assumption.node not in cluster.nodes.records:
            raise ClaimLostError(f"node {assumption.node} is gone")
        for key, _ in assumption.volumes:
            volume = cluster.storage.volumes[cluster.storage.volume_claims[key].volume]
            if not nodes_matching(cluster, volume.node_terms)[cluster.nodes.rows[assumption.node]]:
                raise ClaimLostError(f"the volume of {key} cannot be reached from {assumption.node}")
