"""The limit for any scheduler: post bindings that were worked out beforehand, and nothing else.

Usage: python bare_client.py SANDBOX_KUBECONFIG PLACEMENTS
"""

import asyncio
import base64
import signal
import ssl
import sys
from pathlib import Path

import msgspec
import uvloop
from yarl import URL

from bayplan.kube.connections import Connections, Route, header_lines

CONNECTIONS = 128  # As many as Bayplan uses.


async def post_bindings(kubeconfig: Path, placements: Path) -> None:
    settings = msgspec.json.decode(kubeconfig.read_bytes())  # The sandbox writes it as JSON.
    cluster, user = settings["clusters"][0]["cluster"], settings["users"][0]["user"]
    tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    remaining = iter(msgspec.json.decode(placements.read_bytes()))

    connections = Connections(Route(URL(cluster["server"]), tls))
    headers = header_lines({"Authorization": f"Bearer {user['token']}"})

    async def post_some() -> None:
        for namespace, pod, node in remaining:
            body = msgspec.json.encode({"metadata": {"name": pod}, "target": {"kind": "Node", "name": node}})
            path = f"/api/v1/namespaces/{namespace}/pods/{pod}/binding"
            if (
                response := await connections.send("POST", path, headers, "application/json", body)
            ).status != 201:
                sys.exit(response.body.decode())

    await asyncio.gather(*(post_some() for _ in range(CONNECTIONS)))


if __name__ == "__main__":
    uvloop.run(post_bindings(Path(sys.argv[1]), Path(sys.argv[2])))
    signal.pause()  # Stay to be measured, as a scheduler does.
