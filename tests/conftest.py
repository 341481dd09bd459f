import os
import socket
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

os.environ.setdefault("GOGC", "400")  # Each API server would collect its small heap often.
os.environ.setdefault("ETCD_UNSAFE_NO_FSYNC", "true")
pytest.register_assert_rewrite("tests.support", "tests.live.observed")

from bayplan.sandbox.control_plane import DEFAULT_CONTROLLERS, ControlPlane  # noqa: E402
from bayplan.sandbox.redis_server import RedisServer  # noqa: E402
from tests.support.api import Api  # noqa: E402
from tests.support.installation import Installation  # noqa: E402
from tests.support.planes import SparePlane  # noqa: E402


@pytest.fixture
def scratch():
    """A directory with a path short enough for Unix sockets."""
    with tempfile.TemporaryDirectory(prefix="bayplan-test-") as directory:
        yield Path(directory)


@pytest.fixture
def port():
    with socket.socket() as holder:  # Bound but not listening, it is ours and still open to the server.
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture(scope="session")
def spare_plane():
    with closing(SparePlane()) as spare:
        yield spare


@pytest.fixture
def plane(request, scratch, spare_plane):
    """An empty control plane. Mark the test `controllers` to get the controller manager and the kubelet."""
    if request.node.get_closest_marker("controllers"):
        with ControlPlane(scratch / "plane", DEFAULT_CONTROLLERS) as running:
            yield running
    else:
        yield spare_plane.take()


@pytest.fixture
def api(request, plane):
    with closing(Api(plane.kubeconfig)) as client:
        if request.node.get_closest_marker("controllers"):
            client.start_kubelet()
        yield client


@pytest.fixture
def redis_server(scratch):
    with RedisServer(scratch / "redis") as server:
        yield server


@pytest.fixture
def bayplan(scratch, plane, redis_server):
    """An installation that has not been started yet."""
    with closing(Installation(scratch / "bayplan", plane.kubeconfig, redis_server.url)) as installation:
        yield installation


@pytest.fixture
def second_bayplan(scratch, plane):
    """Another installation on the same cluster, with a Redis of its own."""
    with ExitStack() as stack:
        server = stack.enter_context(RedisServer(scratch / "redis2"))
        yield stack.enter_context(closing(Installation(scratch / "second", plane.kubeconfig, server.url)))
