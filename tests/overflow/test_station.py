"""Rounds on stand-ins for the API servers and for Redis."""

import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock, MagicMock

import pytest

from bayplan.jobs.overflow import station
from bayplan.jobs.overflow.follower import UnusableError
from bayplan.kube.client import UnreachableError
from bayplan.model.config import Config
from tests.support.overflow import HOME, original


@pytest.fixture
def lane(monkeypatch):
    """That of home, with one waiting Job."""
    lane = SimpleNamespace(now=0, job=original(), errand=AsyncMock(return_value=True), check=AsyncMock())
    lane.identify = AsyncMock(return_value=HOME.id)
    mirrors = MagicMock()
    mirrors.of_originals.side_effect = lambda *_: MagicMock(
        jobs={lane.job.key: lane.job}, keep_up=AsyncMock()
    )
    mirrors.of_copies.return_value = MagicMock(jobs={}, keep_up=AsyncMock())
    stand_ins = {
        "KubeClient": MagicMock(),
        "Mirror": mirrors,
        "Courier": lambda *_: SimpleNamespace(run=lane.errand),
        "Follower": lambda *_: SimpleNamespace(check=lane.check),
        "Reporter": lambda *_: AsyncMock(),
        "_cluster_id": lane.identify,
        "_QUIET_SECONDS": 0,
        "time": SimpleNamespace(monotonic=lambda: lane.now, time=lambda: lane.now),
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(station, name, stand_in)
    lane.open = lambda: station.Station(MagicMock(config=SimpleNamespace(current=Config)), None)
    return lane


@pytest.mark.parametrize("change", ["config", "cluster"])
def test_errands_end_with_what_they_were_started_for(lane, change):
    async def scenario():
        began, hang = asyncio.Queue(), asyncio.Event()

        async def errand(*_):
            began.put_nowait(asyncio.current_task())
            await hang.wait()

        lane.job, lane.errand = original("chosen", ticket={"cluster_id": HOME.id}), errand
        home = await lane.open().__aenter__()
        await home.run_round()
        running = await began.get()
        lane.identify.return_value = "another"
        await (home.__aexit__() if change == "config" else home.run_round())
        assert running.cancelling()

    asyncio.run(scenario())


@pytest.mark.parametrize("outage", ["Redis", "API server"])
def test_home_has_its_minute_after_a_long_outage(lane, outage):
    async def scenario():
        async with lane.open() as home:
            lane.identify.side_effect = UnreachableError("down")
            for lane.now in range(100 if outage == "API server" else 0):  # Without Redis there are no rounds.
                await home.run_round()
            lane.identify.side_effect, lane.check.side_effect = None, UnusableError("No binder is active.")
            for lane.now in range(100, 200):
                await home.run_round()
                if lane.errand.called:
                    return lane.now - 100
        return None

    assert asyncio.run(scenario()) == pytest.approx(60, abs=5)
