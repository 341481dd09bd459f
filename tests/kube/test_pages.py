"""Listing in pages, against a stub whose pages are numbered."""

import asyncio
from contextlib import aclosing

import msgspec
import pytest
from yarl import URL

from bayplan.kube.client import ApiError, Reply
from bayplan.kube.objects import Collection
from bayplan.kube.watch import EXPIRED, list_pages

PODS = Collection("/api/v1/pods")


class Pages:
    def __init__(self, count, *, stalls_at=None, expires_at=None):
        self.asked = []
        self._count, self._stalls_at, self._expires_at = count, stalls_at, expires_at

    async def call(self, _method, path):
        self.asked.append(number := int(URL(path).query.get("continue") or 0))
        if number == self._stalls_at:
            await asyncio.Event().wait()
        if number == self._expires_at:
            raise ApiError("GET", Reply(EXPIRED, b""))
        position = {"resourceVersion": "5", "continue": str(number + 1) if number + 1 < self._count else ""}
        return Reply(200, msgspec.json.encode({"metadata": position, "items": [number]}))


def test_the_next_page_is_asked_for_before_this_one_is_handed_over():
    async def main(server):
        return [(bytes(item), server.asked.copy()) async for (item,), _ in list_pages(server, PODS)]

    assert asyncio.run(main(Pages(3))) == [(b"0", [0, 1]), (b"1", [0, 1, 2]), (b"2", [0, 1, 2])]


def test_an_abandoned_list_leaves_no_request_behind():
    async def main():
        async with aclosing(list_pages(Pages(3, stalls_at=1), PODS)) as pages:
            await anext(pages)
            (request,) = asyncio.all_tasks() - {asyncio.current_task()}
        await asyncio.sleep(0)
        assert request.cancelled()

    asyncio.run(main())


def test_a_page_that_fails_early_does_so_only_in_its_turn():
    async def main():
        pages = list_pages(Pages(3, expires_at=1), PODS)
        await anext(pages)
        with pytest.raises(ApiError, match=str(EXPIRED)):
            await anext(pages)

    asyncio.run(main())
