"""The port that `--listen` opens: /healthz, /readyz and /metrics."""

import os
import socket
from collections.abc import Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest, multiprocess

from bayplan.model.errors import BayplanError
from bayplan.runtime.health import Health


def open_endpoints(listen: tuple[str, int], services: Sequence[Health]) -> ThreadingHTTPServer:
    registry = REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:  # `bayplan run` answers for all its children.
        registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            match self.path.partition("?")[0]:
                case "/healthz":
                    self._verdict(all(service.alive for service in services))
                case "/readyz":
                    self._verdict(all(service.ready for service in services))
                case "/metrics":
                    self._reply(200, generate_latest(registry), CONTENT_TYPE_LATEST)
                case _:
                    self._reply(404, b"try /healthz, /readyz or /metrics\n")

        def log_message(self, format: str, *args: object) -> None:
            """Probes are not worth a line each."""

        def _verdict(self, good: bool) -> None:
            self._reply(200 if good else 503, b"ok\n" if good else b"not ok\n")

        def _reply(self, status: int, body: bytes, content_type: str = "text/plain") -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in listen[0] else socket.AF_INET

    try:
        return Server(listen, Handler)
    except OSError as error:
        raise BayplanError(f"cannot listen on {listen[0]}:{listen[1]}: {error.strerror}") from None
