"""What the binder reads while it prepares claims."""

import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock

from bayplan.kube import claim_writes
from bayplan.kube.client import Reply


def test_a_device_class_is_remembered_only_for_a_moment(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(claim_writes, "time", clock)
    replies = (Reply(200, b'{"spec":{"config":[%d]}}' % number) for number in range(9))
    configs = claim_writes.ClassConfigs(AsyncMock(side_effect=replies))

    def read(*names):
        return [asyncio.run(configs.of(name)) for name in names]

    assert read("gpu", "nic", "gpu") == [[0], [1], [0]]
    clock.monotonic = lambda: 1
    assert read("gpu", "gpu") == [[2], [2]]
