import asyncio
from contextlib import suppress

import pytest

from bayplan.runtime.service import race


def test_a_race_that_is_cancelled_while_it_tidies_up_leaves_nothing_running():
    async def main():
        async def stubborn():
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
            racing.cancel()
            await asyncio.Event().wait()

        racing = asyncio.create_task(race(stubborn(), asyncio.sleep(0)))
        with pytest.raises(asyncio.CancelledError):
            await racing
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(main())
