"""The real kube-scheduler. Each cluster gets a new one, which lists everything before it judges a pod."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

from bayplan.sandbox.credentials import LOOPBACK
from bayplan.sandbox.daemon import Daemon
from bayplan.sandbox.programs import find_program
from tests.differential.random_pods import SCHEDULER
from tests.support.manifests import pod

ACCEPTED = "accepted by"
# kube-scheduler starts without waiting for its volume caches. This pod goes first, and is kept waiting.
WARM_UP = pod(
    "warm-up",
    None,
    schedulerName=SCHEDULER,
    priorityClassName="system-node-critical",
    tolerations=[{"operator": "Exists"}],
)
_WARM_UP_SECONDS = 0.2


class _Veto(BaseHTTPRequestHandler):
    """An extender that refuses, by name, each node that passed every filter."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if asked["Pod"]["metadata"]["name"] == WARM_UP["metadata"]["name"]:
            time.sleep(_WARM_UP_SECONDS)
        refusals = {name: f"{ACCEPTED} {name}" for name in asked["NodeNames"]}
        with suppress(ConnectionError):  # The scheduler may be killed while it tries a pod again.
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"NodeNames": [], "FailedNodes": refusals}).encode())

    def log_message(self, *_):
        pass


@contextmanager
def judging(plane):
    """Run a scheduler that places nothing and changes nothing, so that no pod disturbs the next."""
    with HTTPServer((LOOPBACK, 0), _Veto) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        url = f"http://{LOOPBACK}:{server.server_port}"
        extender = {"urlPrefix": url, "filterVerb": "filter", "nodeCacheCapable": True, "httpTimeout": "60s"}
        try:
            with _running(plane, [extender]):
                yield
        finally:
            server.shutdown()
            thread.join()


def placing(plane):
    """Run a scheduler that binds pods. Yield the path of its log, which has every score."""
    return _running(plane, [], "--vmodule=schedule_one=10")


@contextmanager
def _running(plane, extenders, *flags):
    plugins = {
        "preEnqueue": {"disabled": [{"name": "DynamicResources"}]},  # It holds pods back without saying why.
        "postFilter": {"disabled": [{"name": "*"}]},  # These evict pods and deallocate claims.
    }
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 10_000, "burst": 10_000},
        "leaderElection": {"leaderElect": False},
        "profiles": [{"schedulerName": SCHEDULER, "plugins": plugins}],
        "extenders": extenders,
    }
    path, log = (plane.kubeconfig.with_name(f"kube-scheduler.{suffix}") for suffix in ("json", "log"))
    path.write_text(json.dumps(config))
    log.unlink(missing_ok=True)
    daemon = Daemon([find_program("kube-scheduler"), f"--config={path}", "--secure-port=0", *flags], log)
    try:
        yield log
    finally:
        daemon.kill()
