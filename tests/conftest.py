import os
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

os.environ.setdefault("GOGC", "400")  # Each API server would collect its small heap often.
pytest.register_assert_rewrite("tests.support", "tests.live.observed")

from bayplan.sandbox.control_plane import DEFAULT_CONTROLLERS, ControlPlane  # noqa: E402
from bayplan.sandbox.redis_server import RedisServer  # noqa: E402
from tests.support.api import Api  # noqa: E402
from tests.support.installation import Installation  # noqa: E402


@pytest.fixture
def scratch():
    """A directory with a path short enough for Unix sockets."""
    with tempfile.TemporaryDirectory(prefix="bayplan-test-") as directory:
        yield Path(directory)


@pytest.fixture
def plane(request, scratch):
    """A fresh control plane. Mark the test `controllers` to get the controller manager and the kubelet."""
    controllers = DEFAULT_CONTROLLERS if request.node.get_closest_marker("controllers") else ()
    with ControlPlane(scratch / "plane", controllers) as running:
        yield running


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
