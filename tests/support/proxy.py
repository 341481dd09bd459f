"""A server on loopback that stands between Bayplan and the real API server."""

from contextlib import contextmanager

import yaml
from aiohttp import web


@contextmanager
def proxy(api, forward, kubeconfig):
    """`forward` handles each request. The kubeconfig that leads to it is written to this path."""

    async def start():
        runner = web.ServerRunner(web.Server(forward, handler_cancellation=True), shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return runner

    runner = api.run(start())
    config = {
        "clusters": [{"name": "gate", "cluster": {"server": f"http://127.0.0.1:{runner.addresses[0][1]}"}}],
        "contexts": [{"name": "gate", "context": {"cluster": "gate"}}],
        "current-context": "gate",
    }
    kubeconfig.write_text(yaml.safe_dump(config))
    try:
        yield
    finally:
        api.run(runner.cleanup())
