"""Control planes without controllers are emptied and used again, since a start costs more than most tests."""

import asyncio
import tempfile
from contextlib import ExitStack, aclosing
from pathlib import Path

from bayplan.sandbox.control_plane import ControlPlane
from tests.support.etcd import Etcd

# The API server keeps nothing about these beyond its watch caches, as it does about CRDs or policies.
_PLAIN = {"pods", "minions", "events", "leases", "priorityclasses", "poddisruptionbudgets"}


class SparePlane:
    def __init__(self):
        self._cleanup = ExitStack()
        self._plane = None

    def close(self):
        self._cleanup.close()
        self._plane = None

    def take(self):
        """Return a plane with nothing but what a new one has."""
        if self._plane and "kube-apiserver" in self._plane.pids and asyncio.run(self._emptied()):
            return self._plane
        self.close()
        directory = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bayplan-test-"))
        self._plane = self._cleanup.enter_context(
            ControlPlane(Path(directory), api_server_flags=["--etcd-compaction-interval=0"])
        )
        self._bare = asyncio.run(self._revision())
        return self._plane

    async def _revision(self):
        async with aclosing(Etcd(self._plane.etcd_socket)) as etcd:
            return await etcd.revision()

    async def _emptied(self):
        async with aclosing(Etcd(self._plane.etcd_socket)) as etcd:
            while True:  # The last writes of a killed process may still be landing.
                added, changed = await etcd.changes("/registry/", self._bare)
                if changed or not {key.split("/")[2] for key in added} <= _PLAIN:
                    return False
                if not await etcd.write(delete=added):
                    return True
                await asyncio.sleep(0.1)
