"""The port that `--listen` opens: /healthz, /readyz and /metrics."""

import os
import socket
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest, multiprocess

from bayplan.model.errors import BayplanError
from bayplan.runtime.health import Health

PATHS = ("/healthz", "/readyz", "/metrics")


def endpoint_reply(path: str, services: Sequence[Health]) -> tuple[int, bytes, str]:
    """Return the status, the body and its type."""
    if path not in PATHS:
        return 404, b"try /healthz, /readyz or /metrics\n", "text/plain"
    if path == "/metrics":
        return 200, generate_latest(_registry()), CONTENT_TYPE_LATEST
    is_good = all(service.alive if path == "/healthz" else service.ready for service in services)
    return (200, b"ok\n", "text/plain") if is_good else (503, b"not ok\n", "text/plain")


def _registry() -> CollectorRegistry:
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return REGISTRY
    registry = CollectorRegistry()  # `bayplan run` answers for all its children.
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return registry


def open_endpoints(listen: tuple[str, int], services: Sequence[Health]) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, body, content_type = endpoint_reply(self.path.partition("?")[0], services)
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Probes are not worth a line each."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in listen[0] else socket.AF_INET

    try:
        return Server(listen, Handler)
    except OSError as error:
        raise BayplanError(f"cannot listen on {listen[0]}:{listen[1]}: {error.strerror}") from None
