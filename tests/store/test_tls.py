import asyncio

import pytest

from bayplan.model.errors import BayplanError
from bayplan.sandbox.daemon import Daemon
from bayplan.sandbox.programs import find_program
from bayplan.store.connection import connect_blocking, connect_or_explain
from tests.support.certificates import issue_for_loopback


def test_an_authority_without_key_usage_is_trusted_once_it_is_named(scratch, port):
    async def ping(url):
        async with connect_or_explain(url) as client:
            return await client.ping()

    authority, certificate, key = issue_for_loopback(scratch)
    settings = f"--bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no".split()
    files = ["--tls-cert-file", certificate, "--tls-key-file", key]
    server = Daemon([find_program("redis-server"), *settings, *files], log := scratch / "log", cwd=scratch)
    try:
        server.wait_until(lambda: "Ready to accept" in log.read_text(), 0.01)
        url = f"rediss://127.0.0.1:{port}"
        assert asyncio.run(ping(f"{url}?ssl_ca_certs={authority}"))
        for _ in range(10):  # A session ticket may arrive before or after the pool looks.
            with connect_blocking(f"{url}?ssl_ca_certs={authority}") as client:
                assert client.ping()
        with pytest.raises(BayplanError, match="certificate verify failed"):
            asyncio.run(ping(url))
    finally:
        server.kill()
