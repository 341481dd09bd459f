"""What the binder reads while it prepares claims."""

import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock

from bayplan.binder import preparation
from bayplan.binder.journal import Journal
from bayplan.kube.claim_writes import DEVICE_CLASSES


def test_only_a_device_class_is_remembered_and_only_for_a_moment(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(preparation, "time", clock)
    preparer = preparation.Preparation(SimpleNamespace(call=AsyncMock(side_effect=range(9))), Journal())
    gpu, nic, claim = f"{DEVICE_CLASSES}/gpu", f"{DEVICE_CLASSES}/nic", "/claim"

    def replies(*paths):
        return [asyncio.run(preparer._call("GET", path, None)) for path in paths]

    assert replies(gpu, nic, gpu, claim, claim) == [0, 1, 0, 2, 3]
    clock.monotonic = lambda: 1
    assert replies(gpu, gpu) == [4, 4]
