"""The connection pool, against servers on loopback that answer as told."""

import asyncio
import ssl
from base64 import b64decode, b64encode
from contextlib import suppress

import pytest
import uvloop
import yaml
from yarl import URL

from bayplan.kube import connections
from bayplan.kube.client import KubeClient
from bayplan.kube.connections import ConnectError, Connections, Route, header_lines
from bayplan.kube.objects import Collection
from tests.support.certificates import issue_for_loopback

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
HANG_UP, SILENCE = b"hang up", b""


def converse(replies, talk):
    """Serve these replies in turn. Return what `talk` does, and each connection's requests."""
    seen, remaining = [], iter(replies)

    async def serve(reader, writer):
        seen.append(requests := [])
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                requests.append(await reader.readuntil(b"\r\n\r\n"))
                reply = next(remaining)
                writer.write(reply.removesuffix(HANG_UP))
                if reply.endswith(HANG_UP):
                    break
        writer.close()

    async def main():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            url = URL(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/prefix/")
            pool = Connections(Route(url, ssl.create_default_context()))
            result = await talk(lambda path="/x": pool.send("GET", path, b"", "text/plain", b""))
            pool.close()
            await asyncio.sleep(0.01)
            return result

    return uvloop.run(main()), seen


async def twice(send):
    results = []
    for _ in range(2):
        try:
            results.append(tuple(await send()))
        except OSError as error:
            results.append(type(error))
        await asyncio.sleep(0.02)
    return results


CASES = {
    "a connection is kept": (OK, (200, b"ok", 0), 1),
    "chunks are joined": (
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n",
        (200, b"ab", 0),
        1,
    ),
    "an interim reply is skipped": (b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK, (200, b"ok", 0), 1),
    "a delay is read": (
        b"HTTP/1.1 429 Busy\r\nretry-after: 3\r\nContent-Length: 0\r\n\r\n",
        (429, b"", 3),
        1,
    ),
    "a closing one is not reused": (OK.replace(b"OK", b"OK\r\nConnection: close"), (200, b"ok", 0), 2),
    "nor one that was closed while idle": (OK + HANG_UP, (200, b"ok", 0), 2),
    "nor one that spoke unasked": (OK + OK.replace(b"200", b"408"), (200, b"ok", 0), 2),
    "a cut reply is no reply": (OK[:-1] + HANG_UP, ConnectionError, 2),
    "nor is another protocol's": (b"SSH-2.0\r\n", ConnectionError, 2),
    "silence times out": (SILENCE, TimeoutError, 2),
}


@pytest.mark.parametrize(("reply", "result", "opened"), CASES.values(), ids=list(CASES))
def test_each_request_gets_its_own_reply(monkeypatch, reply, result, opened):
    if reply == SILENCE:
        monkeypatch.setattr(connections, "REPLY_SECONDS", 1)
    results, seen = converse([reply, OK], twice)
    assert results == [result, (200, b"ok", 0)]
    assert len(seen) == opened
    assert seen[0][0].startswith(b"GET /prefix/x HTTP/1.1\r\nHost: 127.0.0.1:")


def test_text_cannot_become_a_header():
    async def talk(send):
        with pytest.raises(ConnectError, match="not percent-encoded"):
            await send("/x HTTP/1.1\r\nEvil: 1")

    assert converse([], talk)[1] == []
    with pytest.raises(ValueError, match="control character"):
        header_lines({"Authorization": "a\r\nEvil: 1"})


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_calls_and_watches_go_through_the_kubeconfigs_proxy(plane, scratch, scheme):
    asked, (authority, *own) = [], issue_for_loopback(scratch)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(*own)

    async def pipe(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        asked.append(head := await reader.readuntil(b"\r\n\r\n"))
        far_reader, far_writer = await asyncio.open_connection(
            "127.0.0.1", int(head.split()[1].split(b":")[1])
        )
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async def main():
        listening = asyncio.start_server(tunnel, "127.0.0.1", 0, ssl=tls if scheme == "https" else None)
        async with await listening as proxy:
            config = yaml.safe_load(plane.kubeconfig.read_text())
            cluster = config["clusters"][0]["cluster"]
            cluster["proxy-url"] = f"{scheme}://me:pw@127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
            trusted = b64decode(cluster["certificate-authority-data"]) + authority.read_bytes()
            cluster["certificate-authority-data"] = b64encode(trusted).decode()
            (scratch / "proxied").write_text(yaml.safe_dump(config))
            async with KubeClient(str(scratch / "proxied"), None) as client:
                for _ in range(2):
                    assert (await client.call("GET", "/version")).json()["major"] == "1"
                async with client.stream(
                    Collection("/api/v1/namespaces").url(watch="true", resourceVersion=0), 30
                ) as chunks:
                    assert b"ADDED" in await anext(chunks)
            await asyncio.gather(*(asyncio.all_tasks() - {asyncio.current_task()}))

    uvloop.run(main())
    assert len(asked) == 2
    assert all(b"Proxy-Authorization: Basic bWU6cHc=" in head for head in asked)
