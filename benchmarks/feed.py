"""Generated objects, served as lists and watches, at sizes and rates beyond an API server on one machine."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain
from pathlib import Path
from queue import SimpleQueue
from urllib.parse import parse_qs, urlsplit

import msgspec
import yaml

from bayplan.kube.kinds import PODS
from bayplan.kube.watch import PAGE_SIZE
from benchmarks.verification import Manifest
from tests.support.manifests import resource
from tests.support.world import kind_of


@contextmanager
def feeding(manifests: Iterable[Manifest], kubeconfig: Path) -> Iterator[SimpleQueue[bytes]]:
    """Yield a queue of lines for the watch of pods. Other watches stay open and silent."""
    items, stopped, events = defaultdict[str, list[bytes]](list), threading.Event(), SimpleQueue[bytes]()
    paths: dict[str, str] = {}
    system = resource("v1", "Namespace", "kube-system")
    system["metadata"]["uid"] = "generated"
    for manifest in chain([system], manifests):
        if manifest["kind"] not in paths:
            paths[manifest["kind"]] = kind_of(manifest).collection.path
        items[paths[manifest["kind"]]].append(msgspec.json.encode(manifest))

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def handle(self) -> None:
            with suppress(ConnectionError):  # The ingester is killed on purpose.
                super().handle()

        def do_GET(self) -> None:
            url = urlsplit(self.path)
            query, listed = parse_qs(url.query), items.get(url.path, [])
            if "watch" in query:
                self.send_response(200)
                self.end_headers()
                with suppress(OSError):
                    while url.path == PODS.collection.path and (lines := events.get()):
                        self.wfile.write(lines)
                stopped.wait()
                return
            end = (start := int(query.get("continue", [0])[0])) + PAGE_SIZE
            metadata = {"resourceVersion": "1", "continue": str(end) if end < len(listed) else ""}
            self._reply({"metadata": metadata, "items": list(map(msgspec.Raw, listed[start:end]))})

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            self._reply({"status": {"allowed": True}})

        def log_message(self, *_: object) -> None:
            pass

        def _reply(self, body: object) -> None:
            content = msgspec.json.encode(body)
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    ThreadingHTTPServer.request_queue_size = 128
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        cluster = {"name": "feed", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}
        context = {"name": "feed", "context": {"cluster": "feed"}}
        kubeconfig.write_text(
            yaml.safe_dump({"clusters": [cluster], "contexts": [context], "current-context": "feed"})
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield events
        finally:
            events.put(b"")
            stopped.set()
            server.shutdown()
