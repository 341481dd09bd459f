"""A request that is given up at any step leaves neither a traceback nor an open socket."""

import asyncio
import gc
import itertools
import socketserver
import ssl
import threading
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
import uvloop

from bayplan.kube.client import KubeClient
from bayplan.runtime.service import run_until_signalled
from bayplan.sandbox.credentials import LOOPBACK, Credentials

TURNS = 12  # Of the event loop: more than it takes to connect and send a request.


@pytest.fixture(autouse=True)
def no_warnings(recwarn):
    """uvloop hangs in `close` if its warning about an open socket raises, so collect them instead."""
    yield
    gc.collect()
    assert not [str(each.message) for each in recwarn]


@contextmanager
def server(directory, behaviour):
    """Yield a kubeconfig and a port. The server has its own threads, so it runs while the loop is frozen."""
    credentials, done = Credentials(directory, LOOPBACK), threading.Event()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(credentials.certificate, credentials.key)

    def handle(connection, *_):
        with suppress(OSError):
            if behaviour == "stalls":
                with tls.wrap_socket(connection, server_side=True) as secured:
                    secured.recv(4096)
                    secured.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
                    done.wait()
            else:
                connection.recv(4096)
                connection.sendall(b"" if behaviour == "hangs up" else b"this is not TLS")

    with socketserver.ThreadingTCPServer((LOOPBACK, 0), handle) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        port = listener.server_address[1]
        url = f"https://{LOOPBACK}:{port}"
        try:
            yield str(credentials.write_kubeconfig(directory / "kubeconfig", url, "user", "token")), port
        finally:
            done.set()
            listener.shutdown()


async def give_up_after(turns, client):
    """Freeze in each turn of the loop, so that the server's answer and the cancellation meet."""

    async def watch():
        async with client.stream("/", silence=60) as chunks:
            await anext(chunks)

    loop, request, turn = asyncio.get_running_loop(), asyncio.create_task(watch()), itertools.count()

    def freeze():
        if next(turn) < turns:
            loop.call_soon(time.sleep, 0.01)  # After the turn's writes, before its reads.
            loop.call_later(0.001, freeze)
        else:
            request.cancel()

    freeze()
    await asyncio.gather(request, return_exceptions=True)


@pytest.mark.parametrize("behaviour", ["stalls", "hangs up", "garbles"])
def test_a_service_logs_no_error_for_a_connection_it_gave_up(tmp_path, caplog, behaviour):
    async def main():
        async with KubeClient(kubeconfig, None) as client:
            for turns in range(TURNS):
                await give_up_after(turns, client)

    with server(tmp_path, behaviour) as (kubeconfig, _):
        run_until_signalled(main())
    gc.collect()  # An exception that nobody fetched is logged only now.
    assert not caplog.text


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def test_leaving_the_client_closes_every_socket(tmp_path, run):
    async def main(turns):
        async with KubeClient(kubeconfig, None) as client:
            await give_up_after(turns, client)
        return [each for each in psutil.Process().net_connections() if each.raddr == (LOOPBACK, port)]

    with server(tmp_path, "stalls") as (kubeconfig, port):
        assert not [turns for turns in range(TURNS) if run(main(turns))]


def fail(*_):
    raise ConnectionResetError("our own fault")


async def in_a_callback(_port, _tls):
    asyncio.get_running_loop().call_soon(fail)


async def in_a_task(_port, _tls):
    async def work():
        fail()

    await asyncio.wait([asyncio.create_task(work())])


async def in_a_protocol(port, tls):
    """It gives the same words as the library's own failure, from the same place."""
    loop = asyncio.get_running_loop()
    lost = loop.create_future()
    closed, _ = await loop.create_connection(asyncio.Protocol, LOOPBACK, port)
    closed.close()

    class Faulty(asyncio.Protocol):
        def data_received(self, _data):
            closed.write(b"late")

        def connection_lost(self, _error):
            lost.set_result(None)

    transport, _ = await loop.create_connection(Faulty, LOOPBACK, port, ssl=tls)
    transport.write(b"hello")
    await lost


@pytest.mark.parametrize("fault", [in_a_callback, in_a_task, in_a_protocol])
def test_a_fault_of_our_own_is_still_an_error_with_a_traceback(tmp_path, caplog, fault):
    with server(tmp_path, "stalls") as (_, port):
        run_until_signalled(fault(port, ssl.create_default_context(cafile=tmp_path / "server.crt")))
    gc.collect()
    assert [record.levelname for record in caplog.records] == ["ERROR"]
    assert f'File "{__file__}"' in caplog.text
