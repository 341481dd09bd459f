import asyncio
import signal
import socket
import stat
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from bayplan.kube.client import KubeClient
from bayplan.model.errors import BayplanError
from bayplan.sandbox.control_plane import ControlPlane

PARENT = """
import sys
from pathlib import Path
from bayplan.sandbox.control_plane import ControlPlane
from bayplan.sandbox.redis_server import RedisServer

with RedisServer(Path(sys.argv[1])), ControlPlane(Path(sys.argv[1]), ["job-controller"]):
    print("ready", flush=True)
    sys.stdin.read()
"""


def is_running(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def status_of_listing_nodes(kubeconfig: Path) -> int:
    async def request() -> int:
        async with KubeClient(str(kubeconfig), None) as client:
            return (await client.send("GET", "/api/v1/nodes")).status

    return asyncio.run(request())


@pytest.mark.parametrize("death", [signal.SIGTERM, signal.SIGKILL], ids=lambda death: death.name)
def test_no_process_outlives_its_parent(tmp_path: Path, death: signal.Signals) -> None:
    command = [sys.executable, "-c", PARENT, str(tmp_path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        assert parent.stdout
        assert parent.stdout.readline() == b"ready\n"
        children = psutil.Process(parent.pid).children()
        assert len(children) == 4
        parent.send_signal(death)
        parent.wait()
    deadline = time.monotonic() + 10
    while any(map(is_running, children)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not any(map(is_running, children))


def test_only_the_owner_gets_in_and_nothing_is_left(tmp_path: Path) -> None:
    with ControlPlane(tmp_path, host="localhost") as plane:
        processes = [psutil.Process(pid) for pid in plane.pids.values()]
        listening = [
            f"https://localhost:{connection.laddr.port}" if connection.laddr.ip == "127.0.0.1" else "open"
            for process in processes
            for connection in process.net_connections()
            if connection.status == psutil.CONN_LISTEN
        ]
        assert listening == [plane.url]
        assert stat.S_IMODE(plane.kubeconfig.stat().st_mode) == 0o600
        assert status_of_listing_nodes(plane.kubeconfig) == 200
        assert status_of_listing_nodes(plane.kubeconfig_for("not-a-token", "stranger")) == 401
        with pytest.raises(BayplanError, match="another sandbox is running"), ControlPlane(tmp_path):
            pass
        assert status_of_listing_nodes(plane.kubeconfig) == 200
    assert not any(map(is_running, processes))
    assert not plane.kubeconfig.exists()


def test_a_program_that_dies_at_start_is_explained_in_one_line(tmp_path: Path) -> None:
    before = set(psutil.Process().children())
    with pytest.raises(BayplanError) as failure, ControlPlane(tmp_path, ["no-such-controller"]):
        pass
    [line] = str(failure.value).splitlines()
    assert line.startswith("kube-controller-manager exited")
    assert "no-such-controller" in line
    assert set(psutil.Process().children()) <= before


def test_a_taken_port_is_named(tmp_path: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        with (
            pytest.raises(BayplanError, match=f"cannot listen on 127.0.0.1:{port}"),
            ControlPlane(tmp_path, port=port),
        ):
            pass
