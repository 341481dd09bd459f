"""Who competes, and the command that starts each."""

import compileall
import sys
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

import bayplan
from bayplan.model.errors import BayplanError
from bayplan.sandbox.programs import find_program
from benchmarks.objects import SCHEDULER, Cluster
from benchmarks.verification import allocatable, requests

BASELINE = "kube-scheduler"
BAYPLAN = "bayplan"
LIMIT = "bare-client"
_CLIENT_QPS = 10_000


class Setting(NamedTuple):
    directory: Path
    kubeconfig: Path
    cluster: Cluster
    workers: int
    is_packing: bool


def _kube_scheduler(setting: Setting) -> list[str | Path]:
    scoring = {"scoringStrategy": {"type": "MostAllocated"}}
    packing = [{"name": "NodeResourcesFit", "args": scoring}] if setting.is_packing else []
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(setting.kubeconfig), "qps": _CLIENT_QPS, "burst": _CLIENT_QPS},
        "profiles": [{"schedulerName": SCHEDULER, "pluginConfig": packing}],
    }
    path = setting.directory / "kube-scheduler.json"
    path.write_bytes(msgspec.json.encode(config))
    return [find_program("kube-scheduler"), f"--config={path}", "--secure-port=0"]


def _bayplan(setting: Setting) -> list[str | Path]:
    find_program("redis-server")  # A first download is not part of the race.
    for root in bayplan.__path__:  # Nor is compiling, which pip does for any but an editable install.
        compileall.compile_dir(root, quiet=1)
    program = Path(sys.executable).with_name("bayplan")
    config = setting.directory / "bayplan.yaml"
    config.write_text("scoring: mostAllocated" if setting.is_packing else "")
    options = [f"--workers={setting.workers}", f"--kubeconfig={setting.kubeconfig}", f"--config={config}"]
    return [program, "run", *options]


def _bare_client(setting: Setting) -> list[str | Path]:
    path = setting.directory / "placements.json"
    path.write_bytes(msgspec.json.encode(list(_round_robin(setting.cluster))))
    return [sys.executable, Path(__file__).with_name("bare_client.py"), setting.kubeconfig, path]


def _round_robin(cluster: Cluster) -> Iterator[tuple[str, str, str]]:
    """Yield (namespace, pod, node), giving each pod to the next node with room. Knows no other rule."""
    turns = deque((node["metadata"]["name"], allocatable(node)) for node in cluster.nodes)
    for pod in cluster.pods:
        wanted = requests(pod)
        for _ in range(len(turns)):
            node, free = turns[0]
            turns.rotate(-1)
            if wanted <= free:
                free.subtract(wanted)
                yield pod["metadata"]["namespace"], pod["metadata"]["name"], node
                break
        else:
            raise BayplanError("the pods do not fit; ask for more nodes or fewer pods")


# Each prepares its command before the clock starts.
CONTENDERS = {BASELINE: _kube_scheduler, BAYPLAN: _bayplan, LIMIT: _bare_client}
