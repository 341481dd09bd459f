"""List and watch one collection. Objects stay raw JSON, so that a bad one can fail alone."""

import asyncio
import random
from collections.abc import AsyncGenerator, AsyncIterator, Iterable

import msgspec
from msgspec import Raw, Struct

from bayplan.kube.client import ApiError, KubeClient, Reply, decode_reply
from bayplan.kube.kinds import Kind
from bayplan.kube.objects import ClusterPosition, Collection, Object, Reduced

PAGE_SIZE = 1000
EXPIRED = 410  # The status that says: list again.


class _Position(Struct, rename={"version": "resourceVersion", "rest": "continue"}):
    version: str = ""
    rest: str = ""


class _Versioned(Struct):
    metadata: _Position


class Page(_Versioned):
    items: list[Raw] | None = None


class Event(Struct):
    type: str
    object: Raw


class _Status(Struct):
    code: int = 500


_read_status = msgspec.json.Decoder(_Status).decode
_read_page = msgspec.json.Decoder(Page).decode
_read_events = msgspec.json.Decoder(Event).decode_lines
_read_version = msgspec.json.Decoder(_Versioned).decode


async def list_pages(client: KubeClient, collection: Collection) -> AsyncGenerator[tuple[list[Raw], str]]:
    """Yield one consistent snapshot, page by page, with the version to watch from."""

    def ask(rest: str) -> asyncio.Task[Reply]:
        return asyncio.create_task(client.call("GET", collection.url(limit=PAGE_SIZE, **{"continue": rest})))

    asked = ask("")
    try:
        while (page := decode_reply(_read_page, (await asked).body)).metadata.rest:
            asked = ask(page.metadata.rest)
            await asyncio.sleep(0)  # Sends it, so the server works on the next page meanwhile.
            yield page.items or [], page.metadata.version
        yield page.items or [], page.metadata.version
    finally:
        asked.cancel()


async def list_reduced(client: KubeClient, kind: Kind) -> AsyncIterator[tuple[Iterable[Reduced], str]]:
    """Yield the pages of `list_pages` as records, or none if the kind is optional and not served."""
    try:
        async for objects, version in list_pages(client, kind.collection):
            yield map(kind.reduce, objects), version
    except ApiError as error:
        if not (kind.optional and error.status == 404):
            raise


async def watch_events(
    client: KubeClient, collection: Collection, version: str
) -> AsyncGenerator[tuple[list[Event], str]]:
    """Yield batches of changes with the version to resume from, until the server ends the watch."""
    seconds = random.randint(90, 140)
    url = collection.url(
        watch="true", allowWatchBookmarks="true", resourceVersion=version, timeoutSeconds=seconds
    )
    # Not every kind gets bookmarks, but the server ends the watch, so a longer silence is a dead connection.
    async with client.stream(url, silence=150) as chunks:
        partial = b""
        async for chunk in chunks:
            lines, _, partial = (partial + chunk).rpartition(b"\n")
            if not (events := decode_reply(_read_events, lines)):
                continue
            last = events[-1]
            if last.type == "ERROR":
                status = bytes(last.object)
                raise ApiError(
                    f"WATCH {collection.path}", Reply(decode_reply(_read_status, status).code, status)
                )
            version = decode_reply(_read_version, bytes(last.object)).metadata.version
            yield [event for event in events if event.type != "BOOKMARK"], version


async def cluster_position(client: KubeClient) -> ClusterPosition:
    url = Collection("/api/v1/namespaces", "metadata.name=kube-system").url()
    page = decode_reply(_read_page, (await client.call("GET", url)).body)
    uids = (msgspec.json.decode(each, type=Object).metadata.uid for each in page.items or ())
    return ClusterPosition(next(uids, ""), page.metadata.version)
