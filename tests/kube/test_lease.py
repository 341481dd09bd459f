import asyncio
from types import SimpleNamespace

import pytest

from bayplan.kube.client import Reply
from bayplan.kube.lease import Lease


def test_a_renewal_that_times_out_is_repeated_without_a_pause(monkeypatch):
    pauses = []

    async def call(*_):
        if pauses:
            await asyncio.Event().wait()
        return Reply(200, b'{"metadata": {}, "spec": {}}')

    async def sleep(seconds):
        pauses.append(seconds)
        if len(pauses) == 2:
            raise InterruptedError

    async def hold():
        lease = Lease(SimpleNamespace(call=call), "kube-system", "lease", 0.5, "me")
        await lease.acquire(print)
        await lease.keep()

    monkeypatch.setattr(asyncio, "sleep", sleep)
    with pytest.raises(InterruptedError):
        asyncio.run(hold())
    assert pauses[1] == 0
