import asyncio

from bayplan.model.reports import Outcome
from bayplan.store import history
from bayplan.store.connection import connect


def test_two_writers_that_fill_the_history_together_rotate_it_once(redis_server, monkeypatch):
    monkeypatch.setattr(history, "KEPT", 2)
    outcome = Outcome("bound", "uid", 0, "node", "worker")

    async def main():
        async with connect(redis_server.url) as redis:
            for names in ("ab", "cd"):
                await asyncio.gather(*(history.add_history(redis, {name: outcome}) for name in names))
            assert (await history.read_history(redis)).keys() == {"c", "d"}

    asyncio.run(main())
