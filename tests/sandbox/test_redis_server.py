from collections.abc import Callable
from pathlib import Path

import pytest
from redis import AuthenticationError, Redis

from bayplan.sandbox.redis_server import RedisServer


@pytest.mark.parametrize("end", [RedisServer.stop, RedisServer.kill], ids=["stop", "kill"])
def test_a_restart_keeps_the_url_and_loses_the_data(
    tmp_path: Path, end: Callable[[RedisServer], None]
) -> None:
    with RedisServer(tmp_path / "a b") as server:
        url = server.url
        with Redis.from_url(url) as redis:
            redis.set("key", "value")
        end(server)
        assert not server.alive
        server.start()
        with Redis.from_url(url) as redis:
            assert redis.dbsize() == 0
    assert not server.alive


def test_the_password_is_required(tmp_path: Path) -> None:
    with (
        RedisServer(tmp_path),
        Redis(unix_socket_path=str(tmp_path / "redis.sock"), retry=None) as redis,
        pytest.raises(AuthenticationError),
    ):
        redis.ping()
