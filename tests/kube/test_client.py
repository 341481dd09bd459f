"""The client's handling of credentials and of odd replies, against a small server that echoes the token."""

import asyncio
import json
import sys
from functools import partial

import pytest
from aiohttp import web

from bayplan.kube import client as client_module
from bayplan.kube.client import ApiError, KubeClient, NotSentError, Reply, UnreachableError
from bayplan.kube.objects import Collection
from bayplan.kube.watch import list_pages, watch_events
from bayplan.kube.writes import leaves_pod_unbound

PLUGIN = """
import json, pathlib, sys
token = pathlib.Path(sys.argv[1]).read_text()
print(json.dumps({"apiVersion": "v1", "kind": "ExecCredential", "status": {"token": token}}))
"""


@pytest.fixture
def with_client(tmp_path):
    async def echo(request):
        if request.path == "/busy":
            return web.Response(status=429, headers={"Retry-After": "7"})
        return web.Response(text=request.headers.get("Authorization", "anonymous"))

    async def main(test):
        runner = web.ServerRunner(web.Server(echo))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        plugin = {
            "apiVersion": "v1",
            "command": sys.executable,
            "args": ["-c", PLUGIN, str(tmp_path / "token")],
        }
        config = {
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{runner.addresses[0][1]}"}}],
            "users": [{"name": "u", "user": {"exec": plugin}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "c",
        }
        (tmp_path / "kubeconfig").write_text(json.dumps(config))
        (tmp_path / "token").write_text("first")
        try:
            async with KubeClient(str(tmp_path / "kubeconfig"), None) as client:
                await test(client, runner)
        finally:
            await runner.cleanup()

    return lambda test: asyncio.run(main(test))


def test_a_failing_plugin_leaves_the_old_token_until_there_is_a_new_one(
    with_client, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(client_module, "CREDENTIALS_MAX_AGE", 0)
    monkeypatch.setattr(client_module, "_CREDENTIALS_RETRY_SECONDS", 0)

    @with_client
    async def _(client, _server):
        (tmp_path / "token").unlink()
        while caplog.text.count("keeping the old credentials") < 2:
            assert (await client.call("GET", "/")).body == b"Bearer first"
        monkeypatch.setattr(client_module, "CREDENTIALS_MAX_AGE", 60)
        (tmp_path / "new").write_text("second")
        (tmp_path / "new").rename(tmp_path / "token")
        while (token := (await client.call("GET", "/")).body) == b"Bearer first":
            pass
        assert token == b"Bearer second"


def test_a_page_that_is_not_json_counts_as_an_outage(with_client):
    @with_client
    async def _(client, _server):
        with pytest.raises(UnreachableError, match="is a proxy in the way"):
            await anext(list_pages(client, Collection("/api/v1/pods")))


@pytest.mark.parametrize("ask", [list_pages, partial(watch_events, version="1")], ids=["list", "watch"])
def test_a_busy_server_says_when_to_ask_again(with_client, ask):
    @with_client
    async def _(client, _server):
        with pytest.raises(ApiError) as refusal:
            await anext(ask(client, Collection("/busy")))
        assert refusal.value.retry_after == 7


def test_a_refused_connection_is_known_to_have_sent_nothing(with_client):
    @with_client
    async def _(client, server):
        await next(iter(server.sites)).stop()
        with pytest.raises(NotSentError):
            await client.send("POST", "/", {})


@pytest.mark.parametrize(
    ("status", "message", "is_definite"),
    [
        (403, "admission webhook denied the request", True),
        (500, 'Internal error occurred: failed calling webhook "x"', True),
        (500, "etcdserver: request timed out", False),
        (504, "Timeout: request did not complete within requested timeout", False),
        (409, 'pod p is already assigned to node "a"', False),
        (409, 'Operation cannot be fulfilled on pods/binding "p": etcdserver: request timed out', False),
        (409, 'Operation cannot be fulfilled on pods/binding "p": pod p is being deleted, cannot be', True),
        (409, 'Operation cannot be fulfilled on pods "p": Precondition failed: UID in precondition', True),
    ],
)
def test_which_failed_bindings_free_their_room(status, message, is_definite):
    assert leaves_pod_unbound(Reply(status, json.dumps({"message": message}).encode())) == is_definite
